"""Neither an edit nor padding hides what was flagged."""

import json

import pytest

from bot.rules.states import Status
from tests.support.server import Server, buttons, shown

THREAT = "I will hurt you"
PROSE = " ".join(f"word{number}" for number in range(115))


async def exported(server: Server) -> dict:
    (row,) = json.loads(server.attached(await server.command("incidents export", format="json")))
    return row


async def test_a_threat_edited_into_an_insult_stays_a_threat(server: Server) -> None:
    message = await server.say(THREAT)
    await server.press("Confirm")
    for text in ("you are clueless", "you idiot"):
        await server.alice.edit(message, text)
    assert server.card.embeds[0].title == "#1 · Possible threat · confirmed"
    assert all(text in shown(server.card) for text in (THREAT, "you are clueless", "you idiot"))
    row = await exported(server)
    assert (row["text"], row["risks"], row["other_versions"]) == (THREAT, ["threat"], ["you are clueless", "you idiot"])
    assert server.notices == server.replies() == []


async def test_a_flood_of_edits_pushes_out_no_threat(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("bot.moderation.edits.MOST_VERSIONS", 4)
    message = await server.say(f"{THREAT}, Bob")
    for text in (THREAT, *(f"idiot {number}" for number in range(5))):
        await server.alice.edit(message, text)
    assert (await exported(server))["other_versions"] == [f"{THREAT}, Bob", "idiot 3", "idiot 4"]


@pytest.mark.parametrize("verdict", ["Dismiss", "Confirm", None])
async def test_an_edit_into_a_threat_is_open_again_and_gets_one_notice(server: Server, verdict: str | None) -> None:
    message = await server.say("clueless")
    if verdict:
        await server.press(verdict)
    await server.alice.edit(message, THREAT)
    await server.alice.edit(message, f"{THREAT} soon")
    (notice,), (incident,) = server.notices, await server.incidents()
    assert "possible threat" in notice.content and server.card.jump_url in notice.content
    assert incident.status is Status.OPEN


@pytest.mark.parametrize(
    ("first", "verdict", "then"),
    [(f"{THREAT} next round", "Dismiss", f"{THREAT} at home"), ("idiot", "Confirm", "vermin")],
)
async def test_a_verdict_does_not_cover_what_is_edited_in(server: Server, first: str, verdict: str, then: str) -> None:
    message = await server.say(first)
    await server.press(verdict)
    await server.alice.edit(message, then)
    (incident,) = await server.incidents()
    assert (incident.status, incident.text, len(server.notices)) == (Status.OPEN, then, 1)


async def test_a_report_reopens_a_closed_incident_whose_message_says_something_new(server: Server) -> None:
    message = await server.say("clueless")
    await server.press("Dismiss")
    await server.alice.edit(message, "watch your back")
    await server.bob.context_menu(server.general, "Report message", server.general.history()[0])
    assert "watch your back" in shown(server.card) and "Confirm" in buttons(server.card)
    assert len(server.notices) == 1


async def test_editing_abuse_into_a_call_for_help_shows_both_and_is_no_shield(server: Server) -> None:
    await server.alice.edit(await server.say("vermin"), "I want to end it all")
    assert all(part in shown(server.card) for part in ("self-harm", "vermin", "end it all"))
    assert "Time out" in buttons(server.card)


@pytest.mark.parametrize(("minutes", "replies"), [(9, 1), (11, 0)])
async def test_an_edit_to_an_old_message_draws_no_reply(server: Server, minutes: int, replies: int) -> None:
    message = await server.say("hello")
    await server.env.advance_time(minutes * 60)
    await server.alice.edit(message, "idiot")
    assert (len(server.cards), len(server.replies())) == (1, replies)


@pytest.mark.parametrize(
    "text",
    [
        "_" * 1984 + THREAT,
        f"{'_*' * 490} {THREAT} {'|~' * 490}",
        "a\n" * 495 + THREAT + "\nb" * 495,
        f"{PROSE} {PROSE} {THREAT}",
        f"{PROSE} you idiot, {THREAT} {PROSE}",
    ],
    ids=["underscores", "markup", "lines", "prose", "prose around"],
)
async def test_padding_hides_nothing_on_the_card_and_show_text_has_all_of_it(server: Server, text: str) -> None:
    await server.say(text)
    assert THREAT in shown(server.card)
    pressed = await server.press("Show text")
    pages = [page.message.embeds[0].description for page in pressed.followups]
    whole = "".join(pages) or pressed.response.message.embeds[0].description
    assert "".join(text.split()) in "".join(whole.replace("\\", "").replace("↵", "").split())


async def test_a_short_card_has_no_show_text(server: Server) -> None:
    await server.say(THREAT)
    assert "Show text" not in buttons(server.card)
