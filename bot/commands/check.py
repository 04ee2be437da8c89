"""`/check`, and the message menus with which a moderator checks a message and a member reports one."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from weakref import WeakValueDictionary

import discord
from discord import app_commands
from discord.app_commands import Range

from bot.commands.common import ChannelOption, Interaction, guild_of, is_moderator, reading, settings_of, writing
from bot.guild.authors import source_of, writer_of
from bot.guild.history import is_checked
from bot.guild.messages import build_context, lineage, without_own_mention
from bot.moderation import asking, edits, review
from bot.rules import policy
from bot.rules.context import Context
from bot.rules.states import Status
from bot.runtime.errors import Refusal
from bot.store import fingerprints
from bot.store.tables import Incident
from bot.views.controls import tell
from bot.views.text import CERTAINTY, HOLDS, TITLES, plain
from engine import CATEGORIES, Detection, EngineError, Kind, Message, Scores

REPORTED = "Thank you. The moderators have this message, and only they can see who reported it."
REVIEWED = "Thank you. A moderator has already reviewed this message. If there is more to it, please tell one."

_reporting: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()


@app_commands.command()
@app_commands.default_permissions(manage_messages=True)
@app_commands.describe(
    text="The message to score.",
    post="The message that it answers, if any.",
    channel="Judge it by this channel's settings rather than those of the one you are in.",
)
async def check(
    interaction: Interaction,
    text: Range[str, 1, 4000],
    post: Range[str, 1, 4000] = "",
    channel: ChannelOption | None = None,
) -> None:
    """See what Parley would make of a text. Nothing is stored or posted."""
    guild, id_ = guild_of(interaction), channel.id if channel else interaction.channel_id or 0
    text = text.replace(f"@{guild.me.display_name}", guild.me.mention)  # Typed, rather than picked from the list.
    context = Context(guild.id, 0, id_, id_, 0, text, lineage=lineage(guild, id_), post=post)
    await _report_on(interaction, replace(context, said_to_parley=without_own_mention(text, guild)))


@app_commands.context_menu(name="Check message")
@app_commands.default_permissions(manage_messages=True)
async def check_message(interaction: Interaction, message: discord.Message) -> None:
    context = await _context_of(interaction, message, roles=bool(settings_of(interaction).exempt_roles))
    await _report_on(interaction, context, from_member=is_checked(message, settings_of(interaction)))


@app_commands.context_menu(name="Report message")
async def report_message(interaction: Interaction, message: discord.Message) -> None:
    settings = settings_of(interaction)
    if source_of(message) is None:
        raise Refusal("Only a member's message can be reported here. For anything else, please contact a moderator.")
    if writer_of(message) == interaction.user:
        raise Refusal("That is your own message. You can edit or delete it yourself.")
    async with _reporting.setdefault(interaction.user.id, asyncio.Lock()):  # So that none slips past the limit.
        async with reading(interaction) as records:
            if not is_moderator(interaction):
                await review.require_report_left(records, interaction.user.id)
            known = await records.find(Incident, Incident.message_id == message.id)
        context, scores = await _context_of(interaction, message), Scores()
        if known is None:
            with suppress(EngineError):  # A report needs no model.
                scores = await asking.score(interaction.client.engine, settings, context)
        finding, talk = asking.assess(scores, settings, context), interaction.client.memory.recall(message).lines()
        async with writing(interaction) as records:
            incident = await review.report(records, context, finding, interaction.user.id, talk)
            edits.reported_since_edited(records, incident, context)
    await tell(interaction, REPORTED if incident.status is Status.OPEN else REVIEWED)


async def _context_of(interaction: Interaction, message: discord.Message, *, roles: bool = False) -> Context:
    history = interaction.client.memory.recall(message).history
    context = replace(await build_context(message, settings_of(interaction), roles=roles), history=history)
    return context if context.text.strip() else replace(context, text="(no text)")


async def _report_on(interaction: Interaction, context: Context, *, from_member: bool = True) -> None:
    engine, settings = interaction.client.engine, settings_of(interaction)
    rules = settings.rules(context.lineage)
    scores = await asking.score(engine, settings, context)
    lines = [
        f"> {plain(context.text, 500)}",
        _describe("Personal attack", scores.ad_hominem),
        _describe("Hate", scores.hate),
    ]
    lines += [f"Possible **{TITLES[CATEGORIES[risk]]}**" for risk in scores.risks]
    finding = asking.assess(scores, settings, context)
    lines += [f"Holds the watched phrase “{plain(phrase, 100)}”" for phrase in (finding.watched if finding else ())[:3]]
    if finding and finding.level:
        message = Message(settings.without_allowed(context.text), context.post)
        if words := await engine.explain(message, Kind(finding.category)):
            lines.append("From the words " + ", ".join(f"“{plain(word, 40)}”" for word in words[:5]))
    if not from_member:
        outcome = "**nothing**, as only members' messages are checked."
    elif rules.exempt or not policy.may_flag(context, settings):
        outcome = f"**nothing**, as {'it' if rules.exempt else 'the author'} is exempt."
    elif finding is None:
        switched_off = scores.kind(rules.sensitivity) is not Kind.CHAT
        outcome = (
            f"**nothing**, {'as that is switched off' if switched_off else f'at {rules.sensitivity} sensitivity'}."
        )
    else:
        provoked = await asking.provoked(engine, settings, context, finding)
        situation = policy.Situation(settings.caps, paused=settings.paused(discord.utils.utcnow()))
        async with reading(interaction) as records:
            known = await fingerprints.was_dismissed(records, context.text)
        decision = policy.decide(context, finding, rules, situation, provoked=provoked, dismissed_before=known)
        if decision.hold is None:
            outcome = "**a card and a public reply**."
        else:
            outcome = f"**a card{' with a draft' * decision.draft}**, but no public reply. {HOLDS[decision.hold]}"
    await tell(interaction, "\n".join([*lines, f"In <#{context.channel_id}> this gets {outcome}"]))


def _describe(name: str, detection: Detection) -> str:
    verdict = f"**{CERTAINTY[detection.level].lower()}**" if detection.level else "no"
    return f"{name}: {verdict} ({', '.join([f'score {detection.score:.2f}', *detection.labels])})"
