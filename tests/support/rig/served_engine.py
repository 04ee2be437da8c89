"""The keyword engine behind the protocol of `parley serve`, so that a test can steer it from outside the bot."""

from aiohttp import web

from engine import EngineError
from engine.serving.wire import METHODS
from tests.support.engine import FakeEngine


class ServedEngine(FakeEngine):
    def __init__(self) -> None:
        super().__init__()
        self.dead = False
        """While True, every call's connection breaks before its answer."""

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_post("/{method}", self._serve)
        return app

    async def _serve(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        sent, received = METHODS[method]
        try:
            argument = sent.validate_json(await request.read())
            arguments = {"explain": argument, "status": ()}.get(method, (argument,))
            result = await getattr(self, method)(*arguments)
        except (EngineError, ConnectionError) as error:
            return web.Response(status=400, text=str(error))
        if self.dead and request.transport:
            request.transport.abort()
        return web.Response(body=received.dump_json(result), content_type="application/json")
