"""Records what the policy decided: an incident with its card, or the right to chat."""

from collections import Counter
from datetime import timedelta

from discord.utils import utcnow
from sqlalchemy import func, select

from bot.moderation.context import Context
from bot.moderation.policy import BURST_SHARE, BURST_WINDOW, Decision, Finding, Situation, Usage, card_share
from bot.states import ActionKind, Category, Hold, ReplyState, Status
from bot.store.records import Condition, Records
from bot.store.tables import Answer, Card, Incident
from bot.views.text import CATEGORIES
from engine import CARING_LINE

HOUR = timedelta(hours=1)
SUMMARY_SIZE = 15
SUMMARY_LIFE = timedelta(minutes=15)
"""An older summary has scrolled out of sight, so nothing more is added to it."""
_FOUND = Incident.hold.is_distinct_from(Hold.REPORTED)
"""Any member can report any message, so reports make no burst and spend no budget."""


async def situation(records: Records, context: Context, *, chat: bool = False) -> Situation:
    now, settings = utcnow(), records.settings
    others = (Answer.created_at > now - HOUR, Answer.message_id != context.message_id)
    answers = await records.all(records.select(Answer, *others))
    recent = await _by_author(records, Incident.created_at > now - BURST_WINDOW)
    cards = await _by_author(records, Incident.created_at > now - HOUR, Card.summary.is_(False))
    own = (Incident.author_id == context.author_id, Incident.created_at > now - HOUR)
    comforted = (*own, Incident.reply_fallback == Category.DISTRESS.value)
    # Chatting with Parley must not buy a member silence about their attacks.
    counted = [answer for answer in answers if chat or not answer.chat]
    return Situation(
        caps=settings.caps,
        paused=settings.paused(now),
        usage=Usage(
            member=sum(answer.member_id == context.author_id for answer in counted),
            channel=sum(answer.home_id == context.home_id for answer in counted),
            server=len(answers),
            caring_lines=await records.count(Incident, *comforted) if context.to_parley else 0,
        ),
        recent_incidents=sum(min(count, BURST_SHARE) for id_, count in recent.items() if id_ != context.author_id),
        cards=sum(min(count, card_share(settings.caps)) for count in cards.values()),
        own_incidents=recent[context.author_id],
        own_cards=cards[context.author_id],
    )


async def _by_author(records: Records, *where: Condition) -> Counter[int]:
    # Counted here, since asking SQLite to group makes it walk the index of authors over all incidents.
    query = select(Incident.author_id).join(Card).where(Incident.guild_id == records.guild_id, _FOUND, *where)
    return Counter(await records.session.scalars(query))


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
    if decision.hold is None and decision.caring:  # It waits for neither the card nor the models.
        incident.reply_text, incident.reply_fallback = CARING_LINE, Category.DISTRESS
        incident.reply_state = ReplyState.SENDING
        records.queue(ActionKind.REPLY, incident)
    elif decision.hold is None:
        await claim_answer(records, context, chat=False)
    if decision.raid:
        await _hold_unsent_replies(records)
    elif decision.hold is Hold.BURST:
        await _hold_unsent_replies(records, Incident.author_id == context.author_id)
    if decision.summary and finding.risks and await _is_news(records, incident):
        point_at(records, incident, "Incident #{number}, on a summary card, needs a look now: possible {kind}.")
    return incident


def point_at(records: Records, incident: Incident, text: str) -> None:
    """Post a notice, which links to the incident's card."""
    records.queue(ActionKind.NOTICE, incident, text=text.format(number=incident.number, kind=CATEGORIES[incident.kind]))


async def _is_news(records: Records, incident: Incident) -> bool:
    """A raid of threats is one notice for each summary. Each member in distress has their own."""
    earlier = await records.all(records.select(Incident, Incident.card_id == incident.card_id))
    alike = [other for other in earlier if other is not incident and other.kind is incident.kind]
    return not any(other.author_id == incident.author_id or not incident.kind.needs_care for other in alike)


def describe(incident: Incident, context: Context, finding: Finding) -> None:
    """Set the parts of an incident that an edit to its message can change."""
    incident.text, incident.author_name = context.text, context.author_name
    incident.words = incident.redaction = None
    incident.category, incident.level, incident.score = finding.category, finding.level, finding.score
    incident.labels, incident.risks = list(finding.labels), list(finding.risks)


async def claim_answer(records: Records, context: Context, *, chat: bool) -> None:
    """Count a reply against the caps, once for a message."""
    if await records.find(Answer, Answer.message_id == context.message_id) is None:
        ids = {"message_id": context.message_id, "home_id": context.home_id, "member_id": context.author_id}
        records.session.add(Answer(guild_id=records.guild_id, chat=chat, **ids))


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


async def _hold_unsent_replies(records: Records, *where: Condition) -> None:
    unsent = Incident.reply_state.in_((ReplyState.DRAFTING, ReplyState.SENDING))
    recent = Incident.created_at > utcnow() - 2 * BURST_WINDOW
    for incident in await records.all(records.select(Incident, recent, unsent, Incident.hold.is_(None), *where)):
        if incident.comforted:
            continue
        incident.hold = Hold.BURST
        if incident.reply_state is ReplyState.DRAFTING:  # It will not be sent unasked, so it uses up no cap.
            await records.delete(Answer, Answer.message_id == incident.message_id)
