from tests.support.rig.fixtures import bot, discord, server, site

__all__ = ["bot", "discord", "server", "site"]
