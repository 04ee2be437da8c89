"""Reads how the target of a clear attack takes it. If as play, the incident stops being clear."""

from collections.abc import Sequence
from dataclasses import replace

from bot.moderation.memory import Said
from bot.outbox import reply_states
from bot.rules.states import Hold, ReplyState, Status
from bot.store.database import Database
from bot.store.tables import Incident
from engine import Engine, Sensitivity

_ANSWERS = 6
"""The messages after an attack in which its target's answer is looked for."""


async def reconsider(database: Database, engine: Engine, guild_id: int, channel: Sequence[Said]) -> None:
    """Whichever is judged last calls this: the attack, or the answer to it."""
    for index, said in enumerate(channel):
        after = [one.turn for one in channel[index + 1 :][:_ANSWERS]]
        answers = sum(turn.author != said.turn.author for turn in after)
        if said.attack is None or answers <= said.answers_read:
            continue
        (scores,) = await engine.score([replace(said.attack, after=tuple(after))])
        if scores.play:
            await _was_play(database, guild_id, said.message_id)
        said.answers_read = max(said.answers_read, answers)
        if scores.play or len(after) == _ANSWERS:
            said.attack = None


async def _was_play(database: Database, guild_id: int, message_id: int) -> None:
    async with database.write(guild_id) as records:
        incident = await records.find(Incident, Incident.message_id == message_id)
        if not incident or incident.status is not Status.OPEN or incident.level is not Sensitivity.LOW:
            return
        incident.level, incident.grounds = Sensitivity.MEDIUM, None
        unasked = incident.hold is None and incident.reply_sender_id is None
        if unasked and incident.reply_state is not ReplyState.NONE:
            reply_states.withdraw(records, incident, Hold.BANTER)
            incident.hold = Hold.BANTER
        records.note(incident, None, "saw that its target takes it as play")
