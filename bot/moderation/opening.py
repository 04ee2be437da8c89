"""Records what the policy decided: an incident, its card and its first actions."""

from collections.abc import Sequence

from discord.utils import utcnow
from sqlalchemy import func, select

from bot.moderation import alerts
from bot.moderation.situation import HOUR, count_answer
from bot.outbox import reply_states
from bot.rules import policy
from bot.rules.context import Context, Line
from bot.rules.policy import Decision, Finding
from bot.rules.states import ActionKind, Hold, ReplyState, Status
from bot.store.records import Records
from bot.store.tables import Answer, Card, Incident
from bot.views.text import TITLES
from engine import Category


async def open_incident(
    records: Records, context: Context, finding: Finding, decision: Decision, talk: Sequence[Line] = ()
) -> Incident:
    guild = await records.guild()
    guild.last_number += 1
    incident = Incident(
        guild_id=guild.id,
        number=guild.last_number,
        card_id=await _card_id(records, summary=decision.summary),
        message_id=context.message_id,
        channel_id=context.channel_id,
        home_id=context.home_id,
        private_thread=context.private_thread,
        forwarded=context.forwarded,
        created_at=context.missed_at or utcnow(),
        missed=context.missed_at is not None,
        source=context.source,
        talk=[*talk] or None,
        grounds=[*decision.grounds] or None,
        author_id=context.author_id,
        post=context.post or None,
        post_author=str(context.post_author_id) if context.post else None,
        hold=decision.hold,
        reply_state=ReplyState.DRAFTING if decision.draft else ReplyState.NONE,
    )
    describe(incident, context, finding)
    records.session.add(incident)
    await records.session.flush()
    records.refresh_card(incident)
    if decision.hold is None and decision.caring:
        reply_states.comfort(records, incident)
    elif decision.hold is None:
        await count_answer(records, context, chat=False)
    if (decision.summary or decision.raid) and not context.late:
        await _hold_unsent_replies(records, decision, context.author_id)
    if decision.raid and not context.late:
        await alerts.raise_for_raid(records, incident)
    alerted = await alerts.raise_for(records, incident)
    if decision.summary and finding.risks and not alerted and await _needs_notice(records, incident):
        point_at(records, incident, "Incident #{number}, on a summary card, needs a look now: possible {kind}.")
    return incident


def point_at(records: Records, incident: Incident, text: str) -> None:
    """Post a notice, which links to the incident's card."""
    records.queue(ActionKind.NOTICE, incident, text=text.format(number=incident.number, kind=TITLES[incident.kind]))


async def _needs_notice(records: Records, incident: Incident) -> bool:
    others = await records.all(
        records.select(
            Incident, Incident.card_id == incident.card_id, Incident.id != incident.id, Incident.status == Status.OPEN
        )
    )
    return policy.needs_notice(incident.kind, incident.author_id, [(one.kind, one.author_id) for one in others])


def describe(incident: Incident, context: Context, finding: Finding) -> None:
    """Set the parts of an incident that an edit to its message can change."""
    incident.text, incident.author_name = context.text, context.author_name
    incident.words = "\n".join(finding.watched) if finding.category is Category.WATCHED else None
    incident.redaction = None
    incident.category, incident.level, incident.score = finding.category, finding.level, finding.score
    incident.labels, incident.risks = list(finding.labels), list(finding.risks)


async def _card_id(records: Records, *, summary: bool) -> int:
    if summary:
        fresh = records.select(Card, Card.summary.is_(True), Card.created_at > utcnow() - HOUR)
        if card := await records.session.scalar(fresh.order_by(Card.id.desc()).limit(1)):
            counts = select(func.count(), func.count().filter(Incident.status == Status.OPEN))
            size, still_open = (await records.session.execute(counts.where(Incident.card_id == card.id))).one()
            if policy.joins_summary(utcnow() - card.created_at, size, still_open):
                return card.id
    card = Card(guild_id=records.guild_id, summary=summary)
    records.session.add(card)
    await records.session.flush()
    return card.id


async def _hold_unsent_replies(records: Records, decision: Decision, author_id: int) -> None:
    unsent = Incident.reply_state.in_((ReplyState.DRAFTING, ReplyState.SENDING))
    recent = Incident.created_at > utcnow() - 2 * policy.BURST_WINDOW
    for incident in await records.all(records.select(Incident, recent, unsent, Incident.hold.is_(None))):
        if not policy.burst_stops(decision, same_author=incident.author_id == author_id, comforted=incident.comforted):
            continue
        incident.hold = Hold.BURST
        if incident.reply_state is ReplyState.DRAFTING:  # It will not be sent unasked, so it uses up no cap.
            await records.delete(Answer, Answer.message_id == incident.message_id)
