"""Reads the times in a file, however its maker's locale writes them."""

import re
from datetime import UTC, datetime, timedelta

_SIDE_BY_SIDE = re.compile(r"\s*(\d{1,2})([./-])(\d{1,2})\2")
_DEFAULTS = (datetime(2001, 1, 1), datetime(2002, 2, 2))
_EPOCH, _SPREADSHEET_EPOCH = datetime(1970, 1, 1), datetime(1899, 12, 30)


def day_comes_first(text: str) -> bool | None:
    """None unless this date shows it."""
    if not (match := _SIDE_BY_SIDE.match(text)):
        return None
    return True if int(match[1]) > 12 or match[2] == "." else False if int(match[3]) > 12 else None


def read_time(text: str, day_first: bool | None) -> datetime | None:
    """In UTC. None also for a date such as 03/04/2026, in a file that nowhere shows which is the day."""
    try:
        found = _parsed(text.strip()[:100], day_first) if text else None
    except (ValueError, OverflowError):
        return None
    if found is None or not 2000 <= found.year <= 2200:
        return None
    return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)


def _parsed(text: str, day_first: bool | None) -> datetime | None:
    from dateutil import parser  # The engine must import where there is only torch.

    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(days=float(text.replace(",", ".")))
    if re.fullmatch(r"\d{10}(\d{3}|\.\d+)?", text):
        return _EPOCH + timedelta(seconds=int(text[:10]))
    if re.match(r"\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?$", text):
        return datetime.fromisoformat(text)
    orders = (
        (False, False) if not _SIDE_BY_SIDE.match(text) else (False, True) if day_first is None else (day_first,) * 2
    )
    # A part that the text lacks would come from the default, and so differ between the two readings.
    one, other = (
        parser.parse(text, default=default, dayfirst=order, ignoretz=True)
        for default, order in zip(_DEFAULTS, orders, strict=True)
    )
    return one if one == other else None
