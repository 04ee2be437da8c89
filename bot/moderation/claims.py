"""Records what the policy decided: an incident with its card, or the right to chat."""

from datetime import timedelta

from discord.utils import utcnow
from sqlalchemy import func, select

from bot.moderation.context import Context
from bot.moderation.policy import BURST_WINDOW, Decision, Finding, Situation, Usage
from bot.states import Hold, ReplyState, Status
from bot.store.records import Records
from bot.store.tables import Answer, Card, Incident

HOUR = timedelta(hours=1)
SUMMARY_SIZE = 15
SUMMARY_LIFE = timedelta(minutes=15)
"""An older summary has scrolled out of sight, so nothing more is added to it."""


async def situation(records: Records, context: Context, *, chat: bool = False) -> Situation:
    now, settings = utcnow(), records.settings
    answers = await records.all(records.select(Answer, Answer.created_at > now - HOUR))
    # Chatting with Parley must not buy a member silence about their attacks.
    counted = [answer for answer in answers if chat or not answer.chat]
    return Situation(
        caps=settings.caps,
        paused=settings.paused(now),
        usage=Usage(
            member=sum(answer.member_id == context.author_id for answer in counted),
            channel=sum(answer.home_id == context.home_id for answer in counted),
            server=len(answers),
        ),
        recent_incidents=await records.count(Incident, Incident.created_at > now - BURST_WINDOW),
        cards=await records.count(Card, Card.created_at > now - HOUR),
    )


async def claim_incident(records: Records, context: Context, finding: Finding, decision: Decision) -> Incident:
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
    if decision.hold is None:
        await claim_answer(records, context, chat=False)
    elif decision.hold is Hold.BURST:
        await _hold_unsent_replies(records)
    return incident


def describe(incident: Incident, context: Context, finding: Finding) -> None:
    """Set the parts of an incident that an edit to its message can change."""
    incident.text, incident.author_name = context.text, context.author_name
    incident.words = incident.redaction = None
    incident.category, incident.level, incident.score = finding.category, finding.level, finding.score
    incident.labels, incident.risks = list(finding.labels), list(finding.risks)


async def claim_answer(records: Records, context: Context, *, chat: bool) -> bool:
    """Count a reply against the caps. False if this message has been counted before."""
    if await records.find(Answer, Answer.message_id == context.message_id):
        return False
    ids = {"message_id": context.message_id, "home_id": context.home_id, "member_id": context.author_id}
    records.session.add(Answer(guild_id=records.guild_id, chat=chat, **ids))
    return True


async def _card_id(records: Records, *, summary: bool) -> int:
    if summary:
        fresh = records.select(Card, Card.summary.is_(True), Card.created_at > utcnow() - SUMMARY_LIFE)
        if card := await records.session.scalar(fresh.order_by(Card.id.desc()).limit(1)):
            counts = select(func.count(), func.count().filter(Incident.status == Status.OPEN))
            size, still_open = (await records.session.execute(counts.where(Incident.card_id == card.id))).one()
            if size < SUMMARY_SIZE and still_open:  # Nobody looks again at a card that they have dealt with.
                return card.id
    card = Card(guild_id=records.guild_id, summary=summary)
    records.session.add(card)
    await records.session.flush()
    return card.id


async def _hold_unsent_replies(records: Records) -> None:
    unsent = Incident.reply_state.in_((ReplyState.DRAFTING, ReplyState.SENDING))
    recent = Incident.created_at > utcnow() - 2 * BURST_WINDOW
    for incident in await records.all(records.select(Incident, recent, unsent, Incident.hold.is_(None))):
        incident.hold = Hold.BURST
        if incident.reply_state is ReplyState.DRAFTING:  # It will not be sent unasked, so it uses up no cap.
            await records.delete(Answer, Answer.message_id == incident.message_id)
