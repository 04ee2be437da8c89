"""The schema's history. It runs at start, so there is no alembic.ini. Never change a released revision."""
