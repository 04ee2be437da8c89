"""The Discord client: holds the parts together, and hands each event to the part that wants it."""

import logging
from datetime import datetime, timedelta
from typing import Any

import discord
from discord.utils import utcnow

from bot.commands import build_tree
from bot.commands.common import Host
from bot.moderation.catch_up import CatchUp
from bot.moderation.intake import Intake
from bot.moderation.memory import Memory
from bot.moderation.pipeline import Pipeline
from bot.outbox.delivery import Delivery
from bot.outbox.kinds import handlers
from bot.process.pacing import paced
from bot.runtime.config import Config
from bot.runtime.faults import Faults
from bot.store.database import Database
from bot.views.controls import Button, Menu
from engine import Engine

log = logging.getLogger(__name__)

discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # Parley joins no calls.


class Parley(Host):
    def __init__(self, config: Config, database: Database, engine: Engine, **options: Any) -> None:
        super().__init__(
            intents=discord.Intents(guilds=True, guild_messages=True, message_content=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_ratelimit_timeout=30,
            http_trace=paced(config),
            **options,
        )
        self.config, self.database, self.engine, self.faults = config, database, engine, Faults()
        self.memory = Memory()
        wait = timedelta(seconds=config.banter_seconds)
        pipeline = Pipeline(database, engine, self.memory, wait)
        self.intake = Intake(pipeline, database, self.faults)
        self.catch_up = CatchUp(pipeline, self.intake, self.faults)
        self.delivery = Delivery(self, database, self.faults, handlers(self, engine, wait))
        self.tree = build_tree(self)
        self.online: set[int] = set()
        """The shards that are connected now."""
        self.session_starts: dict[int, datetime] = {}
        database.on_queued = self.delivery.queued

    @property
    def connected(self) -> bool:
        return self.is_ready() and self.online.issuperset(self.config.shards)

    def owns(self, guild_id: int) -> bool:
        """Whether this process runs the server's shard."""
        return self._shard_of(guild_id) in self.config.shards

    def _shard_of(self, guild_id: int) -> int:
        return (guild_id >> 22) % (self.config.shard_count or 1)

    async def setup_hook(self) -> None:
        self.add_dynamic_items(Button, Menu)
        maker = await self.database.remember("application_id", str(self.application_id))
        if maker != str(self.application_id):
            log.warning("This database was made by another application (%s). Is DISCORD_TOKEN the right one?", maker)
        if 0 in self.config.shards:
            await self.tree.sync()

    async def close(self) -> None:
        await self.catch_up.close()
        await self.intake.close()
        await self.delivery.close()
        await super().close()

    async def on_ready(self) -> None:
        log.info("Ready as %s in %d server(s)", self.user, len(self.guilds))
        await self.delivery.resume()
        await self.read_on()

    async def read_on(self) -> None:
        """Store how far each channel has been judged, and catch up wherever messages were missed."""
        self.catch_up.start(guild for guild in self.guilds if guild.shard_id in self.online and self.is_ready())
        await self.intake.cursors.save(self.database)

    async def on_guild_available(self, guild: discord.Guild) -> None:
        self.catch_up.lost([guild.id])

    on_guild_join = on_guild_unavailable = on_guild_available

    async def on_shard_connect(self, shard_id: int) -> None:
        self.session_starts[shard_id] = utcnow()
        self.catch_up.lost(id_ for id_ in self.database.guild_ids if self._shard_of(id_) == shard_id)
        self.online.add(shard_id)

    async def on_shard_resumed(self, shard_id: int) -> None:
        self.online.add(shard_id)

    async def on_shard_disconnect(self, shard_id: int) -> None:
        self.online.discard(shard_id)

    async def on_message(self, message: discord.Message) -> None:
        await self.intake.posted(message)

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        await self.intake.edited(event.message, event.cached_message)

    async def on_thread_update(self, before: discord.Thread, after: discord.Thread) -> None:
        await self.intake.named(before, after)

    async def on_thread_create(self, thread: discord.Thread) -> None:
        if not isinstance(thread.parent, discord.ForumChannel):  # A post's first message brings its title along.
            await self.intake.named(None, thread)

    async def on_thread_join(self, thread: discord.Thread) -> None:
        """This is all that Discord sends of a thread that is renamed as it leaves the archive."""
        await self.intake.named(None, thread)

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self.intake.deleted(event.guild_id, {event.message_id})

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self.intake.deleted(event.guild_id, event.message_ids)


class UnshardedParley(Parley):
    """Parley over one gateway connection, which counts as shard 0."""

    async def on_connect(self) -> None:
        await self.on_shard_connect(0)

    async def on_resumed(self) -> None:
        await self.on_shard_resumed(0)

    async def on_disconnect(self) -> None:
        await self.on_shard_disconnect(0)


class ShardedParley(Parley, discord.AutoShardedClient):
    """Parley over several gateway connections."""


def create_client(config: Config, database: Database, engine: Engine) -> Parley:
    if config.shard_count is None:
        return UnshardedParley(config, database, engine)
    return ShardedParley(config, database, engine, shard_count=config.shard_count, shard_ids=list(config.shards))
