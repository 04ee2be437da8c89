"""An incident keeps its conversation, notes, a warning, and what Parley may do or has done about it by itself."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_COLUMNS: dict[str, sa.types.TypeEngine] = {
    "source": sa.String(20),
    "talk": sa.LargeBinary(),
    "notes": sa.LargeBinary(),
    "grounds": sa.JSON(),
    "enforced_at": sa.DateTime(),
    "warned_at": sa.DateTime(),
    "warning_id": sa.BigInteger(),
    "fingerprint": sa.String(32),
    "wants_outcome": sa.Boolean(),
}
# Any other reason for silence may have hidden one of those that rule a sanction out.
_OWN_WORDS = (
    "level = 'low' AND CAST(risks AS TEXT) = '[]' AND (hold IS NULL OR hold IN ('suggest', 'paused', 'capped'))"
)


def upgrade() -> None:
    for name, kind in _COLUMNS.items():
        op.add_column("incidents", sa.Column(name, kind, nullable=True))
    op.create_index("ix_incidents_fingerprint", "incidents", ["fingerprint"])
    op.add_column("guilds", sa.Column("secret", sa.LargeBinary(), nullable=True))
    for category in ("ad_hominem", "hate"):
        op.execute(
            f"""UPDATE incidents SET grounds = '["{category}"]' WHERE category = '{category}' AND {_OWN_WORDS}"""
        )
