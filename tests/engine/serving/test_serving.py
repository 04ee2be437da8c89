"""The engine in process: turn-taking, batching, and faults."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import aclosing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from engine import CARING_LINE, EngineSettings, open_engine
from engine.detection.detector import Detector
from engine.detection.windows import WINDOW
from engine.models.folders import NOTHING
from engine.serving.local import LocalEngine
from engine.serving.worker import FAILING_AFTER, Worker
from engine.types import MAX_TEXT_LENGTH, EngineError, Kind, Message, ReplyRequest

MESSAGES = [Message(f"message number {index}" * (index % 3), "a post" * (index % 2)) for index in range(9)]
REQUESTS = [ReplyRequest(message, Kind.CHAT, seed=seed, raw=True) for seed, message in enumerate(MESSAGES[:4])]


def doubting(detector):
    """The judge reads every message that has any text."""
    calibration = replace(detector.reader.calibration, gates={"ad_hominem": NOTHING + 0.1})
    return replace(detector, reader=replace(detector.reader, calibration=calibration))


@pytest.fixture
def tiny_detector(tiny_detector):
    return doubting(tiny_detector)


def running(detector, load_writer):
    engine = LocalEngine(detector, load_writer)
    engine.aclose = engine.close
    return aclosing(engine)


def short_of_memory(function, limit):
    def limited(items, *rest):
        if len(items) > limit:
            raise torch.OutOfMemoryError
        return function(items, *rest)

    return limited


def values(scores, within=1e-5):
    return pytest.approx([one.ad_hominem.score for one in scores], abs=within)


async def test_concurrent_callers_each_get_their_own_scores(tiny_detector, tiny_writer):
    async with running(tiny_detector, lambda: tiny_writer) as engine:
        each = await asyncio.gather(*(engine.score([message]) for message in MESSAGES))
    assert [one.ad_hominem.score for [one] in each] == values(tiny_detector.score(MESSAGES))


async def test_a_likely_attack_passes_a_backlog_and_every_score_is_the_detectors_own(detector, monkeypatch):
    mild, attack, calm = Message("good morning"), Message("you stupid idiot"), Message("")
    assert detector.glance([mild])[0].scores == detector.score([mild])[0]
    detector = doubting(detector)
    glances = detector.glance([mild, attack, calm])
    assert [(one.scores is None, one.alarming) for one in glances] == [(True, False), (True, True), (False, False)]
    expected, score = detector.score([mild, attack, calm]), detector.score
    judged, started, release = [], threading.Event(), threading.Event()

    def held(messages):
        started.set()
        release.wait()
        judged.append(messages)
        return score(messages)

    monkeypatch.setattr(detector, "score", held)
    worker = Worker(detector, Future())
    first = worker.score([mild])
    await asyncio.to_thread(started.wait)
    backlog, last = [worker.score([mild]) for _ in range(9)], worker.score([calm, attack])
    release.set()
    await asyncio.to_thread(worker.close)
    assert judged[1] == [attack]
    assert [one.ad_hominem.score for one in last.result()] == values([expected[2], expected[1]], 0.01)
    assert [one.result()[0].ad_hominem.score for one in (first, *backlog)] == values([expected[0]] * 10, 0.01)


async def test_a_long_message_gives_way_between_its_windows(tiny_detector):
    order, arrived = [], []
    worker = Worker(tiny_detector, Future())

    def interrupt(network, inputs):
        order.append(inputs[0].shape[1] > WINDOW)
        if not arrived:
            arrived.append(worker.score([Message("short")]))

    with tiny_detector.reader.judge.register_forward_pre_hook(interrupt):
        long = Message("the quick brown fox jumps over a dog. " * 100)
        scores = await asyncio.wrap_future(worker.score([long]))
        await asyncio.to_thread(worker.close)
    assert order[:3] == [True, False, True]
    assert [scores[0].ad_hominem.score] == values(tiny_detector.score([long]))


async def test_a_fixed_line_does_not_wait_for_the_generator(detector):
    loaded = threading.Event()
    async with running(detector, loaded.wait) as engine:
        try:
            reply = await asyncio.wait_for(engine.reply(ReplyRequest(Message("i want to die"), Kind.CHAT)), 60)
        finally:
            loaded.set()
    assert reply.text == CARING_LINE


async def test_a_model_that_keeps_failing_shows_in_the_status_until_it_works(tiny_detector, tiny_writer, monkeypatch):
    async with running(tiny_detector, lambda: tiny_writer) as engine:
        failing = []
        with monkeypatch.context() as patch:
            patch.setattr(tiny_writer.decoder, "steps", lambda jobs: 1 / 0)
            for _ in range(FAILING_AFTER):
                assert (await engine.reply(REQUESTS[1])).reason == "generator"
                await engine.score(MESSAGES)
                failing.append((await engine.status()).failing)
        await engine.reply(REQUESTS[1])
        assert [*failing, (await engine.status()).failing] == [False, False, True, False]


@pytest.fixture
def broken_gpu(monkeypatch):
    """torch lists a card, and every model on it fails its first step."""

    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    load = Detector.load
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    monkeypatch.setattr(
        Detector,
        "load",
        lambda weights, on: SimpleNamespace(score=fail) if on.device.type == "cuda" else load(weights, on),
    )


async def test_under_auto_a_gpu_that_cannot_run_gives_a_warning_and_the_cpu(broken_gpu, tiny_weights, caplog):
    engine = await open_engine(EngineSettings(weights=tiny_weights))
    assert not (await engine.reply(REQUESTS[1])).fallback
    status = await engine.status()
    await engine.close()
    assert (status.device, status.failing) == ("cpu", False)
    assert "no kernel image" in status.faults[0] and status.faults[0] in caplog.text


async def test_a_gpu_that_was_asked_for_and_cannot_run_is_an_error(broken_gpu, tiny_weights):
    with pytest.raises(EngineError, match=r"no kernel image.*Set `device`"):
        await open_engine(EngineSettings(device="cuda", weights=tiny_weights))


async def test_a_fault_in_the_judge_fails_its_callers_and_no_later_one(tiny_detector, tiny_writer, monkeypatch):
    async with running(tiny_detector, lambda: tiny_writer) as engine:
        with monkeypatch.context() as patch, pytest.raises(torch.OutOfMemoryError):
            patch.setattr(tiny_detector, "score", short_of_memory(tiny_detector.score, 0))
            await engine.score(MESSAGES)
        assert len(await engine.score(MESSAGES)) == len(MESSAGES)


async def test_scoring_does_not_wait_for_a_reply(tiny_detector, tiny_writer):
    started, release = threading.Event(), threading.Event()
    steps = tiny_writer.decoder.steps

    def endless(jobs):
        started.set()
        while not release.wait(0.001):
            yield
        return (yield from steps(jobs))

    tiny_writer.decoder.steps = endless
    async with running(tiny_detector, lambda: tiny_writer) as engine:
        reply = asyncio.create_task(engine.reply(REQUESTS[1]))
        await asyncio.to_thread(started.wait)
        assert len(await engine.score(MESSAGES)) == len(MESSAGES)
        assert not reply.done()
        release.set()
        assert not (await reply).fallback


async def test_running_out_of_memory_shrinks_the_batch_and_loses_nothing(tiny_detector, tiny_writer, monkeypatch):
    expected = values(tiny_detector.score(MESSAGES))
    async with running(tiny_detector, lambda: tiny_writer) as engine:
        replies = [await engine.reply(request) for request in REQUESTS]
    monkeypatch.setattr(tiny_detector, "glance", short_of_memory(tiny_detector.glance, 5))
    monkeypatch.setattr(tiny_detector, "score", short_of_memory(tiny_detector.score, 2))
    monkeypatch.setattr(tiny_writer.decoder, "steps", short_of_memory(tiny_writer.decoder.steps, 1))
    queued = threading.Event()
    async with running(tiny_detector, lambda: queued.wait() and tiny_writer) as engine:
        waiting = asyncio.gather(*map(engine.reply, REQUESTS))
        assert [one.ad_hominem.score for one in await engine.score(MESSAGES)] == expected
        queued.set()
        assert await waiting == replies


async def test_a_generator_that_cannot_load_leaves_scoring_working(tiny_detector):
    def broken():
        raise EngineError("its file is damaged")

    async with running(tiny_detector, broken) as engine:
        reply = await engine.reply(ReplyRequest(MESSAGES[1], Kind.HATE))
        assert (reply.fallback, reply.reason) == (True, "generator")
        assert len(await engine.score(MESSAGES)) == len(MESSAGES)
        assert "its file is damaged" in (await engine.status()).faults[0]


async def test_gibberish_fails_vetting_and_gets_a_recorded_fixed_line(tiny_detector, tiny_writer):
    async with running(tiny_detector, lambda: tiny_writer) as engine:
        first = await engine.reply(ReplyRequest(MESSAGES[1], Kind.HATE, seed=0))
        second = await engine.reply(ReplyRequest(MESSAGES[1], Kind.HATE, recent=(first.text,), seed=0))
    assert (first.fallback, first.reason) == (True, "vetting")
    assert second.text != first.text


async def test_bad_calls_are_refused(tiny_detector, tiny_writer):
    async with running(tiny_detector, lambda: tiny_writer) as engine:
        with pytest.raises(EngineError, match="over the limit"):
            await engine.score([Message("a" * (MAX_TEXT_LENGTH + 1))])
        with pytest.raises(EngineError, match="no tone"):
            await engine.reply(ReplyRequest(MESSAGES[1], Kind.HATE, {"smug": 1}))
    with pytest.raises(EngineError, match="closed"):
        await engine.score(MESSAGES)
