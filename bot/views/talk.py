"""The conversation on a card, and a member's record."""

from collections.abc import Sequence

from discord.utils import format_dt

from bot.rules.context import Line
from bot.store.cases import Lately
from bot.store.tables import Incident
from bot.views.excerpts import excerpt, whole
from bot.views.text import counted, plain

_LINE, _FIELD = 130, 900


def spoken(line: Line, limit: int | None = _LINE) -> str:
    text = excerpt(line["text"], limit) if limit else whole(line["text"])
    return f"> **{plain(line['name'], 40)}:** {text}"


def around(incident: Incident) -> tuple[list[Line], list[Line]]:
    """What was said before its message, bar the post that the card shows anyway, and the rest of a pile-on."""
    lines = [line for line in incident.talk or () if not (incident.post or "").startswith(line["text"])]
    before = [line for line in lines if line["message_id"] < incident.message_id]
    return before, lines[len(before) :]


def field(lines: Sequence[Line], *, newest: bool) -> str:
    """As many lines as fit, of the `newest` or else of the oldest."""
    shown: list[str] = []
    for line in reversed(lines) if newest else lines:
        if sum(len(one) + 1 for one in (*shown, spoken(line))) > _FIELD:
            shown.append(f"*{len(lines) - len(shown)} more under Show text.*")
            break
        shown.append(spoken(line))
    return "\n".join(reversed(shown) if newest else shown)


def describe_lately(lately: Lately) -> str:
    return f"{counted(lately.confirmed, 'other confirmed incident')}, {counted(lately.warnings, 'warning')}"


def notes(incident: Incident, most: int, limit: int) -> list[str]:
    return [
        f"<@{note['by']}> <t:{note['at']}:R>: {plain(note['text'], limit)}" for note in (incident.notes or [])[-most:]
    ]


def sanctions(incident: Incident) -> str:
    parts = [
        incident.warned_at and f"warned {format_dt(incident.warned_at, 'R')}",
        incident.timeout_until and f"timed out until {format_dt(incident.timeout_until, 'f')}",
    ]
    return " · ".join(part for part in parts if isinstance(part, str))
