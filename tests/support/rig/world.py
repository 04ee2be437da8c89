"""The loopback Discord's state: its clock, servers and messages, in the shapes that the API gives them."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from discord import Permissions
from discord.utils import time_snowflake

Json = dict[str, Any]

TOKEN = "loopback.token.for-tests"
ADMIN_ID = 900_000_000_000_000_001
PARLEY_PERMISSIONS = Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    embed_links=True,
    attach_files=True,
    read_message_history=True,
    manage_messages=True,
    moderate_members=True,
)


@dataclass
class Server:
    """A guild with #general and a private #log."""

    id: int
    general: int
    log: int
    channels: dict[int, Permissions] = field(default_factory=dict)
    """Each channel that exists, and what Parley is denied there."""

    def shard(self, shard_count: int) -> int:
        return (self.id >> 22) % shard_count


class World:
    def __init__(self) -> None:
        self.application_id = 800_000_000_000_000_001
        """The bot's user has the same id."""
        self.public = False
        self.skipped = timedelta()
        """How far the clock is ahead. A process takes this over when it starts."""
        self.servers: dict[int, Server] = {}
        self.messages: defaultdict[int, dict[int, Json]] = defaultdict(dict)
        """By channel, then by id."""
        self._serial, self._server_serial = count(), count(240_000_000_000)

    def now(self) -> datetime:
        return datetime.now(UTC) + self.skipped

    def new_id(self) -> int:
        return time_snowflake(self.now()) + next(self._serial) % 2**22

    def add_server(self) -> Server:
        """Servers take turns among the shards."""
        server = Server(next(self._server_serial) << 22, self.new_id(), self.new_id())
        server.channels = {server.general: Permissions.none(), server.log: Permissions.none()}
        self.servers[server.id] = server
        return server

    def server_of(self, channel_id: int) -> Server | None:
        return next((server for server in self.servers.values() if channel_id in server.channels), None)

    def user(self, user_id: int) -> Json:
        bot = user_id == self.application_id
        name = "Parley" if bot else f"member-name-{user_id % 1000}"
        return {"id": str(user_id), "username": name, "discriminator": "0", "avatar": None, "bot": bot}

    def member(self, user_id: int, *roles: int) -> Json:
        joined = "2026-01-01T00:00:00+00:00"
        return {"user": self.user(user_id), "roles": list(map(str, roles)), "joined_at": joined, "flags": 0}

    def channel(self, server: Server, channel_id: int) -> Json:
        view = Permissions(view_channel=True).value * (channel_id == server.log)
        denied = server.channels[channel_id].value
        return {
            "id": str(channel_id),
            "guild_id": str(server.id),
            "type": 0,
            "name": "log" if channel_id == server.log else "general",
            "position": 0,
            "permission_overwrites": [
                {"id": str(server.id), "type": 0, "allow": "0", "deny": str(view)},
                {"id": str(self.application_id), "type": 1, "allow": str(view & ~denied), "deny": str(denied)},
            ],
        }

    def guild(self, server: Server) -> Json:
        everyone = Permissions(view_channel=True, send_messages=True, read_message_history=True)
        parley = {"name": "Parley", "position": 1, "managed": True, "tags": {"bot_id": str(self.application_id)}}
        return {
            "id": str(server.id),
            "name": "Loopback",
            "unavailable": False,
            "owner_id": str(ADMIN_ID),
            "roles": [
                {"id": str(server.id), "name": "@everyone", "permissions": str(everyone.value)},
                {"id": str(server.id + 1), "permissions": str(PARLEY_PERMISSIONS.value), **parley},
            ],
            "channels": [self.channel(server, channel_id) for channel_id in server.channels],
            "members": [self.member(self.application_id, server.id + 1)],
        }

    def message(self, server: Server, channel_id: int, author_id: int, **fields: Any) -> Json:
        """A new message, which is not yet in any channel."""
        return {
            "id": str(self.new_id()),
            "guild_id": str(server.id),
            "channel_id": str(channel_id),
            "author": self.user(author_id),
            "timestamp": self.now().isoformat(),
            "edited_timestamp": None,
            "type": 19 if fields.get("message_reference") else 0,
            "content": "",
            **dict.fromkeys(("tts", "pinned", "mention_everyone"), False),
            **{name: [] for name in ("mentions", "mention_roles", "attachments", "embeds", "components")},
            **{name: value for name, value in fields.items() if value is not None},
        }

    def cards(self, server: Server, about: Json | None = None) -> list[Json]:
        """The cards in a server's log, or those that link to one message."""
        cards = [message for message in self.messages[server.log].values() if message["embeds"]]
        return [card for card in cards if about is None or f"/{about['id']})" in shown(card)]

    def notices(self, server: Server) -> list[str]:
        return [message["content"] for message in self.messages[server.log].values() if not message["embeds"]]

    def replies(self, server: Server, to: Json | None = None) -> list[Json]:
        """What Parley has said in #general, or its replies to one message."""
        own = [message for message in self.messages[server.general].values() if message["author"]["bot"]]
        return [reply for reply in own if to is None or str(reply["message_reference"]["message_id"]) == to["id"]]


def shown(message: Json) -> str:
    """All the text that a message puts on screen."""
    parts = [message.get("content")]
    for embed in message.get("embeds") or ():
        parts += [embed.get("title"), embed.get("description")]
        parts += [f"{field['name']}: {field['value']}" for field in embed.get("fields", ())]
    return "\n".join(filter(None, parts))
