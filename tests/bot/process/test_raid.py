"""More messages than the engine can take."""

import asyncio
import re
from collections import Counter

from sqlalchemy import select

from bot.moderation.intake import AT_ONCE, SERVER_LIMIT
from bot.store.tables import Incident
from tests.support.rig.deployment import Deployment
from tests.support.rig.loopback import Discord
from tests.support.rig.process import Process
from tests.support.rig.world import Server, shown

RAID = 2_600


async def test_a_raid_is_bounded_counted_and_caught_up_with_while_other_servers_are_served(
    site: Deployment, discord: Discord, bot: Process, server: Server
) -> None:
    other, caught_up = await discord.join(), asyncio.Event()
    site.engine.gates["score"] = caught_up.wait
    for number in range(RAID):
        await discord.say(server, "raid" if number % 20 else "raid, you idiot")
    await bot.reaches(RAID - SERVER_LIMIT, "parley_messages_total", outcome="shed")
    await bot.until(lambda: len(site.engine.scored) >= AT_ONCE)
    assert await bot.metric("parley_messages_waiting") == SERVER_LIMIT

    del site.engine.gates["score"]  # Those that are already with the engine stay there.
    await discord.say(other, "You idiot.")
    await bot.until(lambda: discord.cards(other) and discord.replies(other))
    assert len(site.engine.scored) == AT_ONCE + 1
    status = await discord.command(server, "status")
    assert "Too many messages" in status and f"{RAID - SERVER_LIMIT:,} times" in status

    caught_up.set()
    await bot.reaches(RAID - SERVER_LIMIT, "parley_messages_total", outcome="caught_up")
    await site.settle(bot, judged=SERVER_LIMIT + 1)
    assert await bot.stop() == 0
    assert discord.notices(server) == discord.notices(other) == []

    incidents = await site.query(select(Incident.message_id).where(Incident.guild_id == server.id))
    linked = Counter(re.findall(r"/(\d+)\)", "\n".join(map(shown, discord.cards(server)))))
    assert linked == {str(message_id): 1 for (message_id,) in incidents}
    assert len(incidents) == RAID // 20 > 5 * len(discord.cards(server))
    assert len(discord.replies(server)) < 5
