"""Invented records that use every table and every encrypted column."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select

from bot.rules.settings import GuildSettings, Mode
from bot.rules.states import ActionKind
from bot.runtime.config import Config
from bot.store.database import Database
from bot.store.tables import Answer, Card, Cursor, Incident, Meta, Stored
from engine import Category, Sensitivity

GUILD_ID = 2**63 - 1000
"""Needs all 64 bits."""
TEXT = "You idiot \N{SLIGHTLY SMILING FACE} naïve"
SETTINGS = GuildSettings(log_channel_id=2**62 + 1, allowed_phrases=("git gud",)).replace_in(2**62, mode=Mode.SUGGEST)


async def add_incident(database: Database, guild_id: int = GUILD_ID) -> Incident:
    async with database.write(guild_id) as records:
        if records.saved_settings is None:
            await records.save_settings(SETTINGS)
        guild, card = await records.guild(), Card(guild_id=guild_id, summary=False)
        guild.last_number, guild.secret = guild.last_number + 1, TEXT
        records.session.add(card)
        await records.session.flush()
        ids = {"guild_id": guild_id, "message_id": guild_id + guild.last_number, "home_id": 2**62}
        incident = Incident(
            **ids,
            **dict.fromkeys(("text", "post", "words", "appeal_text", "reply_text", "author_name"), TEXT),
            versions=[{"text": TEXT, "kind": "ad_hominem"}],
            talk=[{"message_id": 1, "author_id": 2**60, "name": TEXT, "text": TEXT}],
            notes=[{"by": 2**60, "at": 0, "text": TEXT}],
            number=guild.last_number,
            card_id=card.id,
            channel_id=2**62,
            private_thread=False,
            forwarded=True,
            author_id=2**61,
            post_author=str(2**60),
            category=Category.AD_HOMINEM,
            level=Sensitivity.LOW,
            score=0.987654321,
            labels=["stupidity"],
            risks=[],
            reviewed_at=datetime(2026, 1, 2, 3, 4, 5, 678901, UTC),
        )
        records.session.add_all([incident, Answer(**ids, member_id=2**61, chat=False)])
        await records.session.merge(Cursor(guild_id=guild_id, channel_id=guild_id - 1, message_id=incident.message_id))
        await records.session.flush()
        records.note(incident, 2**60, "confirmed it")
        records.queue(ActionKind.NOTICE, incident, text=TEXT)
    return incident


async def fill(config: Config, incidents: int = 1) -> Incident:
    """Add incidents, and return the last."""
    database = await Database.open(config)
    try:
        return [await add_incident(database) for _ in range(incidents)][-1]
    finally:
        await database.close()


async def contents(config: Config) -> dict[str, list[dict[str, Any]]]:
    """Every server's rows, decrypted. What a restore sets is left out."""
    database, found = await Database.open(config), {}
    try:
        async with database.sessions() as session:
            for table in set(Stored.metadata.sorted_tables) - {Meta.__table__}:
                columns = (column for column in table.columns if column.name not in ("attempted_at", "watched_since"))
                rows = await session.execute(select(*columns).order_by(*table.primary_key))
                found[table.name] = [dict(row) for row in rows.mappings()]
        return found
    finally:
        await database.close()
