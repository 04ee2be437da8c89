"""Discord's gateway: sessions, shards, and the replay that follows a resume."""

import json
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests.support.rig.world import TOKEN, Json, Server, World

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, INVALID_SESSION, HELLO, ACK = 0, 1, 2, 6, 9, 10, 11


@dataclass
class Session:
    id: str
    shard: tuple[int, int]
    socket: web.WebSocketResponse
    events: list[str] = field(default_factory=list)

    async def dispatch(self, name: str, data: Json) -> None:
        self.events.append(json.dumps({"op": DISPATCH, "t": name, "s": len(self.events) + 1, "d": data}))
        with suppress(ConnectionError):  # It is kept for a resume.
            await self.socket.send_str(self.events[-1])

    def carries(self, server: Server) -> bool:
        return server.shard(self.shard[1]) == self.shard[0]


class Gateway:
    def __init__(self, world: World) -> None:
        self._world = world
        self.sessions: dict[tuple[int, int], Session] = {}
        self.identified: list[Json] = []
        self.resumes = 0
        self.open = True
        """While False, connections are refused."""
        self.close_code: int | None = None
        """Answers every IDENTIFY, when set."""
        self.overlap = 0
        """How many events a resume replays although the client has had them."""

    async def dispatch(self, server: Server, name: str, data: Json) -> None:
        for session in list(self.sessions.values()):
            if session.carries(server):
                await session.dispatch(name, data)

    async def disconnect(self, *, resumable: bool = True) -> None:
        sessions = list(self.sessions.values())
        if not resumable:
            self.sessions.clear()
        for session in sessions:
            await session.socket.close(code=4000)

    async def serve(self, request: web.Request) -> web.StreamResponse:
        if not self.open:
            return web.Response(status=503)
        socket = web.WebSocketResponse(timeout=1, compress=False)
        await socket.prepare(request)
        with suppress(ConnectionError):
            await socket.send_json({"op": HELLO, "d": {"heartbeat_interval": 41_250}})
            async for frame in socket:
                sent: Json = frame.json() if frame.type is WSMsgType.TEXT else {"op": None}
                if sent["op"] == HEARTBEAT:
                    await socket.send_json({"op": ACK})
                elif sent["op"] == IDENTIFY:
                    await self._identify(socket, sent["d"], f"ws://{request.host}/")
                elif sent["op"] == RESUME:
                    await self._resume(socket, sent["d"])
        return socket

    async def _identify(self, socket: web.WebSocketResponse, sent: Json, url: str) -> None:
        self.identified.append(sent)
        if code := self.close_code or (4004 if sent["token"] != TOKEN else None):
            await socket.close(code=code)
            return
        world, shard = self._world, tuple(sent.get("shard", (0, 1)))
        session = self.sessions[shard] = Session(str(world.new_id()), shard, socket)
        servers = list(filter(session.carries, world.servers.values()))
        ready = {
            "user": world.user(world.application_id),
            "guilds": [{"id": str(server.id), "unavailable": True} for server in servers],
            "session_id": session.id,
            "resume_gateway_url": url,
            "shard": shard,
        }
        await session.dispatch("READY", ready)
        for server in servers:
            if server.channels:  # One without channels stands for a server in an outage.
                await session.dispatch("GUILD_CREATE", world.guild(server))

    async def _resume(self, socket: web.WebSocketResponse, sent: Json) -> None:
        session = next((known for known in self.sessions.values() if known.id == sent["session_id"]), None)
        if session is None:
            await socket.send_json({"op": INVALID_SESSION, "d": False})
            return
        replayed = sent["seq"] - self.overlap
        while replayed < len(session.events):
            await socket.send_str(session.events[replayed])
            replayed += 1
        session.socket = socket
        await session.dispatch("RESUMED", {})
        self.resumes += 1
