"""The engine in process: turn-taking, batching, and faults."""

import asyncio
import threading
from contextlib import aclosing

import pytest
import torch

from engine.serving.local import LocalEngine
from engine.types import MAX_TEXT_LENGTH, EngineError, Kind, Message, ReplyRequest

MESSAGES = [Message(f"message number {index}" * (index % 3), "a post" * (index % 2)) for index in range(9)]
REQUESTS = [ReplyRequest(message, Kind.CHAT, seed=seed, raw=True) for seed, message in enumerate(MESSAGES[:4])]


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


def values(scores):
    return pytest.approx([one.ad_hominem.score for one in scores], abs=1e-5)


async def test_concurrent_callers_each_get_their_own_scores(tiny_detector, tiny_writer):
    async with running(tiny_detector, lambda: tiny_writer) as engine:
        each = await asyncio.gather(*(engine.score([message]) for message in MESSAGES))
    assert [one.ad_hominem.score for [one] in each] == values(tiny_detector.score(MESSAGES))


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
