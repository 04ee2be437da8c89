"""Findings as one HTML page that loads nothing from outside. Members' text reaches it only as escaped data."""

import hashlib
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bot.views.text import CERTAINTY, TITLES, counted
from engine import Category, Sensitivity

_PAGE = Path(__file__).with_name("report_page")
_CERTAINTIES = ("clear", "likely", "possible", "")
_MOST_BARS, _MOST_COLUMNS = 8, 92
_LINK = re.compile(r"https://discord\.com/channels/\d+/\d+/\d+", re.ASCII)
Line = tuple[str, str]
"""A name, and what they said."""


@dataclass(frozen=True, slots=True)
class Item:
    at: datetime | None
    channel: str
    author: str
    kind: Category
    certainty: str
    score: float
    text: str = ""
    words: Sequence[str] = ()
    before: Sequence[Line] = ()
    after: Sequence[Line] = ()
    post: str = ""
    link: str = ""
    note: str = ""
    number: int = 0
    verdict: str = ""
    reply: str = ""


class Rate(NamedTuple):
    sensitivity: Sensitivity
    cards: int
    replies: int
    days: float | None


@dataclass(frozen=True)
class Report:
    title: str
    lines: Sequence[str]
    items: Sequence[Item]
    rates: Sequence[Rate] = ()


def certainty(level: Sensitivity | None, has_risks: bool, clear_risk: bool) -> str:
    if clear_risk or level is Sensitivity.LOW:
        return "clear"
    return "possible" if has_risks else CERTAINTY[level].lower() if level else ""


def named(text: str, names: Mapping[int, str]) -> str:
    """With mentions as a reader of the page can follow them."""
    return re.sub(r"<@!?(\d{1,20})>", lambda mention: f"@{names.get(int(mention[1]), 'member')}", text)


def describe_rates(rates: Sequence[Rate]) -> list[str]:
    return [
        f"- **{one.sensitivity}**: {one.cards / (one.days or 1):,.1f} cards and {one.replies / (one.days or 1):,.1f} "
        "public replies a day"
        for one in rates
    ]


def render(report: Report, listed: Sequence[Item] | None = None) -> bytes:
    """The charts are of all its items, even if only some are `listed`."""
    pages = Environment(loader=FileSystemLoader(_PAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    style, script = ((_PAGE / name).read_text(encoding="utf-8") for name in ("style.css", "script.js"))
    style += "".join(f".{one}{{--kind:{one.traits.colour}}}" for one in Category if one.traits.colour != "#000000")
    items = report.items
    kinds = Counter(item.kind for item in items)
    page = pages.get_template("page.html").render(
        report=report,
        style=style,
        script=script,
        hashes=[b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)],
        days=_by_day(items),
        channels=_bars(Counter(f"#{item.channel}" for item in items)),
        kinds=[(kind.value, TITLES[kind], count, count / max(kinds.values())) for kind, count in kinds.most_common()],
        data=[*map(_data, items if listed is None else listed)],
    )
    return page.encode(errors="replace")


def render_within(report: Report, limit: int) -> bytes:
    """If all would be too much, the gravest and surest findings are listed, and the page says so."""
    page = render(report)
    ranked = sorted(report.items, key=lambda one: (not one.kind.traits.safety, _CERTAINTIES.index(one.certainty)))
    while len(page) > limit and ranked:
        ranked = ranked[: int(len(ranked) * 0.95 * limit / len(page))]
        note = f"To fit Discord's limit, only the {counted(len(ranked), 'gravest finding')} are listed."
        page = render(replace(report, lines=[*report.lines, note]), ranked)
    return page


def _data(item: Item) -> dict[str, Any]:
    """Without what is empty, to keep the page small."""
    data = {name: getattr(item, name) for name in Item.__slots__} | {  # type: ignore[attr-defined]
        "at": item.at and item.at.strftime("%Y-%m-%d %H:%M"),
        "title": TITLES[item.kind],
        "gravity": item.kind.traits.gravity,
        "score": round(item.score, 2),
        "link": item.link if _LINK.fullmatch(item.link) else "",
    }
    return {name: value for name, value in data.items() if value}


def _bars(counts: Counter[str]) -> list[tuple[str, str, int, float]]:
    return [("", name, count, count / max(counts.values())) for name, count in counts.most_common(_MOST_BARS)]


def _by_day(items: Sequence[Item]) -> dict[str, Any] | None:
    """Stacked columns, each of as many days as it takes to have few enough."""
    if not (dated := [(item.at.date(), item.kind) for item in items if item.at]):
        return None
    first, last = min(dated)[0], max(dated)[0]
    step = (last - first).days // _MOST_COLUMNS + 1
    columns: list[tuple[date, Counter[Category]]] = [
        (first + timedelta(days=days), Counter()) for days in range(0, (last - first).days + 1, step)
    ]
    for day, kind in dated:
        columns[(day - first).days // step][1][kind] += 1
    most = max(counts.total() for _, counts in columns)
    return {"first": first, "last": last, "step": step, "most": most, "columns": columns, "order": list(Category)}
