"""What went wrong lately in each server, for `/status`."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from discord.utils import utcnow

MEMORY = timedelta(days=1)


@dataclass(frozen=True)
class Fault:
    text: str
    count: int
    last_at: datetime


class Faults:
    """Counts faults by their text, which must hold nothing that a member wrote."""

    def __init__(self) -> None:
        self._by_guild: defaultdict[int, dict[str, Fault]] = defaultdict(dict)

    def note(self, guild_id: int, text: str) -> None:
        faults = {fault.text: fault for fault in self.recent(guild_id)}
        faults[text] = Fault(text, faults[text].count + 1 if text in faults else 1, utcnow())
        self._by_guild[guild_id] = faults

    def recent(self, guild_id: int) -> list[Fault]:
        """The last day's faults, the newest first."""
        faults = [fault for fault in self._by_guild[guild_id].values() if utcnow() - fault.last_at < MEMORY]
        return sorted(faults, key=lambda fault: fault.last_at, reverse=True)
