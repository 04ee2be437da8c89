"""The actions that run the models: the words behind a score, and the draft of a reply."""

from datetime import timedelta

from bot.guild.messages import rules_for, without_own_mention
from bot.outbox import reply_states
from bot.outbox.errand import Errand
from bot.rules import policy
from bot.rules.states import ActionKind, ReplyState
from bot.store.records import Records
from bot.store.tables import Card, Incident
from engine import CARING_LINE, Engine, Message, Reply, ReplyRequest


def start(records: Records, card: Card, incident: Incident) -> None:
    """Queue the models' work for a card that has just been posted."""
    if not card.summary and policy.wants_explanation(incident.finding):
        records.queue(ActionKind.EXPLAIN, incident)
    if incident.reply_state is ReplyState.DRAFTING:
        records.queue(ActionKind.DRAFT, incident)


async def explain(engine: Engine, errand: Errand) -> None:
    incident, settings = await errand.incident(), errand.database.settings(errand.guild.id)
    kind = policy.wants_explanation(incident.finding)
    if incident.text is None or kind is None or incident.words is not None:
        return
    text = settings.without_allowed(incident.text) if settings else incident.text
    words = await engine.explain(Message(text, incident.post or ""), kind)
    async with errand.write() as records:
        current = await records.incident(incident.id)
        if words and current.text == incident.text:
            current.words = "\n".join(words)
            records.refresh_card(current)


async def draft(engine: Engine, wait: timedelta, errand: Errand) -> None:
    incident = await errand.incident()
    if incident.reply_state is not ReplyState.DRAFTING or incident.text is None:
        return
    async with errand.read() as records:
        tones = rules_for(records.settings, errand.guild, incident).tones
        recent = (*await reply_states.recent(records), *filter(None, [incident.reply_text]))
    reply = Reply(CARING_LINE, fallback=True, reason=incident.category)
    if kind := policy.reply_kind(incident.category):
        said = without_own_mention(incident.text, errand.guild)
        message = Message(said or incident.text, incident.post or "", to_parley=bool(said))
        reply = await engine.reply(ReplyRequest(message, kind, tones, recent))
    async with errand.write() as records:
        reply_states.drafted(records, await records.incident(incident.id), reply, wait)
