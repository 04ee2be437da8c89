"""A Discord on loopback, and what its members and admins can do there."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from discord import Permissions

from tests.support.rig.gateway import Gateway
from tests.support.rig.rest import PREFIX, Call, Fault, Rest
from tests.support.rig.waiting import until
from tests.support.rig.world import ADMIN_ID, Json, Server, World, shown


@asynccontextmanager
async def listening(app: web.Application) -> AsyncIterator[str]:
    """Serve on a free loopback port, and give the address."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


class Discord(World):
    def __init__(self) -> None:
        super().__init__()
        self.gateway = Gateway(self)
        self.rest = Rest(self, self.gateway)

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_get("/", self.gateway.serve)
        app.add_subapp(PREFIX, self.rest.application())
        return app

    async def join(self) -> Server:
        """A new server, which has invited Parley and run `/setup`."""
        server = self.add_server()
        await self.gateway.dispatch(server, "GUILD_CREATE", self.guild(server))
        await self.set_up(server)
        return server

    async def set_up(self, server: Server) -> None:
        channel = {**self.channel(server, server.log), "permissions": str(Permissions.all().value)}
        option = {"name": "log_channel", "type": 7, "value": str(server.log)}
        told = await self.command(server, "setup", options=[option], resolved={"channels": {channel["id"]: channel}})
        assert f"<#{server.log}>" in told, told

    async def command(self, server: Server, name: str, **data: Any) -> str:
        """Run a slash command as the owner, and return Parley's answer."""
        token = f"interaction-secret-{self.new_id()}"
        interaction = {
            "id": str(self.new_id()),
            "application_id": str(self.application_id),
            "type": 2,
            "token": token,
            "version": 1,
            "attachment_size_limit": 10 * 2**20,
            "guild_id": str(server.id),
            "channel": self.channel(server, next(iter(server.channels))),
            "member": {**self.member(ADMIN_ID), "permissions": str(Permissions.all().value)},
            "data": {"id": str(self.new_id()), "name": name, "type": 1, **data},
        }
        await self.gateway.dispatch(server, "INTERACTION_CREATE", interaction)
        return shown(await until(lambda: self.rest.answers.get(token)))

    async def say(self, server: Server, text: str, answering: Json | None = None) -> Json:
        """Post in #general, each time as another member."""
        author_id = self.new_id()
        fields: Json = {"content": text, "member": self.member(author_id)}
        if answering:
            fields["message_reference"] = {"message_id": answering["id"], "channel_id": answering["channel_id"]}
            fields["referenced_message"] = answering
        message = self.message(server, server.general, author_id, **fields)
        self.messages[server.general][int(message["id"])] = message
        await self.gateway.dispatch(server, "MESSAGE_CREATE", message)
        return message

    async def delete(self, server: Server, message: Json, *, announced: bool = True) -> None:
        del self.messages[int(message["channel_id"])][int(message["id"])]
        if announced:
            ids = {name: message[name] for name in ("id", "channel_id", "guild_id")}
            await self.gateway.dispatch(server, "MESSAGE_DELETE", ids)

    async def deny(self, server: Server, channel_id: int, *flags: str, announced: bool = True) -> None:
        """Set what Parley may not do in a channel. Without flags, it may do everything again."""
        server.channels[channel_id] = Permissions(**dict.fromkeys(flags, True))
        if announced:
            await self.gateway.dispatch(server, "CHANNEL_UPDATE", self.channel(server, channel_id))

    async def add_channel(self, server: Server, channel_id: int) -> None:
        server.channels[channel_id] = Permissions.none()
        await self.gateway.dispatch(server, "CHANNEL_CREATE", self.channel(server, channel_id))

    async def delete_channel(self, server: Server, channel_id: int) -> None:
        channel = self.channel(server, channel_id)
        del server.channels[channel_id]
        self.messages.pop(channel_id, None)
        await self.gateway.dispatch(server, "CHANNEL_DELETE", channel)

    def fail(self, method: str, channel_id: int, status: int = 503, **details: Any) -> Fault:
        """Spoil the next POST of a message to a channel, or the next GET of its history."""
        self.rest.faults.append(Fault(method, f"/channels/{channel_id}/messages", status, **details))
        return self.rest.faults[-1]

    def posts(self, channel_id: int) -> list[Call]:
        """Every attempt to post in a channel."""
        wanted = ("POST", f"/channels/{channel_id}/messages")
        return [call for call in self.rest.calls if (call.method, call.path) == wanted]
