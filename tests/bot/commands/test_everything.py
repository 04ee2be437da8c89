"""What must hold of every command and every control."""

import json
import os
import re
from pathlib import Path
from typing import Any

import pytest
from discord import app_commands
from jsonschema import Draft202012Validator
from sqlalchemy import select

from bot.store.tables import Stored
from bot.views import controls
from tests.support import tour
from tests.support.server import Server, answer, options, shown


@pytest.fixture
def openapi() -> dict[str, Any]:
    data = Path(os.environ.get("PARLEY_DATA") or "no-such-folder")
    for folder in (data, data.parent):
        if (path := folder / "discord-openapi.json").is_file():
            return json.loads(path.read_text(encoding="utf-8"))
    pytest.skip("needs discord-openapi.json in, or next to, the folder that PARLEY_DATA names")


async def rows_of(server: Server) -> list[object]:
    """All that the database holds for one server."""
    async with server.bot.database.sessions() as session:
        keys = {table: table.c.get("guild_id", table.c.get("id")) for table in Stored.metadata.sorted_tables}
        queries = [select(table).where(key == server.guild.id) for table, key in keys.items() if key is not None]
        return [(await session.execute(query)).all() for query in queries]


async def test_the_tour_leaves_nothing_out(server: Server) -> None:
    await server.say("idiot")
    leaves = {each.qualified_name for each in server.bot.tree.walk_commands() if isinstance(each, app_commands.Command)}
    assert leaves == set(tour.commands(server))
    assert {each.name for each in server.bot.tree.get_commands() if isinstance(each, app_commands.ContextMenu)} == set(
        tour.MENUS
    )
    assert set(controls._handlers) == set(tour.controls((await server.incidents())[0]))


async def test_members_see_only_their_commands_and_moderators_not_the_settings(server: Server) -> None:
    assert set(server.alice.available_commands(server.general)) == tour.FOR_MEMBERS - set(tour.MENUS)
    hidden = set(tour.commands(server)) - set(server.mod.available_commands(server.general))
    assert {name.split()[0] for name in hidden} == {"setup", "settings", "audit"}


async def test_commands_refuse_members_even_when_a_server_unhides_them(server: Server) -> None:
    message = await server.say("idiot", server.bob)
    for command in await server.bot.tree.fetch_commands():
        server.guild.set_command_permissions(command.id, {server.guild.default_role: True})
    await server.overwrite(server.log, server.alice, view_channel=True)
    before = await rows_of(server)
    for name, given in tour.commands(server).items():
        if name not in tour.FOR_MEMBERS:
            assert "Manage" in shown(await server.alice.slash(server.general, name, **given)), name
    assert "Only moderators" in shown(await server.alice.context_menu(server.general, "Check message", message))
    assert await server.alice.autocomplete(server.general, "incidents show", "number", "") == []
    assert "Manage Server" in shown(await server.mod.slash(server.general, "settings mode", mode="observe"))
    assert await rows_of(server) == before


@pytest.mark.parametrize("runs_one_channel", [False, True])
async def test_controls_refuse_members(server: Server, runs_one_channel: bool) -> None:
    await server.say("idiot")
    await server.overwrite(server.general, server.bob, manage_messages=runs_one_channel)
    before = await rows_of(server)
    for verb, arguments in tour.controls((await server.incidents())[0]).items():
        if verb not in tour.MEMBERS_CONTROLS:
            result = await server.press_stray(server.bob, verb, *arguments)
            assert re.match("Only moderators|You need the Manage Server", shown(result)), verb
    assert await rows_of(server) == before


async def test_manage_messages_in_the_log_channel_makes_a_moderator(server: Server) -> None:
    await server.say("idiot")
    await server.overwrite(server.log, server.bob, view_channel=True, manage_messages=True)
    await server.press("Confirm", server.bob)
    assert f"{server.bob.mention} confirmed it" in shown(server.card)


async def test_a_button_from_another_version_says_so(server: Server) -> None:
    assert "no longer works" in shown(await server.press_stray(server.mod, "retired", 1))


async def test_no_server_can_read_or_change_another_s_data(server: Server) -> None:
    await server.say("zebra idiot", reply_to=await server.say("zebra post"))
    await server.command("settings allow", phrase="zebra crossing")
    (incident,), before = await server.incidents(), await rows_of(server)

    other = Server(server.env, "Other server")
    # Alice, whose incident it is, runs the other server.
    other.admin = other.guild.add_member(server.alice.user, roles=[other.guild.roles["Admins"]])
    await other.set_up()
    seen = []
    for name, given in tour.commands(other).items():
        result = await other.command(name, **given)
        seen += [shown(result), other.attached(result) if answer(result).attachments else ""]
    for verb, arguments in tour.controls(incident).items():
        result = await other.press_stray(other.admin, verb, *arguments)
        seen.append(shown(await other.admin.submit_modal(result, {"text": "x"}) if result.modal else result))
    for name, option in (("incidents show", "number"), ("settings disallow", "phrase")):
        assert await other.admin.autocomplete(other.general, name, option, "") == []

    for private in ("zebra", incident.message_id, incident.channel_id):
        assert str(private) not in str(seen)
    assert await rows_of(server) == before
    await other.say("idiot")
    assert other.card.embeds[0].title.startswith("#1 ")


async def test_every_interaction_is_acknowledged_while_the_engine_is_stuck(server: Server) -> None:
    message = await server.say("idiot")
    (incident,) = await server.incidents()
    gates = [server.hold(method) for method in ("score", "explain", "reply", "status")]
    await server.say("still being scored")
    results = {name: await server.command(name, **given) for name, given in tour.commands(server).items()}
    results |= {name: await server.admin.context_menu(server.general, name, message) for name in tour.MENUS}
    await server.press("Retract reply")
    results["Redraft"] = await server.press("Redraft")
    for verb, arguments in tour.controls(incident).items():
        results[f"[{verb}]"] = await server.press_stray(server.admin, verb, *arguments)

    assert [name for name, result in results.items() if not result.acknowledged] == []
    thinking = {name for name, result in results.items() if result.response and result.response.flags.loading}
    assert thinking == {"status", "check", "tone preview", "Check message"}
    for gate in gates:
        await server.release(gate)
    assert "a card" in shown(results["check"])


async def test_every_request_body_is_valid_for_discord(server: Server, openapi: dict[str, Any]) -> None:
    message = await server.say("idiot", reply_to=await server.say("A post", server.bob))
    await server.say(f"{server.bot.user.mention} hi")
    await server.mod.submit_modal(await server.press("Edit reply"), {"text": "Be kind."})
    await server.raid(6)
    await server.mod.select(server.card, [options(server.card)[0].value])
    await server.alice.slash(server.general, "appeal")
    await server.press("This was a mistake", server.alice, server.replies()[0])
    for name, given in tour.commands(server).items():
        await server.command(name, **given)
    for name in tour.MENUS:
        await server.admin.context_menu(server.general, name, message)
    await server.admin.autocomplete(server.general, "incidents show", "number", "")
    await server.admin.autocomplete(server.general, "incidents list", "since", "")
    for verb, arguments in tour.controls((await server.incidents())[0]).items():
        await server.press_stray(server.admin, verb, *arguments)

    # discord.py itself writes the ids of a reply's target and of an attachment as numbers.
    openapi["components"]["schemas"]["SnowflakeType"]["type"] = ["string", "integer"]
    checked = set()
    for request in server.env.http_requests:
        if request.json is not None:
            template = _template(openapi, request.path)
            body = openapi["paths"][template][request.method.lower()]["requestBody"]["content"]["application/json"]
            validator = Draft202012Validator({**body["schema"], "components": openapi["components"]})
            assert [error.message for error in validator.iter_errors(request.json)] == [], request
            checked.add(f"{request.method} {re.sub(r'{.*?}', '*', template)}")
    assert checked == {
        "PUT /applications/*/commands",
        "POST /channels/*/messages",
        "PATCH /channels/*/messages/*",
        "PATCH /guilds/*/members/*",
        "POST /interactions/*/*/callback",
        "POST /webhooks/*/*",
        "PATCH /webhooks/*/*/messages/@original",
    }


def _template(openapi: dict[str, Any], path: str) -> str:
    fitting = [each for each in openapi["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", each), path)]
    return min(fitting, key=lambda template: template.count("{"))
