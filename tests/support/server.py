"""A simulated Discord server with the real bot in it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import discord
import simcord
from simcord.backend import serializers
from simcord.backend.models import Overwrite, Poll, PollAnswer
from simcord.enums import OverwriteType
from simcord.interactions import base_payload
from simcord.results import to_discord_message
from sqlalchemy import select

from bot.process.client import Parley, create_client
from bot.runtime.config import Config
from bot.store.database import Database
from bot.store.tables import Incident
from bot.views import controls
from tests.support.engine import FakeEngine

HIDDEN = discord.PermissionOverwrite(view_channel=False)
VISIBLE = discord.PermissionOverwrite(view_channel=True)


def answer(result: simcord.InteractionResult) -> discord.Message:
    """The last thing that an interaction put on screen, as it stands now."""
    last = result.followups[-1] if result.followups else result.response
    assert last is not None
    return last.message


def shown(message: Any) -> str:
    """All the text that a message, or the answer to an interaction, puts on screen."""
    if isinstance(message, simcord.InteractionResult):
        message = answer(message)
    parts = [message.content]
    for embed in message.embeds:
        parts += [embed.title, embed.description, *(f"{field.name}: {field.value}" for field in embed.fields)]
        parts.append(embed.footer.text)
    return "\n".join(filter(None, parts))


def buttons(message: Any) -> list[str]:
    """The labels of the buttons that can be pressed."""
    return [item.label for item in _items(message) if isinstance(item, discord.Button) and not item.disabled]


def options(message: Any) -> list[discord.SelectOption]:
    return [option for item in _items(message) if isinstance(item, discord.SelectMenu) for option in item.options]


def _items(message: Any) -> list[Any]:
    message = answer(message) if isinstance(message, simcord.InteractionResult) else message
    return [item for row in message.components for item in row.children]


class Server:
    """#general and a private #log; an admin, a moderator, and the members Alice and Bob."""

    def __init__(self, env: simcord.Env, name: str = "Test server") -> None:
        self.env = env
        self.guild = guild = env.create_guild(name)
        moderation = discord.Permissions(manage_messages=True, moderate_members=True)
        self.mods = guild.create_role("Mods", permissions=moderation)
        admins = guild.create_role("Admins", permissions=discord.Permissions(administrator=True))
        self.admin, self.mod = self.join("admin", admins), self.join("mod", self.mods)
        self.alice, self.bob = self.join("alice"), self.join("bob")
        self.bot_role = guild.roles[env.backend.bot_user.name]
        self.general = guild.create_text_channel("general")
        self.log = self.private_channel("log", self.mods)

    @property
    def bot(self) -> Parley:
        assert isinstance(self.env.bot, Parley)
        return self.env.bot

    @property
    def engine(self) -> FakeEngine:
        assert isinstance(self.bot.engine, FakeEngine)
        return self.bot.engine

    def join(self, name: str, *roles: simcord.RoleHandle) -> simcord.MemberActor:
        return self.guild.add_member(self.env.create_user(name), roles=roles)

    def private_channel(self, name: str, *readers: Any) -> simcord.ChannelHandle:
        overwrites = {self.guild.default_role: HIDDEN} | dict.fromkeys([self.bot_role, *readers], VISIBLE)
        return self.guild.create_text_channel(name, overwrites=overwrites)

    async def overwrite(self, channel: simcord.ChannelHandle, target: Any, **permissions: bool) -> None:
        allow, deny = discord.PermissionOverwrite(**permissions).pair()
        kind = OverwriteType.ROLE if isinstance(target, simcord.RoleHandle) else OverwriteType.MEMBER
        self.env.backend.set_overwrite(channel.id, Overwrite(target.id, kind, allow.value, deny.value))
        await self.env.settle()

    async def grant(self, role: simcord.RoleHandle, **changes: bool) -> None:
        permissions = discord.Permissions(self.env.backend.get_role(self.guild.id, role.id).permissions)
        permissions.update(**changes)
        self.env.backend.edit_role(self.guild.id, role.id, {"permissions": permissions.value})
        await self.env.settle()

    def timed_out(self, member: simcord.MemberActor) -> bool:
        return self.env.backend.get_member(self.guild.id, member.id).timed_out_until is not None

    def attached(self, result: simcord.InteractionResult) -> bytes:
        (attachment,) = answer(result).attachments
        return self.env.backend.cdn.get(attachment.url) or b""

    def thread(self, parent: simcord.ChannelHandle, name: str = "thread", **fields: Any) -> simcord.ChannelHandle:
        thread = self.env.backend.create_thread(parent.id, name, self.alice.id, **fields)
        return simcord.ChannelHandle(self.env, self.guild, thread)

    def forum_post(self, title: str, text: str) -> simcord.ChannelHandle:
        backend, post = self.env.backend, self.thread(self.guild.create_forum_channel("forum"), title)
        first = backend.create_message(post.id, self.alice.id, text, broadcast=False)
        first.id = post.id  # As on Discord.
        backend.messages[post.id] = {first.id: first}
        backend.announce_message_create(first)
        return post

    def poll(self, question: str, *answers: str) -> None:
        options = [PollAnswer(number, text) for number, text in enumerate(answers, 1)]
        poll = Poll(question, options, expiry=self.env.backend.iso_after(3600))
        self.env.backend.create_message(self.general.id, self.alice.id, poll=poll)

    async def set_up(self) -> simcord.InteractionResult:
        return await self.command("setup", log_channel=self.log)

    async def command(self, name: str, /, **options: Any) -> simcord.InteractionResult:
        return await self.admin.slash(self.general, name, **options)

    async def say(self, text: str, author: Any = None, channel: Any = None, **options: Any) -> discord.Message:
        """Post a message, long enough after the last one to make no burst."""
        await self.env.advance_time(31)
        return await (author or self.alice).send(channel or self.general, text, **options)

    async def press(self, label: str, presser: Any = None, message: Any = None) -> simcord.InteractionResult:
        if isinstance(message, simcord.InteractionResult):
            message = answer(message)
        return await (presser or self.mod).click(message or self.card, label=label)

    async def press_together(self, *presses: tuple[str, simcord.MemberActor]) -> list[simcord.InteractionResult]:
        """Press buttons on the last card, all before the bot has seen any of the presses."""
        backend, card, results = self.env.backend, self.card, []
        message = serializers.message_payload(backend, backend.get_message(self.log.id, card.id))
        for label, presser in presses:
            (item,) = (item for item in _items(card) if getattr(item, "label", None) == label)
            data = {"custom_id": item.custom_id, "component_type": 2, "id": item.id}
            where = {"channel_id": self.log.id, "guild_id": self.guild.id}
            record, payload = base_payload(backend, type=3, user_id=presser.id, data=data, **where)
            record.source_message_id = card.id
            backend.emit("INTERACTION_CREATE", {**payload, "message": message})
            results.append(simcord.InteractionResult(self.env, record))
        await self.env.settle()
        return results

    async def press_stray(self, presser: simcord.MemberActor, *call: object) -> simcord.InteractionResult:
        """Press a button that is stale or out of place, on a message in #general."""
        backend, components = self.env.backend, controls.rows([controls.button("Stray", *call)]).to_components()
        stored = backend.create_message(self.general.id, backend.bot_user.id, "Stray", components=components)
        return await presser.click(to_discord_message(self.env, stored), label="Stray")

    async def raid(self, size: int, text: str = "idiot", channel: Any = None) -> list[simcord.MemberActor]:
        """Have new members post one message each, with no time between them."""
        raiders = [self.join(f"raider{number}") for number in range(size)]
        for raider in raiders:
            await raider.send(channel or self.general, text)
        return raiders

    async def run(self, work: Callable[[Parley], Awaitable[None]]) -> None:
        """Run a job as the bot would, on the simulated clock."""
        with self.env._bot_scope():
            task = asyncio.ensure_future(work(self.bot))
        await self.env.settle()
        await task

    def hold(self, method: str) -> asyncio.Event:
        """Make an engine method hang until `release`."""
        gate = asyncio.Event()
        self.engine.gates[method] = lambda: self.env.external_wait(gate.wait(), reason="a busy engine")
        return gate

    async def release(self, gate: asyncio.Event) -> None:
        gate.set()
        await self.env.settle()

    async def restart(self) -> None:
        old = self.bot
        await old.database.close()
        await self.env.restart_bot(await new_bot(old.config, self.engine))

    async def incidents(self) -> list[Incident]:
        async with self.bot.database.sessions() as session:
            return list(
                await session.scalars(select(Incident).where(Incident.guild_id == self.guild.id).order_by("id"))
            )

    @property
    def cards(self) -> list[discord.Message]:
        return [message for message in self.log.history() if message.embeds and not message.flags.ephemeral]

    @property
    def card(self) -> discord.Message:
        return self.cards[-1]

    @property
    def notices(self) -> list[discord.Message]:
        return [message for message in self.log.history() if not message.embeds and not message.flags.ephemeral]

    def replies(self, channel: simcord.ChannelHandle | None = None) -> list[discord.Message]:
        history = (channel or self.general).history()
        return [message for message in history if message.author == self.bot.user and not message.flags.ephemeral]


async def new_bot(config: Config, engine: FakeEngine) -> Parley:
    return create_client(config, await Database.open(config), engine)


@asynccontextmanager
async def simulate(config: Config) -> AsyncIterator[Server]:
    # Not `simcord.run`: it must exit in the context that entered it, which a fixture cannot promise.
    env = simcord.Env(await new_bot(config, FakeEngine()), settle_timeout=30)
    await env.start()
    server = Server(env)
    try:
        yield server
    finally:
        await env.shutdown()
        await server.bot.database.close()
