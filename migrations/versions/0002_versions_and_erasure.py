"""An incident keeps every flagged version of its message, and an erasure can wait for its review."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("incidents", sa.Column("versions", sa.LargeBinary(), nullable=True))
    op.add_column("incidents", sa.Column("erase_at", sa.DateTime(), nullable=True))
