"""Discord's HTTP API, as far as Parley uses it: with its permissions, its nonces, and faults made to order."""

import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from discord.utils import snowflake_time

from tests.support.rig.gateway import Gateway
from tests.support.rig.world import ADMIN_ID, TOKEN, Json, Server, World

PREFIX = "/api/v10"
NONCE_LIFE = timedelta(minutes=2)


@dataclass
class Call:
    method: str
    path: str
    body: Any
    at: float
    status: int = 0


@dataclass
class Fault:
    """Answers the next `times` matching requests."""

    method: str
    path: str
    status: int = 503
    """0 drops the connection."""
    code: int = 0
    times: float = 1
    retry_after: float | None = None
    applied: bool = False
    """Whether the request takes effect all the same."""


class Rejection(Exception):
    def __init__(self, status: int, code: int, **details: Any) -> None:
        self.response = answer({"code": code, "message": "Refused", **details}, status)


def answer(body: Any, status: int = 200) -> web.Response:
    # discord.py reads JSON only without a charset, and retries a 429 only if it has a Via.
    headers = {"Content-Type": "application/json", "Via": "1.1 loopback"}
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class Rest:
    def __init__(self, world: World, gateway: Gateway) -> None:
        self._world, self._gateway = world, gateway
        self._nonces: dict[str, Json] = {}
        self.calls: list[Call] = []
        self.faults: list[Fault] = []
        self.commands: list[Json] = []
        self.answers: dict[str, Json] = {}
        """What each interaction was told, by its token."""
        self.before_answering: Callable[[Call], Awaitable[object]] | None = None
        """Runs once a request has taken effect, while the bot cannot yet know that."""

    def application(self) -> web.Application:
        app, messages = web.Application(middlewares=[self._guard]), "/channels/{channel}/messages"
        app.add_routes(
            [
                web.get("/users/@me", self._me),
                web.get("/oauth2/applications/@me", self._application),
                web.put("/applications/{application}/commands", self._sync),
                web.get(messages, self._history),
                web.post(messages, self._post),
                web.patch(messages + "/{message}", self._edit),
                web.delete(messages + "/{message}", self._delete),
                web.post("/interactions/{id}/{token}/callback", self._acknowledge),
                web.patch("/webhooks/{application}/{token}/messages/@original", self._finish),
            ]
        )
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            body = await request.json() if request.body_exists else None
        except ConnectionError:  # The bot was killed in mid-request.
            return web.Response(status=400)
        call = Call(request.method, request.path.removeprefix(PREFIX), body, time.perf_counter())
        self.calls.append(call)
        fault = next((f for f in self.faults if f.times and (f.method, f.path) == (call.method, call.path)), None)
        try:
            if "token" not in request.match_info and request.headers.get("Authorization") != f"Bot {TOKEN}":
                raise Rejection(401, 0)
            if fault is None or fault.applied:
                response = await handler(request)
            if fault:
                fault.times -= 1
                if fault.status == 0 and request.transport:
                    request.transport.abort()
                raise Rejection(fault.status or 500, fault.code, retry_after=fault.retry_after)
        except Rejection as rejection:
            response = rejection.response
        call.status = response.status
        if self.before_answering:
            await self.before_answering(call)
        return response

    def _channel(self, request: web.Request, *needed: str) -> tuple[Server, int]:
        channel_id = int(request.match_info["channel"])
        if (server := self._world.server_of(channel_id)) is None:
            raise Rejection(404, 10003)
        if any(getattr(server.channels[channel_id], flag) for flag in ("view_channel", *needed)):
            raise Rejection(403, 50013)
        return server, channel_id

    def _message(self, request: web.Request) -> Json:
        if message := self._world.messages[self._channel(request)[1]].get(int(request.match_info["message"])):
            return message
        raise Rejection(404, 10008)

    async def _me(self, request: web.Request) -> web.Response:
        return answer(self._world.user(self._world.application_id))

    async def _application(self, request: web.Request) -> web.Response:
        about = {"name": "Parley", "description": "", "icon": None, "verify_key": "", "bot_public": self._world.public}
        owner = {"owner": self._world.user(ADMIN_ID), "bot_require_code_grant": False}
        return answer({"id": str(self._world.application_id), **about, **owner})

    async def _sync(self, request: web.Request) -> web.Response:
        known = {"application_id": request.match_info["application"], "description": ""}
        self.commands = [{**known, **command, "id": str(self._world.new_id())} for command in await request.json()]
        return answer(self.commands)

    async def _history(self, request: web.Request) -> web.Response:
        messages = self._world.messages[self._channel(request, "read_message_history")[1]]
        later = sorted(id_ for id_ in messages if id_ > int(request.query["after"]))
        return answer([messages[id_] for id_ in reversed(later[: int(request.query["limit"])])])

    async def _post(self, request: web.Request) -> web.Response:
        world, sent = self._world, await request.json()
        server, channel_id = self._channel(request, "send_messages", *["embed_links"] * bool(sent.get("embeds")))
        first = self._nonces.get(sent["nonce"]) if sent.get("enforce_nonce") else None
        if first and world.now() - snowflake_time(int(first["id"])) < NONCE_LIFE:
            return answer(first)
        reference = sent.get("message_reference")
        if reference and int(reference["message_id"]) not in world.messages[channel_id]:
            unknown = {"_errors": [{"code": "REPLIES_UNKNOWN_MESSAGE", "message": "Unknown message"}]}
            raise Rejection(400, 50035, errors={"message_reference": unknown})
        if len(sent.get("content") or "") > 2000 or len(sent["nonce"]) > 25:
            raise Rejection(400, 50035)
        message = self._nonces[sent["nonce"]] = world.message(server, channel_id, world.application_id, **sent)
        world.messages[channel_id][int(message["id"])] = message
        await self._gateway.dispatch(server, "MESSAGE_CREATE", message)
        return answer(message)

    async def _edit(self, request: web.Request) -> web.Response:
        message = self._message(request)
        message.update(await request.json(), edited_timestamp=self._world.now().isoformat())
        return answer(message)

    async def _delete(self, request: web.Request) -> web.Response:
        message = self._message(request)
        del self._world.messages[int(message["channel_id"])][int(message["id"])]
        return web.Response(status=204)

    async def _acknowledge(self, request: web.Request) -> web.Response:
        sent = await request.json()
        if sent["type"] == 4:
            self.answers[request.match_info["token"]] = sent["data"]
        return answer({"interaction": {"id": request.match_info["id"], "type": 2}})

    async def _finish(self, request: web.Request) -> web.Response:
        world, sent = self._world, await request.json()
        self.answers[request.match_info["token"]] = sent
        server = next(iter(world.servers.values()))
        return answer(world.message(server, server.general, world.application_id, **sent))
