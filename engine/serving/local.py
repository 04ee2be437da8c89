"""The engine in this process."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

from engine.detection.detector import Detector
from engine.generation.steering import check_tones
from engine.generation.writer import Writer, open_generator
from engine.models.device import choose_device, is_auto, release_memory
from engine.models.hub import first_line
from engine.models.linear import Precision
from engine.serving.worker import Worker
from engine.types import (
    EngineError,
    EngineSettings,
    EngineStatus,
    Kind,
    Message,
    Reply,
    ReplyRequest,
    Scores,
    check_lengths,
)

Loaded = TypeVar("Loaded")
_TRIAL = Message("good morning", to_parley=True)

log = logging.getLogger(__name__)


class LocalEngine:
    """Scores at once. Replies wait for the generator, which loads in the background."""

    def __init__(
        self, detector: Detector, load_writer: Callable[[], Writer], lazy: bool = False, faults: Sequence[str] = ()
    ) -> None:
        self._faults = faults
        self._load_writer: Callable[[], Writer] | None = load_writer
        self._writer: Future[Writer] = Future()
        self._loader = ThreadPoolExecutor(1, "parley-loader")
        self._worker = Worker(detector, self._writer)
        if not lazy:
            self._start_writer()

    def _start_writer(self) -> None:
        def load(load_writer: Callable[[], Writer]) -> None:
            try:
                self._writer.set_result(load_writer())
            except Exception as error:
                log.warning("The generator could not be loaded, so replies are fixed lines: %s", error)
                self._writer.set_exception(error)
            release_memory()

        if self._load_writer is not None:
            self._loader.submit(load, self._load_writer)
            self._load_writer = None

    async def score(self, messages: Sequence[Message]) -> list[Scores]:
        check_lengths(messages)
        scores: list[Scores] = []
        while len(scores) < len(messages):  # a slice at a time, so that other callers get their turn
            piece = messages[len(scores) : len(scores) + self._worker.message_limit]
            scores += await asyncio.wrap_future(self._worker.score(piece))
        return scores

    async def explain(self, message: Message, kind: Kind) -> tuple[str, ...]:
        check_lengths([message])
        return await asyncio.wrap_future(self._worker.explain(message, Kind(kind)))

    async def reply(self, request: ReplyRequest) -> Reply:
        check_lengths([request.message])
        check_tones(request.tones)
        self._start_writer()
        return await asyncio.wrap_future(self._worker.reply(request))

    async def status(self) -> EngineStatus:
        generator, faults, failing = "loading", [self._worker.generator_fault], self._worker.failing
        if self._writer.done() and (error := self._writer.exception()):
            generator, faults, failing = "fixed lines only", [f"The generator could not be loaded: {error}"], True
        elif self._writer.done():
            generator, faults = self._writer.result().name, [*faults, *self._writer.result().faults]
        detector, shown = (
            self._worker.detector,
            tuple(filter(None, [*self._faults, *self._worker.detector.faults, *faults])),
        )
        return EngineStatus(str(detector.device), detector.name, generator, self._worker.queued, shown, failing)

    async def close(self) -> None:
        await asyncio.to_thread(self._loader.shutdown)
        await asyncio.to_thread(self._worker.close)


async def start(settings: EngineSettings, lazy: bool = False) -> LocalEngine:
    """`lazy` leaves the generator alone until the first reply, for callers that may only score."""

    faults: list[str] = []

    def load_detector(precision: Precision) -> Detector:
        detector = Detector.load(settings.weights, precision)
        if precision.device.type != "cpu":
            detector.score([_TRIAL], screened=False)
        return detector

    def load_writer(precision: Precision) -> Writer:
        writer = Writer.load(settings.weights, settings.generator, precision)
        if precision.device.type != "cpu":
            writer.decoder.decode([writer.job(ReplyRequest(_TRIAL, Kind.CHAT))])
        return writer

    def proven(load: Callable[[Precision], Loaded], device: torch.device, name: str) -> Loaded:
        """torch can list a card that it has no kernels for, and only a real step shows that."""
        try:
            return load(Precision.best(device))
        except RuntimeError as error:
            if device.type == "cpu":
                raise
            cause = f"The GPU could not run the {name} ({first_line(error)})"
        if not is_auto(settings):
            raise EngineError(f'{cause}. Set `device` to "auto" or "cpu".')
        faults.append(f"{cause}, so it runs on the CPU.")
        log.warning(faults[-1])
        return load(Precision.best(torch.device("cpu")))

    def load() -> LocalEngine:
        detector = proven(load_detector, choose_device(settings), "detector")
        if not lazy:
            open_generator(settings.weights, name=settings.generator)  # a failed download is reported now, not later
        return LocalEngine(detector, lambda: proven(load_writer, detector.device, "generator"), lazy, faults)

    return await asyncio.to_thread(load)
