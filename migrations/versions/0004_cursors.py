"""Each channel has a cursor, from which missed messages are read."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "cursors",
        sa.Column("channel_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("guild_id", sa.BigInteger(), nullable=False),
        sa.Column("message_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["guild_id"], ["guilds.id"], name="fk_cursors_guild_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("channel_id", name="pk_cursors"),
    )
    op.create_index("ix_cursors_guild_id", "cursors", ["guild_id"])
    op.add_column("incidents", sa.Column("missed", sa.Boolean(), nullable=True))
    op.add_column("guilds", sa.Column("watched_since", sa.DateTime(), nullable=True))
    # An earlier version may have judged all before now, under other settings or other weights.
    guilds = sa.table("guilds", sa.column("watched_since", sa.DateTime()))
    op.execute(guilds.update().values(watched_since=datetime.now(UTC).replace(tzinfo=None)))
