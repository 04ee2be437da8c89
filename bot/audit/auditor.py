"""Judges past messages, and keeps what a report needs of those that any sensitivity would flag."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from bot.rules import policy
from bot.rules.context import Context
from bot.rules.policy import Finding
from bot.rules.settings import ENFORCEABLE, ChannelSettings, GuildSettings
from bot.views.report import Item, certainty, named
from engine import Engine, Message, Scores, Sensitivity, Turn, find_phrases

MOST_SHOWN = 20_000
"""Findings whose text is kept. Later ones are only counted, so that memory stays level."""
_BEFORE, _AFTER, _LINE, _TEXT = 3, 2, 200, 1500
_TICK = 600
"""Messages are counted by so many seconds."""


@dataclass(frozen=True)
class Entry:
    """A past message. Of its `context`, only what the policy reads need be filled in."""

    message: Message
    context: Context
    channel: str
    at: datetime | None
    link: str
    key: Hashable
    history_keys: Sequence[Hashable]
    """Those of the entries in its message's history."""
    origin: str = ""
    """Where to find it, if there is no link."""
    names: Mapping[int, str] = field(default_factory=dict)
    """Of those whom it mentions."""


@dataclass(frozen=True, slots=True)
class Found:
    context: Context
    at: datetime | None
    findings: dict[Sensitivity, Finding]
    provoked: bool
    item: Item | None

    @property
    def order(self) -> float:
        return self.at.timestamp() if self.at else 0


@dataclass
class Auditor:
    engine: Engine
    settings: GuildSettings
    found: list[Found] = field(default_factory=list)
    ticks: Counter[int | None] = field(default_factory=Counter)
    unfit: set[str] = field(default_factory=set)
    """How the messages begin that must not be shown, not even beside another."""
    _piled: set[Hashable] = field(default_factory=set)

    @property
    def span(self) -> tuple[datetime, datetime] | None:
        if not (ticks := [tick for tick in self.ticks if tick is not None]):
            return None
        return datetime.fromtimestamp(min(ticks) * _TICK, UTC), datetime.fromtimestamp(max(ticks) * _TICK, UTC)

    async def read(self, entries: Sequence[Entry]) -> None:
        """`entries` are in the order in which they were posted."""
        self.ticks.update(int(entry.at.timestamp()) // _TICK if entry.at else None for entry in entries)
        messages = [replace(entry.message, after=_after(entries, index)) for index, entry in enumerate(entries)]
        for entry, message, scores in zip(entries, messages, await self.engine.score(messages), strict=True):
            watched, rules = find_phrases(message.text, self.settings.watched_phrases), self._rules(entry)
            found = {level: policy.assess(scores, replace(rules, sensitivity=level), watched) for level in Sensitivity}
            findings = {level: finding for level, finding in found.items() if finding}
            if any(one.gravest.traits.hides_text for one in findings.values()):
                self.unfit.add(named(message.text[:_LINE], {}))
            if findings and self._is_new(entry, scores):
                await self._keep(entry, message, findings)

    def items(self) -> list[Item]:
        return [
            replace(
                item,
                before=[line for line in item.before if line[1] not in self.unfit],
                after=[line for line in item.after if line[1] not in self.unfit],
                post=item.post * (item.post not in self.unfit),
            )
            for item in (one.item for one in sorted(self.found, key=lambda one: one.order))
            if item
        ]

    def forget_before(self, moment: datetime) -> datetime:
        """Gives the first whole tick from `moment` on, from which all that is left dates."""
        first = int(moment.timestamp()) // _TICK + 1
        start = datetime.fromtimestamp(first * _TICK, UTC)
        self.ticks = Counter({tick: count for tick, count in self.ticks.items() if tick and tick >= first})
        self.found = [one for one in self.found if one.at and one.at >= start]
        return start

    def _rules(self, entry: Entry) -> ChannelSettings:
        return self.settings.rules(entry.context.lineage)

    def _is_new(self, entry: Entry, scores: Scores) -> bool:
        """A pile-on is one finding."""
        pile = {entry.key, *(entry.history_keys[place] for place in scores.pile_on)} if scores.pile_on else set()
        new = self._piled.isdisjoint(pile)
        self._piled |= pile
        return new

    async def _keep(self, entry: Entry, message: Message, findings: dict[Sensitivity, Finding]) -> None:
        finding, provoked = next(iter(findings.values())), False
        if finding.level is Sensitivity.LOW and policy.may_be_provoked(entry.context, finding):
            (post,) = await self.engine.score([Message(message.post)])
            provoked = policy.is_provoked(post, self._rules(entry))
        item = await self._item(entry, message, finding) if len(self.found) < MOST_SHOWN else None
        context = replace(entry.context, text="", post="", history=(), author_name="", said_to_parley=None)
        self.found.append(Found(context, entry.at, findings, provoked, item))

    async def _item(self, entry: Entry, message: Message, finding: Finding) -> Item:
        item = Item(
            entry.at,
            entry.channel,
            entry.context.author_name,
            finding.gravest,
            certainty(finding.level, bool(finding.risks), finding.gravest in ENFORCEABLE and bool(finding.clear_risks)),
            finding.score,
            link=entry.link,
            note=" · ".join(filter(None, ["pile-on" * finding.pile_on, entry.origin])),
        )
        if finding.gravest.traits.hides_text:
            return replace(item, text="Hidden, given what it may be.")
        kind = policy.wants_explanation(finding)
        words = await self.engine.explain(Message(message.text), kind) if kind else finding.watched
        return replace(
            item,
            text=named(entry.context.text[:_TEXT], entry.names),
            words=words,
            before=_lines(message.history[0 if finding.pile_on else -_BEFORE :]),
            after=_lines(message.after[:_AFTER]),
            post=named(message.post[:_LINE], {}),
        )


def _after(entries: Sequence[Entry], index: int) -> tuple[Turn, ...]:
    """The next messages of its conversation, as their own histories show."""
    key = entries[index].key
    following = [one for one in entries[index + 1 : index + 7] if key in one.history_keys]
    return tuple(
        Turn(one.message.author, one.message.text[:500], one.context.author_name, one.message.post_author)
        for one in following
    )


def _lines(turns: Sequence[Turn]) -> list[tuple[str, str]]:
    return [((one.name or one.author)[:40], named(one.text[:_LINE], {})) for one in turns if one.text.strip()]
