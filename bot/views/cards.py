"""The cards that show incidents to moderators."""

import textwrap
from collections.abc import Sequence

import discord
from discord import ButtonStyle, Colour
from discord.utils import format_dt

from bot.guild import access
from bot.rules import policy
from bot.rules.states import GRAVEST_FIRST, Appeal, Hold, MessageState, Redaction, ReplyState, Source, Status
from bot.store.cases import Lately
from bot.store.tables import AuditEntry, Card, Incident
from bot.views import talk
from bot.views.controls import Button, Menu, button, menu, rows
from bot.views.excerpts import excerpt, whole
from bot.views.text import CERTAINTY, HOLDS, TITLES, clip, counted, one_line, plain
from engine import CATEGORIES, Category

Rendered = tuple[discord.Embed, discord.ui.View]

EXCERPT = 600
EMBED_LIMIT, DESCRIPTION_LIMIT = 6000, 4096
HISTORY_LINES = VERSION_LINES = 4
MESSAGE_NOTES = {
    MessageState.EDITED: "edited",
    MessageState.CLEANED: "since edited, and the new text is not flagged",
    MessageState.DELETED: "deleted",
}
SOURCES = {
    Source.APP: "through an app of their own",
    Source.WEBHOOK: "through a webhook",
    Source.FILE: "with the start of its text file",
    Source.THREAD_NAME: "the name of their thread, which a moderator could also have set",
}
REDACTIONS = {Redaction.EXPIRED: "*The text has expired.*", Redaction.ERASED: "*Erased at its author's request.*"}
REPLY_HEADINGS = {
    ReplyState.DRAFT: "Draft reply, not sent",
    ReplyState.SENDING: "Reply, being sent",
    ReplyState.SENT: "Parley replied",
    ReplyState.RETRACTED: "Reply, retracted",
}
SUMMARY_CAUSES = {Hold.BURST: "Burst", Hold.BUDGET: "Over the hourly card budget"}
NO_ACCESS = "*Hidden, as you cannot read that channel.*"


def for_log(
    card: Card, incidents: Sequence[Incident], log: discord.abc.GuildChannel, lately: Lately | None
) -> Rendered:
    """A card for the log channel, without the text that some of its readers may not see."""
    if card.summary:
        return _summary(card, incidents, log)
    (incident,) = incidents
    outsider = access.outsider(log, incident)
    hidden = outsider and f"*Hidden, as {outsider} can read this log but not that channel.*"
    if _is_unfit_to_show(incident):
        hidden = "*Hidden, given what it may be.*"
    embed = _embed(incident, hidden, EXCERPT, lately)
    return embed, rows(*controls(incident, more=bool(pages_beyond(incident, embed))))


def for_member(incident: Incident, reader: discord.Member, lately: Lately | None) -> discord.Embed:
    """An incident in full, for one moderator's eyes."""
    hidden = None if access.can_read(reader, incident) else NO_ACCESS
    return _embed(incident, hidden, DESCRIPTION_LIMIT, lately, notes=reader.id != incident.author_id)


def pages_beyond(incident: Incident, card: discord.Embed) -> list[discord.Embed]:
    """Each version of the message that a card does not show whole, in full, and so for the talk around it."""
    shown = [
        *(card.description or "").splitlines()[1:],
        *(line for one in card.fields for line in str(one.value).splitlines()),
    ]
    texts = [whole(text) for text in filter(None, [incident.text, *incident.other_versions])]
    said = [talk.spoken(line, None) for lines in talk.around(incident) for line in lines]
    conversation = [] if set(said) <= set(shown) else _paged(said)
    return [
        discord.Embed(
            title=f"#{incident.number} · {'Another version' if index else 'The whole text'}", description=page
        )
        for index, text in enumerate(texts)
        if f"> {text}" not in shown
        for page in textwrap.wrap(text, DESCRIPTION_LIMIT)
    ] + [discord.Embed(title=f"#{incident.number} · The conversation", description=page) for page in conversation]


def _paged(lines: Sequence[str]) -> list[str]:
    pages = [""]
    for line in lines:
        if len(pages[-1]) + len(line) >= DESCRIPTION_LIMIT:
            pages.append("")
        pages[-1] += f"{line}\n"
    return pages


def controls(incident: Incident, *, more: bool = False, origin: str = "") -> list[list[Button]]:
    """The rows of buttons that make sense now. `more` says that there is text which the card does not show."""

    def press(text: str, verb: str, style: ButtonStyle = ButtonStyle.secondary) -> Button:
        return button(text, verb, incident.id, origin, style=style)

    appealed = incident.appeal is Appeal.OPEN
    verdicts = [press("Reopen", "reopen")]
    if incident.awaits_review:
        verdicts = [
            press("Uphold" if appealed else "Confirm", "confirm", ButtonStyle.success),
            press("Overturn" if appealed else "Dismiss", "dismiss"),
        ]
    if more:
        verdicts.append(press("Show text", "open"))

    answers = []
    if incident.reply_state is ReplyState.SENT:
        answers = [press("Edit reply", "edit")] * incident.answerable + [press("Retract reply", "retract")]
    elif incident.answerable and incident.reply_state not in (ReplyState.DRAFTING, ReplyState.SENDING):
        answers = [press("Draft reply", "redraft"), press("Write reply", "edit")]
        if incident.reply_text:
            send = press("Send reply", "send", ButtonStyle.primary)
            answers = [send, press("Edit reply", "edit"), press("Redraft", "redraft")]

    sanctions, liable = [], not policy.is_spared(incident.category) and incident.source is not Source.WEBHOOK
    if incident.status is not Status.DISMISSED:
        if incident.deletable:
            sanctions.append(press("Delete message", "delete", ButtonStyle.danger))
        if liable and not incident.timed_out_by_moderator:
            sanctions.append(press("Time out", "timeout", ButtonStyle.danger))
        if liable and not incident.warned_at:
            sanctions.append(press("Warn", "warn"))
    return [
        verdicts,
        answers,
        sanctions + [press("Record", "record")] * liable + [press("Note", "note")] * bool(incident.text),
    ]


def opener(incident_id: int) -> discord.ui.View:
    return rows([button("Review", "open", incident_id, style=ButtonStyle.primary)])


def mistake_button(incident: Incident) -> discord.ui.View | None:
    # The caring line accuses nobody.
    return None if incident.category.traits.needs_care else rows([button("This was a mistake", "mistake", incident.id)])


def headline(incident: Incident) -> str:
    if incident.risks:
        return "Possible " + " and ".join(TITLES[CATEGORIES[risk]] for risk in incident.risks)
    if incident.finding.pile_on:
        return "Possible pile-on or needling"
    if incident.level:
        return f"{CERTAINTY[incident.level]} {TITLES[incident.category]}"
    return "Watched phrase" if incident.category is Category.WATCHED else "Reported message"


def standing(incident: Incident) -> str:
    return "appealed" if incident.appeal is Appeal.OPEN else incident.status


def list_entry(incident: Incident, *, readable: bool, dated: bool = False) -> str:
    """Two short lines, for summaries and lists."""
    notes = [headline(incident), _who(incident)]
    notes += ["late"] * bool(incident.missed)
    if dated:
        notes.append(format_dt(incident.created_at, "R"))
    if standing(incident) != Status.OPEN:
        notes.append(f"**{standing(incident)}**")
    if incident.message_state is MessageState.DELETED:
        notes.append("deleted")
    entry = f"[#{incident.number}]({incident.jump_url}) {' · '.join(notes)}"
    if incident.redaction:
        return f"{entry}\n> *{incident.redaction}*"
    shown = readable and not _is_unfit_to_show(incident)
    return f"{entry}\n> {_excerpt(incident, 60) if shown else '*hidden*'}"


def label(incident: Incident) -> str:
    return clip(f"#{incident.number} · {headline(incident)} · {standing(incident)}", 100)


def picker(incidents: Sequence[Incident]) -> Menu:
    options = [
        discord.SelectOption(
            label=label(each), description=one_line(each.author_name or "") or None, value=str(each.id)
        )
        for each in incidents
    ]
    return menu("Open an incident", options, "open")


def history_line(entry: AuditEntry) -> str:
    actor = f"<@{entry.actor_id}>" if entry.actor_id else "Parley"
    return f"{format_dt(entry.created_at, 'R')} {actor} {entry.what}"


def _embed(
    incident: Incident, hidden: str | None, limit: int, lately: Lately | None, notes: bool = True
) -> discord.Embed:
    facts = [f"{_who(incident)} in <#{incident.channel_id}>", f"[Jump to message]({incident.jump_url})"]
    source = SOURCES.get(incident.source or Source.MESSAGE)
    facts += filter(None, ["forwarded" * incident.forwarded, source, MESSAGE_NOTES.get(incident.message_state)])
    facts += [f"**late**: posted {format_dt(incident.created_at, 'R')}"] * bool(incident.missed)
    before, after = talk.around(incident)
    title = f"#{incident.number} · {headline(incident)}"
    embed = discord.Embed(
        title=title if standing(incident) == Status.OPEN else f"{title} · {standing(incident)}",
        description=" · ".join(facts),
        colour=_colour(incident),
        timestamp=incident.created_at,
    )
    if incident.author_name:  # On a phone, the mention of a member who is not cached shows as a number.
        embed.set_footer(text=one_line(incident.author_name))
    versions = [f"> {excerpt(text, 200)}" for text in _gravest_versions(incident)]
    fields = [
        ("Other flagged versions", not hidden and "\n".join(versions)),
        ("In answer to", not hidden and incident.post and f"> {plain(incident.post, min(limit // 3, 600))}"),
        ("Said before", not hidden and talk.field(before, newest=True)),
        ("Said since", not hidden and talk.field(after, newest=False)),
        ("Why", _why(incident, hidden=bool(hidden))),
        ("Their last 30 days", lately is not None and talk.describe_lately(lately)),
        ("Notes", not hidden and notes and "\n".join(talk.notes(incident, 2, 150))),
        _reply_field(incident, hidden=bool(hidden)),
        ("Appeal", not hidden and incident.appeal_text and f"> {plain(incident.appeal_text, 600)}"),
        ("History", clip("\n".join(map(history_line, incident.history[-HISTORY_LINES:])), 700)),
    ]
    for name, value in fields:
        if value and len(embed) + len(name) + len(value) <= EMBED_LIMIT - EXCERPT:
            embed.add_field(name=name, value=value, inline=False)
    room = min(limit, min(EMBED_LIMIT - len(embed), DESCRIPTION_LIMIT - len(embed.description or "")) - len("\n> "))
    body = REDACTIONS[incident.redaction] if incident.redaction else hidden or f"> {_excerpt(incident, room)}"
    embed.description = f"{embed.description}\n{body}"
    return embed


def _who(incident: Incident) -> str:
    """A webhook's id is nobody's."""
    return (
        plain(incident.author_name or "Someone", 80)
        if incident.source is Source.WEBHOOK
        else f"<@{incident.author_id}>"
    )


def _is_unfit_to_show(incident: Incident) -> bool:
    return any(CATEGORIES[risk].traits.hides_text for risk in incident.risks)


def _excerpt(incident: Incident, limit: int) -> str:
    return excerpt(incident.text or "", limit, (incident.words or "").splitlines())


def _gravest_versions(incident: Incident) -> list[str]:
    others = [version for version in incident.versions or () if version["text"] != incident.text]
    others.sort(key=lambda version: GRAVEST_FIRST.index(CATEGORIES[version["kind"]]))
    return [version["text"] for version in others[:VERSION_LINES]]


def _why(incident: Incident, *, hidden: bool) -> str:
    if incident.category is Category.WATCHED:
        phrases = [] if hidden else [f"“{plain(one, 40)}”" for one in (incident.words or "").splitlines()[:5]]
        return f"This server watches for {', '.join(phrases) or 'a phrase in it'}."
    if incident.level is None:
        return (
            f"A safety check flagged it{' as a clear case' * bool(incident.grounds)}."
            if incident.risks
            else "No detector flagged it."
        )
    if incident.finding.pile_on:
        return "It is one of several put-downs aimed at the same member."
    why = TITLES[incident.kind].capitalize()
    if labels := [label for label in incident.labels if label != "other"]:
        why += f" ({'target: ' * (incident.category is Category.HATE)}{', '.join(labels)})"
    why += ", a clear case" * bool(incident.grounds and incident.risks)
    why += f", score {incident.score:.2f}"
    if incident.words and not hidden:
        why += ", from " + ", ".join(f"“{plain(word, 40)}”" for word in incident.words.splitlines()[:5])
    return why


def _reply_field(incident: Incident, *, hidden: bool) -> tuple[str, str]:
    reason = HOLDS.get(incident.hold, "") if incident.hold and incident.answerable else ""
    if incident.reply_state is ReplyState.DRAFTING:
        return "Reply", "*Writing…*"
    if incident.reply_state is ReplyState.NONE or (
        incident.reply_state is ReplyState.DRAFT and not incident.answerable
    ):
        return "No reply", reason
    heading = REPLY_HEADINGS[incident.reply_state] + (" (a fixed line)" if incident.reply_fallback is not None else "")
    text = f"> {plain(incident.reply_text, 600)}" if incident.reply_text and not hidden else "*Not shown.*"
    held = incident.reply_state is ReplyState.DRAFT and incident.hold is not Hold.SUGGEST
    return heading, f"{text}\n{reason}".strip() if held else text


def _colour(incident: Incident) -> Colour:
    if incident.appeal is Appeal.OPEN:
        return Colour.blurple()
    if incident.status is not Status.OPEN:
        return Colour.dark_green() if incident.status is Status.CONFIRMED else Colour.light_grey()
    return Colour.red() if incident.risks or incident.category is Category.HATE else Colour.orange()


def _summary(card: Card, incidents: Sequence[Incident], log: discord.abc.GuildChannel) -> Rendered:
    entries = [list_entry(incident, readable=not access.outsider(log, incident)) for incident in incidents]
    if len("\n".join(entries)) > DESCRIPTION_LIMIT:  # Every link must fit, so the excerpts give way.
        entries = [entry.partition("\n")[0] for entry in entries]
    waiting = sum(incident.awaits_review for incident in incidents)
    causes = (SUMMARY_CAUSES[each.hold] for each in incidents if each.hold in SUMMARY_CAUSES)
    cause = next(causes, "A busy spell")
    embed = discord.Embed(
        title=f"{cause}: {counted(len(incidents), 'incident')}, {waiting or 'none'} to review",
        description="\n".join(entries),
        colour=Colour.dark_red() if waiting else Colour.light_grey(),
        timestamp=card.created_at,
    ).set_footer(text="Parley does not reply to these, except to a call for help.")
    history = sorted((entry for incident in incidents for entry in incident.history), key=lambda entry: entry.id)
    if lines := list(dict.fromkeys(map(history_line, history)))[-HISTORY_LINES:]:
        embed.add_field(name="History", value=clip("\n".join(lines), 700))

    def press(text: str, verb: str, style: ButtonStyle = ButtonStyle.secondary) -> Button:
        # The last id shown goes along, so that a press never acts on an incident added after the moderator looked.
        return button(text, verb, card.id, incidents[-1].id, style=style)

    verdicts = [press("Confirm all", "confirm-all", ButtonStyle.success), press("Dismiss all", "dismiss-all")]
    liable = [each for each in incidents if each.status is not Status.DISMISSED and not policy.is_spared(each.category)]
    sanctions = []
    if any(each.message_state in (MessageState.POSTED, MessageState.EDITED) for each in liable):
        sanctions.append(press("Delete all", "delete-all", ButtonStyle.danger))
    if not all(each.timed_out for each in liable):
        sanctions.append(press("Time out all", "timeout-all", ButtonStyle.danger))
    return embed, rows([picker(incidents)], verdicts if waiting else [press("Reopen all", "reopen-all")], sanctions)
