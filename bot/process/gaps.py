"""Tells moderators about the times when Parley was not listening."""

from datetime import datetime, timedelta

from discord.utils import format_dt, utcnow

from bot.moderation.catch_up import BOUND
from bot.process.client import Parley
from bot.rules.states import ActionKind
from bot.store.records import Records
from bot.store.tables import Meta

SHORTEST_GAP = timedelta(minutes=1)
"""An ordinary restart is not worth a notice."""
NOTICE_SPACING = timedelta(seconds=0.1)
"""Thousands of notices at once would hold up every card."""


async def note_presence(bot: Parley) -> None:
    """Record that each connected shard is listening, and report the gap before its session if there was one.

    Discord replays what a resumed session missed, so only a new session can follow a gap.
    """
    # The notices and the new time commit together, so that a crash neither loses nor repeats one.
    async with bot.database.write(0) as records:
        due_at = utcnow()
        for shard_id in sorted(bot.online):
            name, began = f"last_seen:{shard_id}/{bot.config.shard_count or 1}", bot.session_starts[shard_id]
            seen = await records.session.get(Meta, name)
            if seen and began - (since := datetime.fromisoformat(seen.value)) >= SHORTEST_GAP:
                text = (
                    f"Parley was offline from {format_dt(since, 'f')} to {format_dt(began, 'f')}. "
                    "It is reading what was posted meanwhile. Edits and deletions in that time went unseen."
                )
                if began - since > BOUND:
                    text += f" It reads back one day at most, so what was posted before {format_dt(began - BOUND, 'f')}"
                    text += " is not checked. `/audit` can report on that."
                for guild in bot.guilds:
                    if guild.shard_id == shard_id and (settings := bot.database.settings(guild.id)):
                        due_at += NOTICE_SPACING
                        Records(records.session, guild.id, settings).queue(ActionKind.NOTICE, text=text, due_at=due_at)
            await records.session.merge(Meta(name=name, value=utcnow().isoformat()))
