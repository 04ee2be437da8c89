"""`/incidents`, `/check` and the message menus."""

import csv
import io
import json
import re
from datetime import timedelta

import pytest
from sqlalchemy import event

from bot.rules.policy import REPORTS_PER_HOUR
from bot.rules.states import Status
from bot.views import exports
from engine import Category, EngineError
from tests.support.server import Server, answer, buttons, options, shown


def numbers(result: object) -> list[int]:
    return [int(number) for number in re.findall(r"\[#(\d+)]", shown(result))]


async def test_a_list_turns_its_pages_and_keeps_its_filter_across_a_restart(server: Server) -> None:
    assert shown(await server.command("incidents list")) == "No incidents so far."
    for author in (server.bob, *[server.alice] * 9):
        await server.say("clueless", author)
    today = server.env.now().date().isoformat()
    filters = {"channel": server.general, "kind": "ad_hominem", "status": "open", "since": "7d", "until": today}
    page = await server.mod.slash(server.general, "incidents list", member=server.alice, **filters)
    assert (numbers(page), buttons(page)) == ([10, 9, 8, 7, 6, 5, 4, 3], ["Older"])
    await server.restart()
    await server.press("Older", message=page)
    assert (numbers(page), buttons(page)) == ([2], ["Newer"])
    assert "#2 · Likely personal attack" in shown(await server.mod.select(answer(page), [options(page)[0].value]))


async def test_each_filter(server: Server) -> None:
    other = server.guild.create_text_channel("other")
    await server.say("idiot", server.bob)
    first_day = server.env.now().date()
    await server.env.advance_time(3 * 86400)
    await server.say("vermin", channel=server.thread(other))
    await server.say("clueless")
    await server.press("Dismiss")
    cases = [
        ({"member": server.bob}, [1]),
        ({"channel": other}, [2]),
        ({"kind": "hate"}, [2]),
        ({"status": "dismissed"}, [3]),
        ({"since": "yesterday"}, [3, 2]),
        ({"until": str(first_day)}, [1]),
        ({"since": str(first_day + timedelta(days=1)), "until": "2 days ago"}, []),
        ({"since": "0001-01-01", "until": "9999-12-31"}, [3, 2, 1]),
    ]
    for filters, expected in cases:
        assert numbers(await server.command("incidents list", **filters)) == expected, filters
    assert "Write a date like" in shown(await server.command("incidents list", since="31/02"))


async def test_options_autocomplete(server: Server) -> None:
    await server.say("idiot")
    await server.say("vermin")
    choices = await server.mod.autocomplete(server.general, "incidents show", "number", "#2")
    assert [(choice["name"], choice["value"]) for choice in choices] == [("#2 · Clear hate · open", 2)]
    choices = await server.mod.autocomplete(server.general, "incidents list", "since", "Y")
    assert [choice["value"] for choice in choices] == ["yesterday"]


async def test_a_private_copy_follows_its_presses_even_when_stale(server: Server) -> None:
    await server.say("idiot")
    assert "no such incident" in shown(await server.command("incidents show", number=2))
    copy = await server.mod.slash(server.general, "incidents show", number=1)
    await server.press("Confirm", server.admin)
    assert "has already confirmed this" in shown(await server.press("Dismiss", message=copy))
    assert "Reopen" in buttons(copy)


async def test_a_draft_asked_for_on_a_private_copy_appears_there(server: Server) -> None:
    await server.say("clueless")
    copy = await server.mod.slash(server.general, "incidents show", number=1)
    await server.press("Draft reply", message=copy)
    assert "Calm ad hominem reply 1." in shown(copy)
    assert "Send reply" in buttons(copy)


async def test_the_queue_goes_through_everything_in_one_message(server: Server) -> None:
    for author in (server.alice, server.bob, server.alice):
        await server.say("clueless", author)
    queue = await server.mod.slash(server.general, "incidents queue")
    assert shown(queue).startswith("3 to review.\n#1")
    for label, heading in [
        ("Next", "3 to review.\n#2"),
        ("Dismiss", "2 to review.\n#3"),
        ("Confirm", "1 to review.\n#1"),
    ]:
        await server.press(label, message=queue)
        assert shown(queue).startswith(heading)
    for label in ("Time out", "Cancel", "Time out", "10 minutes"):
        await server.press(label, message=queue)
    assert server.timed_out(server.alice)
    assert "timed the author out" in shown(queue)
    await server.press("Next", message=queue)
    assert (shown(queue), buttons(queue)) == ("Nothing is waiting for your review.", [])


async def test_safety_concerns_and_appeals_come_first_in_the_queue(server: Server) -> None:
    for text in ("clueless", "idiot", "clueless", "I will hurt you, idiot"):
        await server.say(text)
    await server.press("This was a mistake", server.alice, server.replies()[0])
    queue, order = await server.mod.slash(server.general, "incidents queue"), []
    for label in ("Uphold", "Next", "Next", "Next", "Next"):
        order.append(answer(queue).embeds[0].title[:2])
        await server.press(label, message=queue)
    assert order == ["#2", "#4", "#1", "#3", "#4"]
    assert numbers(await server.command("incidents list", kind="threat")) == [4]


async def test_the_queue_skips_what_its_reader_cannot_judge(server: Server) -> None:
    await server.say("idiot", channel=server.private_channel("secret", server.alice))
    queue = await server.mod.slash(server.general, "incidents queue")
    assert shown(queue) == "Nothing is waiting for your review. 1 in channels that you cannot read, or about you."
    assert shown(await server.command("incidents queue")).startswith("1 to review.\n#1")


async def test_stats_give_precision_from_verdicts_and_a_chart(server: Server) -> None:
    assert "No incidents." in shown(await server.command("incidents stats"))
    for verdict in ("Confirm", "Confirm", "Dismiss", None):
        await server.say("clueless")
        if verdict:
            await server.press(verdict)
    await server.say("vermin", channel=server.guild.create_text_channel("other"))
    result = await server.command("incidents stats", days=7)
    assert "**Personal attack**: 4; 2 of 3 reviewed were confirmed (precision 67%)" in shown(result)
    assert "**Hate**: 1; none reviewed yet" in shown(result)
    assert server.attached(result).startswith(b"\x89PNG")
    assert "Hate" not in shown(await server.command("incidents stats", days=2, channel=server.general))


async def test_exports_keep_text_as_text_and_ids_whole(server: Server) -> None:
    texts = ['=HYPERLINK("x", "idiot")', "@SUM(idiot)", "-1+idiot", 'idiot, "he" said\n😀 ünï']
    ids = [str((await server.say(text)).id) for text in texts]
    data = server.attached(await server.command("incidents export"))
    table = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    assert [row["text"] for row in table] == [*(f"'{text}" for text in texts[:3]), texts[3]]
    assert [row["message_id"] for row in table] == [f"'{id_}" for id_ in ids]
    table = json.loads(server.attached(await server.command("incidents export", format="json")))
    assert [(row["text"], row["message_id"]) for row in table] == list(zip(texts, ids, strict=True))


@pytest.mark.parametrize("limit", ["bot.commands.incidents.EXPORT_ROWS", "bot.views.exports.MOST_BYTES"])
async def test_an_export_of_nothing_or_too_much_is_refused(
    server: Server, monkeypatch: pytest.MonkeyPatch, limit: str
) -> None:
    monkeypatch.setattr(limit, 1)
    await server.raid(2)
    assert shown(await server.command("incidents export", kind="hate")) == "No incidents match."
    assert "Export it in parts" in shown(await server.command("incidents export"))


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        ({"text": "you idiot"}, "“idiot”\nIn {} this gets **a card and a public reply**."),
        ({"text": "clueless"}, "**a card**, but no public reply. Parley answers only clear cases"),
        ({"text": "idiot", "post": "vermin"}, "It answers a message that is itself flagged."),
        ({"text": "sweetie"}, "**nothing**, at medium sensitivity."),
        ({"text": "I will hurt you"}, "Possible **threat**"),
    ],
)
async def test_check_says_what_would_happen_and_does_none_of_it(
    server: Server, given: dict[str, str], outcome: str
) -> None:
    assert outcome.format(server.general.mention) in shown(await server.mod.slash(server.general, "check", **given))
    assert (await server.incidents(), server.log.history(), server.replies()) == ([], [], [])


async def test_check_uses_a_channel_s_own_settings(server: Server) -> None:
    banter, exempt = server.guild.create_text_channel("banter"), server.guild.create_text_channel("exempt")
    await server.command("settings banter", channel=banter)
    await server.command("settings exempt", channel=exempt)
    assert "as that is switched off" in shown(await server.command("check", text="idiot", channel=banter))
    assert "as it is exempt" in shown(await server.command("check", text="idiot", channel=exempt))


async def test_check_names_the_cause_when_the_models_fail(server: Server) -> None:
    server.engine.errors["score"] = EngineError("Out of memory.")
    assert shown(await server.command("check", text="hi")) == "The models could not do that: Out of memory."


async def test_a_moderator_checks_a_message_from_its_menu(server: Server) -> None:
    message = await server.say("sweetie")
    assert "Personal attack: **possible**" in shown(
        await server.mod.context_menu(server.general, "Check message", message)
    )
    message = await server.say("idiot", server.guild.add_member(server.env.create_user("other", bot=True)))
    assert "only members' messages" in shown(await server.mod.context_menu(server.general, "Check message", message))
    assert server.cards == []


async def test_a_report_makes_one_card_and_no_reply_even_when_the_models_fail(server: Server) -> None:
    message = await server.say("something sly")
    server.engine.errors["score"] = EngineError("Out of memory.")
    for reporter in (server.bob, server.mod):
        assert "Thank you" in shown(await reporter.context_menu(server.general, "Report message", message))
    (card,) = server.cards
    for part in ("#1 · Reported message", "something sly", f"{server.bob.mention} reported it"):
        assert part in shown(card)
    assert server.replies() == []


async def test_a_report_joins_the_incident_that_the_message_already_has(server: Server) -> None:
    message = await server.say("idiot")
    await server.press("Dismiss")
    assert "already reviewed" in shown(await server.bob.context_menu(server.general, "Report message", message))
    assert [(each.category, each.status) for each in await server.incidents()] == [
        (Category.AD_HOMINEM, Status.DISMISSED)
    ]
    assert f"{server.bob.mention} reported it" in shown(server.card)


async def test_a_picture_can_be_reported(server: Server) -> None:
    message = await server.say("", attachments=[("picture.png", b"")])
    await server.bob.context_menu(server.general, "Report message", message)
    await server.restart()
    await server.mod.set_pinned(message, True)
    assert "(no text)" in shown(server.card)
    assert "edited" not in shown(server.card)


async def test_reports_of_oneself_of_bots_and_in_floods_are_refused(server: Server) -> None:
    async def report(message: object) -> str:
        return shown(await server.bob.context_menu(server.general, "Report message", message))

    assert "your own message" in await report(await server.say("hi", server.bob))
    await server.say(f"{server.bot.user.mention} hi")
    assert "Only a member's message" in await report(server.replies()[0])
    for _ in range(REPORTS_PER_HOUR):
        await report(await server.say("hello"))
    assert "You can report 5 messages an hour" in await report(await server.say("hello"))
    assert len(await server.incidents()) == REPORTS_PER_HOUR


async def test_the_queue_puts_a_life_at_risk_first(server: Server) -> None:
    for text in ("clueless", "I will hurt you", "I want to end it all"):
        await server.say(text)
    copy, seen = await server.mod.slash(server.general, "incidents queue"), []
    for _ in range(3):
        seen.append(re.search(r"#(\d)", shown(copy))[1])
        await server.press("Next", message=copy)
    assert seen == ["3", "2", "1"]


async def test_stats_count_an_insulting_threat_as_a_threat(server: Server) -> None:
    await server.say("I will hurt you, idiot")
    told = shown(await server.command("incidents stats"))
    assert "**Threat**: 1" in told and "Personal attack" not in told


@pytest.mark.parametrize("separator", [",", ";", "\t"])
async def test_no_cell_is_a_formula_under_any_separator(server: Server, separator: str) -> None:
    await server.say('idiot;=1+1;\t@SUM(A1)\n+2; "=3,=4')
    text = server.attached(await server.command("incidents export")).decode("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
    assert [cell for cell in cells if cell.lstrip(' "').startswith(("=", "+", "@"))] == []


async def test_an_export_stops_reading_once_it_is_too_big(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    for _ in range(4):
        await server.say("clueless " * 100)
    rows, row = [], exports.row
    monkeypatch.setattr(exports, "MOST_BYTES", 1500)
    monkeypatch.setattr(exports, "row", lambda incident, **how: rows.append(incident) or row(incident, **how))
    assert "too much for one file" in shown(await server.command("incidents export"))
    assert len(rows) == 2


async def test_deleting_a_calm_message_reads_no_more_than_two_indexes(server: Server) -> None:
    message, asked = await server.say("hello"), []
    engine = server.bot.database.engine
    event.listen(engine.sync_engine, "before_cursor_execute", lambda *call: asked.append(call[2:4]))
    await server.alice.delete(message)
    ((statement, values),) = asked
    async with engine.connect() as connection:
        plan = str((await connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", values)).all())
    assert "(message_id=?)" in plan and "(reply_message_id=?)" in plan and "guild_id" not in plan
