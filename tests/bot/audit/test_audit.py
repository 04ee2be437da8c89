"""`/audit`, `parley audit`, and the incident log as a page."""

import json
import re
from datetime import timedelta

import discord
import pytest

from bot.audit import files
from bot.rules.policy import BURST_SIZE
from bot.runtime.errors import Refusal
from engine import EngineSettings
from tests.bot.commands.test_everything import rows_of
from tests.support.engine import FakeEngine
from tests.support.server import Server, shown


def findings(page: bytes) -> list[dict]:
    return json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page.decode(), re.DOTALL)[1])


def post(server: Server, text: str, author=None, channel=None) -> None:
    server.env.backend.create_message(
        (channel or server.general).id, (author or server.alice).id, text, broadcast=False
    )


async def test_an_audit_reports_and_neither_acts_nor_stores(server: Server) -> None:
    await server.command("settings enforce", action="delete_and_timeout", after=1)
    post(server, "ancient idiot")
    await server.env.advance_time(3 * 86_400)
    for number in range(230):
        post(server, {99: "you idiot", 125: "clueless", 140: "sweetie"}.get(number, f"calm {number}"))
        await server.env.advance_time(40 * (number in (99, 125)))
    before, logged = await rows_of(server), len(server.log.history())
    result = await server.command("audit", days=2)
    found = findings(server.attached(result))
    assert [(one["text"], one["certainty"]) for one in found] == [
        ("you idiot", "clear"),
        ("clueless", "likely"),
        ("sweetie", "possible"),
    ]
    assert (found[0]["words"], found[1]["before"][-1]) == (["idiot"], ["alice", "calm 124"])
    assert "230 messages" in shown(result) and "**medium**: 1.0 cards and 0.5 public replies a day" in shown(result)
    assert (await rows_of(server), len(server.log.history()), server.replies()) == (before, logged, [])


async def test_what_is_unfit_to_show_is_no_other_findings_context(server: Server) -> None:
    for text in ("clueless", "underage", f"{server.bob.mention} idiot"):
        post(server, text)
    page = server.attached(await server.command("audit", days=1))
    assert b"underage" not in page and findings(page)[-1]["text"] == "@bob idiot"


async def test_it_works_before_setup_and_reads_only_what_the_asker_may(new_server: Server) -> None:
    server = new_server
    manager = server.join("manager", server.guild.create_role("M", permissions=discord.Permissions(manage_guild=True)))
    post(server, "secret idiot", channel=server.private_channel("secret", server.alice))
    post(server, "open idiot")
    result = await manager.slash(server.general, "audit", days=1)
    assert [one["text"] for one in findings(server.attached(result))] == ["open idiot"]
    assert b"secret" not in server.attached(result)


async def test_one_runs_at_a_time_and_one_short_of_time_reports_on_the_newest_part(server: Server, monkeypatch) -> None:
    monkeypatch.setattr("bot.commands.audit.TIME_TO_READ", timedelta(seconds=30))
    post(server, "old idiot")
    for number in range(150):
        await server.env.advance_time(3600 * (number in (0, 100)))
        post(server, "new idiot" if number == 149 else "calm")
    gate = server.hold("score")
    first = await server.command("audit", days=1)
    assert "one audit at a time" in shown(await server.command("audit", days=1))
    await server.env.advance_time(31)
    await server.release(gate)
    assert "only for the newest part" in shown(first)
    assert [one["text"] for one in findings(server.attached(first))] == ["new idiot"]


async def test_the_incident_log_as_a_page_has_verdicts_and_replies_and_hides_what_cards_hide(server: Server) -> None:
    await server.say("idiot </script>")
    await server.press("Confirm")
    await server.say("underage")
    await server.say("secret idiot", channel=server.private_channel("secret", server.alice))
    page = server.attached(await server.mod.slash(server.general, "incidents export", format="html"))
    first, *hidden = findings(page)
    assert (first["text"], first["verdict"], first["reply"]) == (
        "idiot </script>",
        "confirmed",
        "Calm ad hominem reply 1.",
    )
    assert len(hidden) == 2 and b"underage" not in page and b"secret" not in page


async def test_files_are_audited_as_conversations(tmp_path, monkeypatch) -> None:
    async def open_engine(settings, replies):
        return FakeEngine()

    monkeypatch.setattr(files, "open_engine", open_engine)
    rows = [
        f"{who},2026-01-0{1 + at // 6} 10:00,{text}"
        for at, (who, text) in enumerate([("ivy", "my art"), *[("vic", "who asked")] * 5, ("vic", "idiot")])
    ]
    (chat := tmp_path / "general.csv").write_text("\n".join(["Author,Date,Content", *rows]))
    assert "2 findings in 7 messages" in await files.audit_files([chat], tmp_path / "out.html", EngineSettings())
    pile, attack = findings((tmp_path / "out.html").read_bytes())
    assert (pile["note"], pile["before"][0], attack["at"], attack["channel"]) == (
        "pile-on · general, row 4",
        ["ivy", "my art"],
        "2026-01-02 10:00",
        "general",
    )
    with pytest.raises(Refusal, match="one of the files"):
        await files.audit_files([chat], chat, EngineSettings())


async def test_a_raid_counts_as_the_few_cards_that_it_would_have_made(server: Server) -> None:
    for number in range(12):
        post(server, "you idiot", author=server.join(f"raider{number}"))
    result = await server.command("audit", days=1)
    assert len(findings(server.attached(result))) == 12
    assert f"**medium**: {BURST_SIZE}.0 cards" in shown(result)
