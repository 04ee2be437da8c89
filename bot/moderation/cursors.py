"""How far each channel has been judged. A cursor never passes a message that has not been."""

from collections import defaultdict
from dataclasses import dataclass, field

from bot.store.database import Database
from bot.store.tables import Cursor


@dataclass
class Track:
    """One channel's messages past its stored cursor."""

    waiting: set[int] = field(default_factory=set)
    judged: set[int] = field(default_factory=set)
    gaps: int = 0
    """How often a message has been left for the catch-up since that last reached the end."""
    read_to: int = 0
    """How far the catch-up has come."""

    def cursor(self, *, whole: bool) -> int:
        """`whole` says that nothing was missed in its server."""
        furthest = max([self.read_to, *self.judged]) if whole and not self.gaps else self.read_to
        return min([furthest, *(id_ - 1 for id_ in self.waiting)])


class Cursors:
    def __init__(self) -> None:
        self.tracks: defaultdict[int, defaultdict[int, Track]] = defaultdict(lambda: defaultdict(Track))
        """By server, then by channel."""
        self.whole: set[int] = set()
        """The servers that have been caught up with since their connection began."""

    def is_behind(self, guild_id: int) -> bool:
        return guild_id not in self.whole or any(track.gaps for track in self.tracks.get(guild_id, {}).values())

    async def save(self, database: Database) -> None:
        moved = [
            (guild_id, channel_id, track, cursor)
            for guild_id, tracks in self.tracks.items()
            for channel_id, track in tracks.items()
            if (cursor := track.cursor(whole=guild_id in self.whole))
        ]
        if moved:
            async with database.write(0) as records:
                for guild_id, channel_id, _, cursor in moved:
                    if stored := await records.session.get(Cursor, channel_id):
                        stored.message_id = max(stored.message_id, cursor)
                    elif database.settings(guild_id):
                        records.session.add(Cursor(channel_id=channel_id, guild_id=guild_id, message_id=cursor))
        for guild_id, channel_id, track, cursor in moved:
            track.judged = {id_ for id_ in track.judged if id_ > cursor}
            if guild_id in self.whole and not (track.waiting or track.judged or track.gaps):
                self.tracks[guild_id].pop(channel_id, None)
