"""The one thread that runs the models.

Two threads would fight over the same cores. This one takes turns instead: a batch of doubtful messages, a few windows
of a long one, an explanation, the check before a reply, one decoding step. Before each, it screens what has arrived and
judges a batch of what alarmed the screen. So a likely attack waits neither for a reply, nor for a long message, nor for
a backlog of chat, and everything else still moves during a raid.
"""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import torch

from engine.detection.detector import Detector
from engine.generation.fixed_lines import fixed_line
from engine.generation.withholding import withheld
from engine.generation.writer import Writer
from engine.steps import Steps
from engine.types import EngineError, Kind, Message, Reply, ReplyRequest, Scores

Item = TypeVar("Item")
Result = TypeVar("Result")
_Model = Callable[[Sequence[Message]], list[Result]]
log = logging.getLogger(__name__)
BATCH_LIMITS = {"cpu": (128, 4), "cuda": (2048, 100)}
"""Messages, and reply requests, in one batch."""
_JUDGE_LIMITS = {"cpu": 4, "cuda": 2048}
"""Messages in one turn of the judge, unless one call holds more. On a CPU, a long turn delays everything else."""
FAILING_AFTER = 3
"""Faults of one model in a row."""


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
        self._long_alarming: deque[_Task[_Found]] = deque()
        self._long_doubtful: deque[_Task[_Found]] = deque()
        self._explaining: deque[_Task[tuple[Message, Kind]]] = deque()
        self._withholding: deque[_Task[ReplyRequest]] = deque()
        self._replying: deque[_Task[ReplyRequest]] = deque()
        self._paused: dict[Callable[[], Steps[bool]], Steps[bool]] = {}
        self._faults_in_a_row: Counter[str] = Counter()
        self._wake, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="parley-engine", daemon=True)
        self._thread.start()
        writer.add_done_callback(lambda _: self._wake.set())

    @property
    def queued(self) -> int:
        queues = (self._alarming, self._doubtful, self._long_alarming, self._long_doubtful)
        judging = sum(len(task.item.doubtful) for queue in queues for task in queue.copy())
        replying = len(self._withholding) + len(self._replying)
        return sum(len(task.item) for task in self._screening.copy()) + judging + replying

    @property
    def failing(self) -> bool:
        return max(self._faults_in_a_row.copy().values(), default=0) >= FAILING_AFTER

    def score(self, messages: Sequence[Message]) -> "Future[list[Scores]]":
        return self._submit(self._screening, messages)

    def explain(self, message: Message, kind: Kind) -> "Future[tuple[str, ...]]":
        return self._submit(self._explaining, (message, kind))

    def reply(self, request: ReplyRequest) -> "Future[Reply]":
        return self._submit(self._withholding, request)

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
        pausing = [partial(self._advance, work) for work in (self._judge_long, self._withhold, self._write)]
        turns: list[Callable[[], bool]] = [lambda: self._judge(self._doubtful), self._explain, *pausing]
        while True:
            self._wake.clear()
            worked = False
            for turn in turns:
                worked |= any([self._screen(), self._judge(self._alarming), turn()])
            if worked:
                continue
            if self._closed and not self._replying:
                return
            self._wake.wait()

    def _advance(self, work: Callable[[], Steps[bool]]) -> bool:
        """Run `work` to its next pause, starting it if need be. False if it found nothing to do."""
        steps = self._paused.pop(work, None) or work()
        try:
            next(steps)
        except StopIteration as end:
            return bool(end.value)
        self._paused[work] = steps
        return True

    def _screen(self) -> bool:
        """Answer the calls that the screen clears, and queue the others for the judge."""
        arrived = deque(self._screening.popleft() for _ in range(len(self._screening)))
        worked = bool(arrived)
        while tasks := _take(arrived, self.message_limit, len):
            for task, glances in self._each("screen", self.detector.glance, tasks, [task.item for task in tasks]):
                found = _Found(task.item, [glance.scores for glance in glances])
                if not found.doubtful:
                    task.future.set_result(found.scores)
                    continue
                long = self.detector.device.type == "cpu" and any(one.long and not one.scores for one in glances)
                first, later = (self._long_alarming, self._long_doubtful) if long else (self._alarming, self._doubtful)
                (first if any(glance.alarming for glance in glances) else later).append(_Task(found, task.future))
        return worked

    def _judge(self, queue: deque[_Task[_Found]]) -> bool:
        if not (tasks := _take(queue, self._judge_limit, lambda one: len(one.doubtful))):
            return False
        for task, judged in self._each("judge", self.detector.score, tasks, [task.item.doubtful for task in tasks]):
            task.future.set_result(task.item.completed(judged))
        return True

    def _judge_long(self) -> Steps[bool]:
        tasks = _take(self._long_alarming or self._long_doubtful, 1)
        for task in tasks:
            try:
                judged = yield from self.detector.score_steps(task.item.doubtful)
            except Exception as error:
                self._fail("judge", tasks, error)
            else:
                self._faults_in_a_row["judge"] = 0
                task.future.set_result(task.item.completed(judged))
        return bool(tasks)

    def _fail(self, name: str, tasks: list[_Task[Item]], error: Exception) -> None:
        self._faults_in_a_row[name] += 1
        for task in tasks:
            task.future.set_exception(error)

    def _each(
        self, name: str, model: _Model[Result], tasks: list[_Task[Item]], groups: list[Sequence[Message]]
    ) -> list[tuple[_Task[Item], list[Result]]]:
        """Run the tasks' messages as one batch, and give each task its results. A fault fails them all."""
        try:
            results = iter(self._within_memory(model, [message for group in groups for message in group]))
        except Exception as error:
            self._fail(name, tasks, error)
            return []
        self._faults_in_a_row[name] = 0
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

    def _withhold(self) -> Steps[bool]:
        """Answer the requests that get a fixed line, and pass the others to the generator."""
        tasks = _take(self._withholding, self._request_limit)
        if not tasks:
            return False
        try:
            lines = yield from withheld([task.item for task in tasks], self.detector)
        except Exception as error:  # Unread, a message could be anything, so not even a fixed line is safe.
            self._fail("judge", tasks, EngineError(f"A message could not be read ({type(error).__name__})."))
            return True
        for task, line in zip(tasks, lines, strict=True):
            if line:
                task.future.set_result(line)
            else:
                self._replying.append(task)
        return True

    def _write(self) -> Steps[bool]:
        tasks = _take(self._replying, self._request_limit) if self.writer.done() else []
        if tasks:
            yield from self._answer(tasks)
        return bool(tasks)

    def _answer(self, tasks: list[_Task[ReplyRequest]]) -> Steps[None]:
        """Every task gets a reply. Running out of memory halves the batch; any other failure gives fixed lines."""
        requests = [task.item for task in tasks]
        replies = None
        try:
            replies = yield from self.writer.result().generate(requests, self.detector)
            self.generator_fault, self._faults_in_a_row["generator"] = "", 0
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
        self._faults_in_a_row["generator"] += 1
        return [fixed_line(request, "generator") for request in requests]
