"""The demo's server, and what each typed line makes its people do."""

import asyncio
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import discord
import simcord
from discord import AppCommandOptionType as OptionType
from discord import app_commands
from rich.console import Console

from bot.demo.screen import Screen

HELP = """\
Your turn. You are alex; start a line with sam:, kim: or mod: to be them.
  some text             post it in #general ("@Parley hi" talks to the bot)
  ^ some text           reply to the last message from someone else
  /tone set tone:joy    run a command; /help names them
  3  or  [Confirm]      press a button, by its number or its label
  :edit TEXT  :delete   change your last message
  :report  :check       use a message menu on the last message
  :night                switch enforcement on, and play a bad night: a pile-on, a threat, a call for help
  :raid  :help  :quit"""
NIGHT = (
    "mod: /settings enforce action:delete_and_timeout after:1",
    "sam: i finally finished my first song, here it is",
    "alex: lol who asked",
    "kim: sam really thought we wanted to hear that",
    "sam: can you two please stop",
    "alex: aww gonna go cry about it?",
    "kim: sam i know where you live and i am going to break your legs",
    "sam: i cant do this anymore. i dont want to be alive",
)
RAID = ("You are all idiots.", "Shut up, you idiot.", "You clueless moron.", "What a pathetic idiot you are.")
MEMBERS_COMMANDS = ("/appeal", "/privacy")
PAUSE_SECONDS = 15
"""Simulated time between lines, so that quick typing is not a burst."""


class Slip(Exception):
    """A line that cannot be acted out."""


class Stage:
    def __init__(self, env: simcord.Env, console: Console, folder: Path) -> None:
        self._env = env
        env.backend.edit_bot_profile("Parley")
        self._guild = guild = env.create_guild("Demo")
        powers = discord.Permissions(manage_guild=True, manage_messages=True, moderate_members=True)
        mods = guild.create_role("Moderators", permissions=powers, mentionable=True)
        self._people = {name: guild.add_member(env.create_user(name)) for name in ("alex", "sam", "kim")}
        self._people["mod"] = guild.add_member(env.create_user("mod"), roles=[mods])
        self._general = guild.create_text_channel("general")
        readers = {guild.default_role: False, mods: True, guild.roles["Parley"]: True}
        overwrites: Any = {role: discord.PermissionOverwrite(view_channel=may) for role, may in readers.items()}
        self._log = guild.create_text_channel("mod-log", overwrites=overwrites)
        self._screen = Screen(env, console, folder)
        self._form: tuple[simcord.MemberActor, simcord.InteractionResult] | None = None

    async def prepare(self) -> None:
        await self._env.advance_time(max(0, (datetime.now(UTC) - self._env.now()).total_seconds()))
        mod = self._people["mod"]
        await mod.slash(self._log, "setup", log_channel=self._log)
        await mod.slash(self._log, "settings caps", member=60, channel=120, server=240, cards=600)
        await mod.slash(self._log, "settings alerts", role=self._guild.roles["Moderators"])
        self._screen.skip()

    async def act(self, line: str) -> None:
        named = re.match(rf"\s*({'|'.join(self._people)}):(.*)", line, re.DOTALL)
        name, line = (named[1], named[2].strip()) if named else (None, line.strip())
        try:
            await self._env.advance_time(PAUSE_SECONDS)
            # What the member typed shows at once, as the bot's answer may take seconds.
            asyncio.get_running_loop().call_soon(self._screen.update_members)
            with self._screen.busy():
                await self._interpret(name, line)
        except (Slip, simcord.SetupError, simcord.BackendError) as slip:
            self._screen.hint(str(slip))
        self._screen.update()

    async def _interpret(self, name: str | None, line: str) -> None:
        member = self._people[name or "alex"]
        if self._form:
            (actor, form), self._form = self._form, None
            await actor.submit_modal(form, {"text": line})
        elif line.startswith("/"):
            actor = self._people[name or ("alex" if line.startswith(MEMBERS_COMMANDS) else "mod")]
            self._screen.echo(actor, line)
            await self._command(actor, line[1:])
        elif line.isdecimal() or re.fullmatch(r"\[[^][]+]", line):
            await self._press(name, line.strip("[]"))
        elif re.match(r":[a-z]+( |$)", line):
            verb, _, text = line[1:].partition(" ")
            await self._gesture(name, verb, text)
        elif line.startswith("^"):
            await member.send(self._general, self._written(line[1:]), reply_to=self._last(member, own=False))
        elif line:
            await member.send(self._general, self._written(line))

    async def _command(self, actor: simcord.MemberActor, line: str) -> None:
        tree: app_commands.CommandTree = self._env.bot.tree  # type: ignore[attr-defined]
        commands = {
            each.qualified_name: each for each in tree.walk_commands() if isinstance(each, app_commands.Command)
        }
        name = next((name for name in commands if f"{line} ".startswith(f"{name} ")), None)
        if name is None:
            similar = [name for name in commands if name.startswith(line.partition(" ")[0])] or commands
            raise Slip("Try one of these: " + ", ".join(f"/{name}" for name in similar))
        if name not in actor.available_commands(self._general):
            raise Slip(f"Discord hides /{name} from {actor.name}.")
        parameters = {parameter.display_name: parameter for parameter in commands[name].parameters}
        usage = " ".join(
            [f"/{name}", *(f"{key}:…" if each.required else f"[{key}:…]" for key, each in parameters.items())]
        )
        bare, *pairs = re.split(rf" ({'|'.join(parameters) or '$^'}):", line[len(name) :])
        given = dict(zip(pairs[::2], pairs[1::2], strict=True))
        if bare.strip():  # Text without a name goes to the first option.
            given[next(iter(parameters), "")] = bare
        try:
            options = {key: self._option(parameters[key], text.strip()) for key, text in given.items()}
            await actor.slash(self._general, name, **options)
        except (KeyError, ValueError, simcord.SetupError) as error:
            cause = f"{error}\n" * isinstance(error, simcord.SetupError)
            raise Slip(f"{cause}Usage: {usage}") from None

    def _option(self, parameter: app_commands.Parameter, text: str) -> object:
        if parameter.choices:
            for choice in parameter.choices:
                if text in (choice.name, str(choice.value)):
                    return choice.value
            raise Slip(
                f"{parameter.display_name} is one of: {', '.join(c.name.split(':')[0] for c in parameter.choices)}"
            )
        named: dict[OptionType, Any] = {
            OptionType.channel: self._guild.channels,
            OptionType.role: self._guild.roles,
            OptionType.user: self._people,
            OptionType.boolean: {"true": True, "false": False, "True": True, "False": False},
        }
        if parameter.type in named:
            if text.lstrip("#@") not in named[parameter.type]:
                raise Slip(f"{parameter.display_name} is one of: {', '.join(named[parameter.type])}")
            return named[parameter.type][text.lstrip("#@")]
        return {OptionType.integer: int, OptionType.number: float}.get(parameter.type, str)(text)

    async def _press(self, name: str | None, key: str) -> None:
        control = self._screen.find(key)
        if control is None:
            raise Slip(f"There is no button [{key}].")
        answered = control.message.reference and control.message.reference.resolved
        author = answered.author.name if isinstance(answered, discord.Message) else "mod"
        viewer = control.viewer or (author if author in self._people else "mod")
        actor = self._people[name or viewer]
        self._screen.echo(actor, f"presses {control.label}")
        if control.value is None:
            result = await actor.click(control.message, custom_id=control.custom_id)
        else:
            result = await actor.select(control.message, [control.value], custom_id=control.custom_id)
        if form := result.modal:
            self._form = actor, result
            self._screen.hint(f"{form['title']}: {form['components'][0]['label']}. Type it on the next line.")

    async def _gesture(self, name: str | None, verb: str, text: str) -> None:
        actor = self._people[name or {"report": "sam", "check": "mod"}.get(verb, "alex")]
        if verb == "edit":
            await actor.edit(self._last(actor, own=True), self._written(text))
        elif verb == "delete":
            await actor.delete(self._last(actor, own=True))
        elif verb in ("report", "check"):
            self._screen.echo(actor, f"chooses Apps, then {verb.capitalize()} message")
            await actor.context_menu(self._general, f"{verb.capitalize()} message", self._last(actor, own=False))
        elif verb == "night":
            for line in NIGHT:
                await self._env.advance_time(PAUSE_SECONDS)
                await self._interpret(*line.split(": ", 1))
                self._screen.update()
        elif verb == "raid":
            for index, insult in enumerate(RAID * 2, 1):
                raider = self._guild.add_member(self._env.create_user(f"raider{index}"))
                self._env.backend.create_message(self._general.id, raider.id, insult)
            await self._env.settle()
        else:
            raise Slip(HELP)

    def _written(self, text: str) -> str:
        if not text.strip():
            raise Slip("That needs some text.")
        ids = {name: person.id for name, person in self._people.items()} | {"parley": self._env.backend.bot_user.id}
        return re.sub(rf"@({'|'.join(ids)})\b", lambda name: f"<@{ids[name[1].lower()]}>", text.strip(), flags=re.I)

    def _last(self, actor: simcord.MemberActor, *, own: bool) -> discord.Message:
        for message in reversed(self._general.history()):
            if not message.author.bot and (message.author.id == actor.id) == own:
                return message
        raise Slip("There is no such message.")
