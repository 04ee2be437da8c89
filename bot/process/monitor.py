"""Serves /metrics and /health."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from bot.process.client import Parley
from bot.runtime import metrics
from engine import EngineError

log = logging.getLogger(__name__)


@asynccontextmanager
async def monitoring(bot: Parley) -> AsyncIterator[None]:
    engine_failing = False
    checks = {
        "gateway": lambda: bot.connected,
        "database": lambda: bot.database.fault is None,
        "judging": lambda: not (bot.intake.stalled or bot.intake.failing or engine_failing),
    }
    for name, check in checks.items():
        metrics.HEALTHY.labels(name).set_function(check)
    metrics.SERVERS.set_function(lambda: len(bot.guilds))

    async def health(_request: web.Request) -> web.Response:
        results = {name: check() for name, check in checks.items()}
        return web.json_response(results, status=200 if all(results.values()) else 503)

    @web.middleware
    async def ask_engine(request: web.Request, handler: Handler) -> web.StreamResponse:
        nonlocal engine_failing
        try:
            engine_failing = (await bot.engine.status()).failing
        except EngineError:
            engine_failing = True
        return await handler(request)

    app = web.Application(middlewares=[ask_engine])
    app.add_routes([web.get("/health", health), web.get("/metrics", make_aiohttp_handler())])
    runner, host, port = web.AppRunner(app, access_log=None), bot.config.metrics_host, bot.config.metrics_port
    await runner.setup()
    try:
        if port:
            await web.TCPSite(runner, host, port).start()
            log.info("Serving /metrics and /health on %s, port %d", host, port)
    except OSError as error:
        log.warning("Running without metrics or a health check: %s. Choose another `metrics_port`.", error.strerror)
    try:
        yield
    finally:
        await runner.cleanup()
