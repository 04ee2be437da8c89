"""`parley demo`, on an engine that judges by keywords."""

import asyncio
import io
import os
from pathlib import Path

import pytest
from rich.console import Console

from bot import demo
from bot.runtime.config import Config
from tests.support.engine import FakeEngine


async def played(*lines: str) -> str:
    """What the demo prints for these lines, after its opening scene."""
    console = Console(file=(screen := io.StringIO()), width=200)
    await demo.play(FakeEngine(), console, lines)
    return screen.getvalue().partition(":help  :quit")[2]


@pytest.mark.parametrize("typed", [None, b"", b"caf\xe9 idiot\r\n"])
async def test_without_a_terminal_it_shows_the_main_job_and_leaves_nothing_behind(
    typed: bytes | None, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    async def open_engine(settings: object) -> FakeEngine:
        return FakeEngine()

    monkeypatch.setattr(demo, "open_engine", open_engine)
    monkeypatch.setattr("sys.stdin", None if typed is None else io.TextIOWrapper(io.BytesIO(typed)))
    monkeypatch.setenv("PARLEY_DATABASE_URL", f"sqlite:///{tmp_path}/real.db")
    monkeypatch.chdir(tmp_path)
    await demo.run_demo(Config())
    screen = capsys.readouterr().out
    for part in ("#1 · Clear personal attack", "Parley ↩ alex: Calm ad hominem", "#2 · Clear hate", "Parley ↩ kim"):
        assert part in screen
    assert ("#3" in screen) == bool(typed)
    assert await asyncio.to_thread(os.listdir, tmp_path) == []


async def test_it_takes_messages_commands_buttons_and_forms() -> None:
    screen = await played(
        *("1", "[This was a mistake]", "[Add a reason]", "I was quoting", "[Overturn]"),
        *("/tone set joy strength:1.5 channel:#general", "/pause 1 hour", "/resume", "/incidents list member:@kim"),
        *("[#2]", "/incidents export json", "sam: @Parley hello", "hello", ":report", ":edit idiot", ":check"),
        *(":delete", ":raid", "[Dismiss all]", ":quit", "never posted"),
    )
    for part in (
        *("@mod confirmed it", "Appeal: ▎I was quoting", "overturned it on appeal", "a message from Parley is deleted"),
        *("tone of #general to polite, detox, joy ×1.5", "paused replies", "1 incident", "incidents.json"),
        *("Parley ↩ sam: Calm chat", "#3 · Reported message", "#3 · Clear personal attack", "this gets a card"),
        *("a message from alex is deleted", "Burst: ", "none to review"),
    ):
        assert part in screen
    assert "never posted" not in screen


async def test_a_slip_gets_a_hint_and_the_demo_goes_on() -> None:
    hints = {
        "/tone": "Try one of these: /tone set",
        "/tone set loud": "tone is one of: polite",
        "/tone set joy strength:9": "Usage: /tone set tone:… [strength:…]",
        "/settings caps member:many": "Usage: /settings caps",
        "/status now": "Usage: /status",
        "/settings banter #nowhere": "channel is one of: general",
        "alex: /status": "Discord hides /status from alex.",
        "999": "There is no button [999].",
        "alex: 1": "not visible to this user",
        "mod: :delete": "There is no such message.",
        "^": "That needs some text.",
        ":help": "Your turn.",
        "a" * 5000: "2000",
    }
    screen = await played(*hints, "still here")
    for hint in (*hints.values(), "alex: still here"):
        assert hint in screen


async def test_the_night_shows_enforcement_and_an_alert() -> None:
    screen = await played(":night", "kim: I will hurt you")
    assert "You set enforcement" in screen and "deleted the message" in screen and "@Moderators Please look" in screen
