"""The one thread that runs the models.

Two threads would fight over the same cores. This one takes turns instead: a batch of doubtful messages, an explanation,
one decoding step. Before each, it screens what has arrived and judges a batch of what alarmed the screen. So a likely
attack waits neither for a reply nor for a backlog of chat, and everything else still moves during a raid.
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
Result = TypeVar("Result")
_Model = Callable[[Sequence[Message]], list[Result]]
log = logging.getLogger(__name__)
BATCH_LIMITS = {"cpu": (128, 4), "cuda": (2048, 100)}
"""Messages, and reply requests, in one batch."""
_JUDGE_LIMITS = {"cpu": 4, "cuda": 2048}
"""Messages in one turn of the judge, unless one call holds more. On a CPU, a long turn delays everything else."""


@dataclass
class _Task(Generic[Item]):
    item: Item
    future: "Future[Any]" = field(default_factory=Future)


@dataclass
class _Found:
    """One call's messages, with the scores of those that the screen cleared."""

    messages: Sequence[Message]
    scores: list[Scores | None]

    @property
    def doubtful(self) -> list[Message]:
        return [message for message, scores in zip(self.messages, self.scores, strict=True) if scores is None]

    def completed(self, judged: list[Scores]) -> list[Scores]:
        remaining = iter(judged)
        return [scores or next(remaining) for scores in self.scores]


def _take(queue: deque[_Task[Item]], limit: int, size: Callable[[Item], int] = lambda _: 1) -> list[_Task[Item]]:
    tasks: list[_Task[Item]] = []
    while queue and (not tasks or size(queue[0].item) <= limit):
        task = queue.popleft()
        if task.future.running() or task.future.set_running_or_notify_cancel():
            tasks.append(task)
            limit -= size(task.item)
    return tasks


class Worker:
    def __init__(self, detector: Detector, writer: "Future[Writer]") -> None:
        self.detector, self.writer = detector, writer
        self.message_limit, self._request_limit = BATCH_LIMITS[detector.device.type]
        self._judge_limit = _JUDGE_LIMITS[detector.device.type]
        self.generator_fault = ""
        self._screening: deque[_Task[Sequence[Message]]] = deque()
        self._alarming: deque[_Task[_Found]] = deque()
        self._doubtful: deque[_Task[_Found]] = deque()
        self._explaining: deque[_Task[tuple[Message, Kind]]] = deque()
        self._replying: deque[_Task[ReplyRequest]] = deque()
        self._writing: Generator[None, None, None] | None = None
        self._wake, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="parley-engine", daemon=True)
        self._thread.start()
        writer.add_done_callback(lambda _: self._wake.set())

    @property
    def queued(self) -> int:
        judging = sum(len(task.item.doubtful) for task in self._alarming.copy() + self._doubtful.copy())
        return sum(len(task.item) for task in self._screening.copy()) + judging + len(self._replying)

    def score(self, messages: Sequence[Message]) -> "Future[list[Scores]]":
        return self._submit(self._screening, messages)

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
            worked = False
            for turn in (lambda: self._judge(self._doubtful), self._explain, self._write):
                worked |= any([self._screen(), self._judge(self._alarming), turn()])
            if worked:
                continue
            if self._closed and not self._replying:
                return
            self._wake.wait()

    def _screen(self) -> bool:
        """Answer the calls that the screen clears, and queue the others for the judge."""
        arrived = deque(self._screening.popleft() for _ in range(len(self._screening)))
        worked = bool(arrived)
        while tasks := _take(arrived, self.message_limit, len):
            for task, glances in self._each(self.detector.glance, tasks, [task.item for task in tasks]):
                found = _Found(task.item, [glance.scores for glance in glances])
                if not found.doubtful:
                    task.future.set_result(found.scores)
                else:
                    queue = self._alarming if any(glance.alarming for glance in glances) else self._doubtful
                    queue.append(_Task(found, task.future))
        return worked

    def _judge(self, queue: deque[_Task[_Found]]) -> bool:
        if not (tasks := _take(queue, self._judge_limit, lambda one: len(one.doubtful))):
            return False
        for task, judged in self._each(self.detector.score, tasks, [task.item.doubtful for task in tasks]):
            task.future.set_result(task.item.completed(judged))
        return True

    def _each(
        self, model: _Model[Result], tasks: list[_Task[Item]], groups: list[Sequence[Message]]
    ) -> list[tuple[_Task[Item], list[Result]]]:
        """Run the tasks' messages as one batch, and give each task its results. A fault fails them all."""
        try:
            results = iter(self._within_memory(model, [message for group in groups for message in group]))
        except Exception as error:
            for task in tasks:
                task.future.set_exception(error)
            return []
        return [(task, [next(results) for _ in group]) for task, group in zip(tasks, groups, strict=True)]

    def _within_memory(self, model: _Model[Result], messages: Sequence[Message]) -> list[Result]:
        try:
            return model(messages)
        except torch.OutOfMemoryError:
            if len(messages) == 1:
                raise
        half = len(messages) // 2
        self.message_limit = min(self.message_limit, half)
        return self._within_memory(model, messages[:half]) + self._within_memory(model, messages[half:])

    def _explain(self) -> bool:
        tasks = _take(self._explaining, 1)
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
