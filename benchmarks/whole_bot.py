"""Measures the real `parley run` against the tests' loopback Discord. Needs Linux, and the models downloaded.

    python -m benchmarks.whole_bot CHAT.jsonl [MORE.jsonl.gz ...]

The files hold ordinary chat, as {"text", "post"?, "split"?}; where there are splits, `test` is used.
PARLEY_ENGINE_* variables reach the bot. The loopback Discord shares the machine with it, and adds no delay.
"""

import argparse
import asyncio
import gzip
import json
import math
import os
import random
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from discord import Permissions
from sqlalchemy import func, select

from bot.store.tables import Incident
from tests.support.rig.deployment import Deployment, deploy
from tests.support.rig.process import Process
from tests.support.rig.rest import Call
from tests.support.rig.world import Json, Server

Chat = Iterator[tuple[str, str]]

ATTACKS = (
    "You're an idiot. Only a moron would believe that.",
    "Shut up, you idiot, you clearly have no brain at all.",
    "What a stupid idiot you are. Learn to read.",
    "You are a pathetic idiot and everyone here knows it.",
)
ONE_ATTACK_IN = 100
SERVERS = 60
"""Enough that attacks at that rate make no burst, in which they would share cards."""
WINDOW = 1000
"""Messages sent ahead of their verdicts when going flat out: too few for any to be shed."""
CHANNELS = 50
PATIENCE_SECONDS = 1800


def read_chat(paths: list[Path]) -> Chat:
    rows = []
    for path in paths:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            rows += [row for row in map(json.loads, file) if row.get("split", "test") == "test" and row["text"].strip()]
    random.Random(0).shuffle(rows)
    return cycle((row["text"][:2000], (row.get("post") or "")[:2000]) for row in rows)


def report(name: str, value: float, unit: str = "") -> None:
    print(f"{name:<56}{value:>12,.{0 if isinstance(value, int) else 3}f} {unit}", flush=True)


def report_times(name: str, seconds: list[float]) -> None:
    for percent in (50, 99) if seconds else ():
        nearest_rank = sorted(seconds)[math.ceil(len(seconds) * percent / 100) - 1]
        report(f"{name}, p{percent} of {len(seconds)}", nearest_rank, "s")


class Bench:
    def __init__(self, site: Deployment, bot: Process, chat: Chat, answering: float) -> None:
        self.site, self.discord, self.bot = site, site.discord, bot
        self._chat, self._answering, self._attacks = chat, answering, cycle(ATTACKS)
        self._chance = random.Random(0)
        self._sent = 0
        self._attacked_at: dict[str, float] = {}
        self._carded_at: dict[str, float] = {}
        self._peak = 0
        self.discord.rest.before_answering = self._note_cards

    async def _note_cards(self, call: Call) -> None:
        for message_id in re.findall(r"/(\d+)\)", str(call.body)):
            self._carded_at.setdefault(message_id, call.at)

    def memory(self, field: str = "VmRSS") -> int:
        """In MB."""
        return int(Path(f"/proc/{self.bot.pid}/status").read_text().partition(f"{field}:")[2].split()[0]) // 1024

    def peak_since_last_asked(self) -> int:
        peak = self.memory("VmHWM")
        self._peak = max(self._peak, peak)
        Path(f"/proc/{self.bot.pid}/clear_refs").write_text("5")
        return peak

    def peak(self) -> int:
        return max(self._peak, self.memory("VmHWM"))

    async def observing_servers(self, count: int) -> list[Server]:
        """Servers that get cards and no replies."""
        mode = {"name": "mode", "type": 1, "options": [{"name": "mode", "type": 3, "value": "observe"}]}
        servers = [await self.discord.join() for _ in range(count)]
        await asyncio.gather(*(self.discord.command(server, "settings", options=[mode]) for server in servers))
        await self.settle()
        return servers

    async def talk(self, server: Server) -> None:
        text, post = next(self._chat)
        answers = post and self._chance.random() < self._answering
        parent = self.discord.message(server, server.general, 1, content=post) if answers else None
        self._sent += 1
        await self.discord.say(server, text, parent)

    async def attack(self, server: Server) -> Json:
        self._sent += 1
        began, message = perf_counter(), await self.discord.say(server, next(self._attacks))
        self._attacked_at[message["id"]] = began
        return message

    async def verdicts(self, outstanding: int = 0) -> None:
        async def arrived() -> bool:
            return await self.bot.metric("parley_messages_total") >= self._sent - outstanding

        await self.bot.until(arrived, PATIENCE_SECONDS)

    async def settle(self) -> None:
        await self.verdicts()
        await self.site.settle(self.bot, patience=PATIENCE_SECONDS)

    async def time_a_reply(self) -> float:
        """From an attack to its reply, in a new server, where no cap or burst can hold it."""
        server = await self.discord.join()
        attack = await self.attack(server)
        await self.bot.until(lambda: self.discord.replies(server))
        return self.discord.posts(server.general)[0].at - self._attacked_at[attack["id"]]

    def report_cards(self, name: str) -> None:
        """Report on the attacks since the last report."""
        waits = [self._carded_at[id_] - began for id_, began in self._attacked_at.items() if id_ in self._carded_at]
        report_times(name, waits)
        report("Attacks without a card", len(self._attacked_at) - len(waits))
        self._attacked_at.clear()

    async def quiet(self) -> None:
        report("First reply, asked for as soon as it is ready", await self.time_a_reply(), "s")
        self._attacked_at.clear()
        report_times("Reply when quiet", [await self.time_a_reply() for _ in range(8)])
        self.report_cards("Card when quiet")
        report("Memory when quiet", self.memory(), "MB")

    async def busy(self, rate: int, seconds: int) -> None:
        """Chat at a steady rate, with attacks among it, and with a reply asked for whenever the last has come."""
        servers, replies = await self.observing_servers(SERVERS), []
        chatting, attacked, began = cycle(servers), cycle(servers), perf_counter()

        async def keep_replying() -> None:
            while perf_counter() < began + seconds:
                replies.append(await self.time_a_reply())
                await asyncio.sleep(max(0, 1 - replies[-1]))

        replying = asyncio.create_task(keep_replying())
        for number in range(rate * seconds):
            await asyncio.sleep(began + number / rate - perf_counter())
            await (self.talk(next(chatting)) if number % ONE_ATTACK_IN else self.attack(next(attacked)))
        report("Messages offered", rate * seconds / (perf_counter() - began), "a second")
        report("Memory under load", self.memory(), "MB")
        report("Messages waiting when the load ended", int(await self.bot.metric("parley_messages_waiting")))
        await replying
        await self.settle()
        self.report_cards("Card under load")
        report_times("Reply under load", replies)

    async def flat_out(self, count: int, *, attacks: bool) -> None:
        servers = await self.observing_servers(4)
        name, cpu = f"{count:,} {'incidents' if attacks else 'messages'}", "process_cpu_seconds_total"
        self.peak_since_last_asked()
        began, cpu_before = perf_counter(), await self.bot.metric(cpu)
        for number, server in zip(range(count), cycle(servers), strict=False):
            if number % (WINDOW // 2) == 0:
                await self.verdicts(outstanding=WINDOW // 2)
            await (self.attack if attacks else self.talk)(server)
        await self.settle()
        seconds = perf_counter() - began
        report(f"{name}: time", seconds, f"s, or {count / seconds:,.0f} a second")
        report(f"{name}: processor time for each", (await self.bot.metric(cpu) - cpu_before) / count * 1000, "ms")
        report(f"{name}: peak memory", self.peak_since_last_asked(), "MB")

    async def storage(self) -> None:
        ((incidents,),) = await self.site.query(select(func.count(Incident.id)))
        with closing(sqlite3.connect(self.site.config.state_dir / "parley.db")) as file:
            (size,) = file.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
        report("Database for each incident", size // incidents, "bytes")

    async def more_servers(self, count: int = 2000) -> None:
        before, known = self.memory(), len(self.discord.servers)
        for _ in range(count):
            server = self.discord.add_server()
            server.channels |= {self.discord.new_id(): Permissions.none() for _ in range(CHANNELS - 2)}
            await self.discord.gateway.dispatch(server, "GUILD_CREATE", self.discord.guild(server))
        await self.bot.reaches(known + count, "parley_servers")
        report(f"Memory for each server of {CHANNELS} channels", (self.memory() - before) * 1024 // count, "kB")


async def measure(options: argparse.Namespace, chat: Chat, folder: Path) -> None:
    async with deploy(folder) as site:
        site.environment["LOOPBACK_HURRY"] = ""
        if not options.fake_engine:
            del site.environment["PARLEY_ENGINE_URL"]
            site.environment |= {name: value for name, value in os.environ.items() if name.startswith("PARLEY_ENGINE_")}
        began = perf_counter()
        bench = Bench(site, await site.start(PATIENCE_SECONDS), chat, options.answering)
        report("Time to ready", perf_counter() - began, "s")
        await bench.quiet()
        await bench.busy(options.rate, options.seconds)
        for attacks, count in ((False, options.messages), (True, options.incidents)):
            await bench.flat_out(count, attacks=attacks)
            await bench.flat_out(10 * count, attacks=attacks)
        for outcome in ("shed", "failed"):
            report(f"Messages {outcome}", int(await bench.bot.metric("parley_messages_total", outcome=outcome)))
        report("Peak memory", bench.peak(), "MB")
        await bench.storage()
        await bench.more_servers()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("chat", nargs="+", type=Path)
    parser.add_argument("--fake-engine", action="store_true", help="judge by keywords, to measure the bot alone")
    parser.add_argument("--rate", type=int, default=200, help="messages a second under load")
    parser.add_argument("--seconds", type=int, default=60, help="how long the load lasts")
    parser.add_argument("--answering", type=float, default=0.2, help="the share of messages that answer their post")
    parser.add_argument("--messages", type=int, default=2000, help="sent flat out, and then ten times as many")
    parser.add_argument("--incidents", type=int, default=200, help="likewise")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="parley-bench-") as folder:
        asyncio.run(measure(options, read_chat(options.chat), Path(folder)))


if __name__ == "__main__":
    main()
