"""Queries behind the lists, statistics and exports."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Any, Self

from sqlalchemy import Text, case, func, or_, select

from bot.rules.states import CARE, EMERGENCIES, SAFETY, Appeal, Hold, Status
from bot.store.records import Condition, Records
from bot.store.tables import Incident
from engine import CATEGORIES, Category, Sensitivity

AWAITS_REVIEW = or_(Incident.status == Status.OPEN, Incident.appeal == Appeal.OPEN)
_RISKS = Incident.risks.cast(Text)  # As JSON text, which SQLite and PostgreSQL search alike.
_HAS = {risk: _RISKS.contains(f'"{risk}"') for risk in SAFETY}
URGENT = or_(_RISKS != "[]", Incident.appeal == Appeal.OPEN)
EMERGENCY = or_(*(_HAS[risk] for risk in EMERGENCIES))
LIFE_AT_RISK = or_(Incident.category.in_(CARE), _HAS[Category.SELF_HARM] & ~_HAS[Category.THREAT])
KIND = case(
    (Incident.category.in_(SAFETY), Incident.category),
    *((has, risk.value) for risk, has in _HAS.items()),
    else_=Incident.category,
)
"""`Incident.kind`, in SQL."""
_REPORTED = or_(Incident.category == Category.REPORT, Incident.hold.is_not_distinct_from(Hold.REPORTED))
DISCLOSED = or_(~_REPORTED, Incident.status == Status.CONFIRMED, Incident.appeal.is_not(None))
"""What its author may know of. Until a moderator agrees with a report, showing it could give the reporter away."""


@dataclass(frozen=True)
class Filter:
    member_id: int | None = None
    channel_id: int | None = None
    category: Category | None = None
    status: Status | None = None
    since: date | None = None
    until: date | None = None
    """Days are UTC, and both ends are included."""

    def pack(self) -> list[str]:
        """Short strings that fit in a button's id."""
        days = (day and day.toordinal() for day in (self.since, self.until))
        return [str(part or "") for part in (self.member_id, self.channel_id, self.category, self.status, *days)]

    @classmethod
    def unpack(cls, parts: Sequence[str]) -> Self:
        def day(part: str) -> date:
            return date.fromordinal(int(part))

        readers: tuple[Callable[[str], Any], ...] = (int, int, CATEGORIES.get, Status, day, day)
        values: list[Any] = [read(part) if part else None for read, part in zip(readers, parts, strict=True)]
        return cls(*values)

    def conditions(self) -> list[Condition]:
        conditions: list[Condition] = []
        if self.member_id:
            conditions.append(Incident.author_id == self.member_id)
        if self.channel_id:
            conditions.append(or_(Incident.channel_id == self.channel_id, Incident.home_id == self.channel_id))
        if self.category:
            # A threat that is also an insult is filed as a personal attack.
            conditions.append(or_(Incident.category == self.category, _RISKS.contains(f'"{self.category}"')))
        if self.status:
            conditions.append(Incident.status == self.status)
        if self.since:
            conditions.append(Incident.created_at >= datetime.combine(self.since, time.min, UTC))
        if self.until:
            conditions.append(Incident.created_at <= datetime.combine(self.until, time.max, UTC))
        return conditions


@dataclass
class Stats:
    by_day: Counter[tuple[date, Category]] = field(default_factory=Counter)
    by_status: Counter[tuple[Category, Status]] = field(default_factory=Counter)
    by_channel: Counter[int] = field(default_factory=Counter)
    appeals: Counter[Appeal] = field(default_factory=Counter)
    replies: int = 0
    by_level: defaultdict[Sensitivity, Counter[Status]] = field(default_factory=lambda: defaultdict(Counter))
    """Of attacks and hate."""
    attacks_by_channel: defaultdict[int, Counter[Status]] = field(default_factory=lambda: defaultdict(Counter))


async def newest(records: Records, *where: Condition, limit: int, offset: int = 0) -> Sequence[Incident]:
    query = records.select(Incident, *where).order_by(Incident.number.desc())
    return await records.all(query.limit(limit).offset(offset))


async def stream(records: Records, *where: Condition, after: int = 0) -> AsyncIterator[Incident]:
    """The matching incidents by number, read a few at a time, so that a caller can stop early and stalls nobody."""
    query = records.select(Incident, *where).order_by(Incident.number).limit(50)
    while batch := await records.all(query.where(Incident.number > after)):
        for incident in batch:
            yield incident
        after = batch[-1].number


async def stats(records: Records, *where: Condition) -> Stats:
    columns = (Incident.status, Incident.home_id, Incident.appeal, Incident.level, Incident.reply_message_id)
    each = select(func.date(Incident.created_at).label("day"), KIND.label("kind"), *columns)
    *groups, reply = each.where(Incident.guild_id == records.guild_id, *where).subquery().columns
    rows = await records.session.execute(select(*groups, func.count(), func.count(reply)).group_by(*groups))
    result = Stats()
    for when, category, status, home_id, appeal, level, count, replies in map(tuple, rows):
        result.by_day[date.fromisoformat(str(when)), category] += count  # SQLite gives text, PostgreSQL a date.
        result.by_status[category, status] += count
        result.by_channel[home_id] += count
        result.replies += replies
        if level and category not in SAFETY:
            result.by_level[level][status] += count
        if category == Category.AD_HOMINEM:
            result.attacks_by_channel[home_id][status] += count
        if appeal:
            result.appeals[appeal] += count
    return result
