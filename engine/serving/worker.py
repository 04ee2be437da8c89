"""The one thread that runs the models.

Two threads would fight over the same cores. This one takes turns instead: a batch of messages, a few explanations,
one decoding step. So a card never waits for a reply, and a reply still moves during a raid.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import torch

from engine.detection.detector import Detector
from engine.generation.fixed_lines import fixed_line
from engine.generation.writer import Writer, withheld
from engine.types import EngineError, Kind, Message, Reply, ReplyRequest, Scores

Item = TypeVar("Item")
log = logging.getLogger(__name__)
BATCH_LIMITS = {"cpu": (128, 4), "cuda": (2048, 100)}
"""Messages, and reply requests, in one batch."""
_EXPLANATIONS = 3


@dataclass
class _Task(Generic[Item]):
    item: Item
    future: "Future[Any]" = field(default_factory=Future)


def _take(queue: deque[_Task[Item]], limit: int, size: Callable[[Item], int] = lambda _: 1) -> list[_Task[Item]]:
    tasks: list[_Task[Item]] = []
    while queue and (not tasks or size(queue[0].item) <= limit):
        task = queue.popleft()
        if task.future.set_running_or_notify_cancel():
            tasks.append(task)
            limit -= size(task.item)
    return tasks


class Worker:
    def __init__(self, detector: Detector, writer: "Future[Writer]") -> None:
        self.detector, self.writer = detector, writer
        self.message_limit, self._request_limit = BATCH_LIMITS[detector.device.type]
        self.generator_fault = ""
        self._scoring: deque[_Task[Sequence[Message]]] = deque()
        self._explaining: deque[_Task[tuple[Message, Kind]]] = deque()
        self._replying: deque[_Task[ReplyRequest]] = deque()
        self._writing: Generator[None, None, None] | None = None
        self._wake, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="parley-engine", daemon=True)
        self._thread.start()
        writer.add_done_callback(lambda _: self._wake.set())

    @property
    def queued(self) -> int:
        return sum(len(task.item) for task in self._scoring.copy()) + len(self._replying)

    def score(self, messages: Sequence[Message]) -> "Future[list[Scores]]":
        return self._submit(self._scoring, messages)

    def explain(self, message: Message, kind: Kind) -> "Future[tuple[str, ...]]":
        return self._submit(self._explaining, (message, kind))

    def reply(self, request: ReplyRequest) -> "Future[Reply]":
        return self._submit(self._replying, request)

    def close(self) -> None:
        """Finish what is queued, then stop."""
        self._closed = True
        self._wake.set()
        self._thread.join()

    def _submit(self, queue: deque[_Task[Item]], item: Item) -> "Future[Any]":
        if self._closed:
            raise EngineError("The engine is closed.")
        queue.append(task := _Task(item))
        self._wake.set()
        return task.future

    @torch.inference_mode()
    def _run(self) -> None:
        if self.detector.device.index is not None:
            torch.cuda.set_device(self.detector.device)
        while True:
            self._wake.clear()
            if any([self._score(), self._explain(), self._write()]):
                continue
            if self._closed and not self._replying:
                return
            self._wake.wait()

    def _score(self) -> bool:
        tasks = _take(self._scoring, self.message_limit, len)
        if tasks:
            try:
                scores = iter(self._score_within_memory([message for task in tasks for message in task.item]))
                for task in tasks:
                    task.future.set_result([next(scores) for _ in task.item])
            except Exception as error:
                for task in tasks:
                    task.future.set_exception(error)
        return bool(tasks)

    def _score_within_memory(self, messages: Sequence[Message]) -> list[Scores]:
        try:
            return self.detector.score(messages)
        except torch.OutOfMemoryError:
            if len(messages) == 1:
                raise
        half = len(messages) // 2
        self.message_limit = min(self.message_limit, half)
        return self._score_within_memory(messages[:half]) + self._score_within_memory(messages[half:])

    def _explain(self) -> bool:
        tasks = _take(self._explaining, _EXPLANATIONS)
        for task in tasks:
            try:
                task.future.set_result(self.detector.explain(*task.item))
            except Exception as error:
                task.future.set_exception(error)
        return bool(tasks)

    def _write(self) -> bool:
        if self._writing is None and self.writer.done() and (tasks := _take(self._replying, self._request_limit)):
            self._writing = self._answer(tasks)
        if self._writing is None:
            return False
        if next(self._writing, True):
            self._writing = None
        return True

    def _answer(self, tasks: list[_Task[ReplyRequest]]) -> Generator[None, None, None]:
        """Every task gets a reply. Running out of memory halves the batch; any other failure gives fixed lines."""
        requests = [task.item for task in tasks]
        replies = None
        try:
            replies = yield from self.writer.result().write(requests, self.detector)
            self.generator_fault = ""
        except Exception as error:
            if not isinstance(error, torch.OutOfMemoryError) or len(tasks) == 1:
                replies = self._without_generator(requests, error)
        if replies is None:
            self.writer.result().decoder.release()
            self._request_limit = half = len(tasks) // 2
            yield from self._answer(tasks[:half])
            yield from self._answer(tasks[half:])
            return
        for task, reply in zip(tasks, replies, strict=True):
            task.future.set_result(reply)

    def _without_generator(self, requests: Sequence[ReplyRequest], error: Exception) -> list[Reply]:
        # Only the type is kept, since a library's message may quote a member's text.
        self.generator_fault = f"The generator failed ({type(error).__name__}), so replies are fixed lines."
        log.warning(self.generator_fault)
        try:
            risky = withheld(requests, self.detector)
        except Exception:
            risky = {}
        return [risky.get(index) or fixed_line(request, "generator") for index, request in enumerate(requests)]
