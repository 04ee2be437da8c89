"""Runs the models off the event loop, in this process or behind `parley serve`."""

import asyncio
import importlib

from engine.types import Engine, EngineSettings


async def open_engine(settings: EngineSettings | None = None, *, replies: bool = True) -> Engine:
    """Load the models, downloading their bases on first use. Raises `EngineError` with the cause and the cure.

    Without `replies`, the generator is loaded only if one is asked for after all.
    """
    settings = settings or EngineSettings()
    # Importing torch takes seconds, so even that happens off the loop.
    module = await asyncio.to_thread(
        importlib.import_module, "engine.serving." + ("remote" if settings.url else "local")
    )
    engine: Engine = await (module.start(settings) if replies or settings.url else module.start(settings, lazy=True))
    return engine
