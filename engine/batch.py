"""What `parley score` and `parley reply` do with a file."""

import asyncio
import json
import sys
from collections import deque
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from engine.generation.steering import check_tones
from engine.records import read_records
from engine.serving import open_engine
from engine.tables import print_table
from engine.types import (
    DEFAULT_STRENGTH,
    Detection,
    Engine,
    EngineError,
    EngineSettings,
    Kind,
    ReplyRequest,
    Sensitivity,
)

_SCORE_CHUNK, _REPLY_CHUNK, _RECENT = 1024, 4, 20


@dataclass(frozen=True)
class ReplyOptions:
    kind: Kind | None
    tones: Mapping[str, float]
    seed: int | None
    raw: bool
    saliensim: bool


def parse_tones(text: str) -> dict[str, float]:
    """`polite,joy=1.5` or `none`."""
    tones = {}
    for part in text.lower().replace(":", "=").replace("humor", "humour").split(","):
        name, _, strength = (piece.strip() for piece in part.partition("="))
        try:
            if name not in ("", "none"):
                tones[name] = float(strength or DEFAULT_STRENGTH)
        except ValueError:
            raise EngineError(f"The strength of {name} must be a number, as in {name}=1.5.") from None
    check_tones(tones)
    return tones


@asynccontextmanager
async def _engine(settings: EngineSettings, replies: bool) -> AsyncIterator[Engine]:
    if replies or settings.url:
        engine = await open_engine(settings)
    else:
        from engine.serving import local

        engine = await local.start(settings, lazy=True)
    try:
        yield engine
        for fault in (await engine.status()).faults:
            print(fault, file=sys.stderr)
    finally:
        await engine.close()


def _chunks(count: int, size: int, description: str) -> Iterator[range]:
    """Indices a chunk at a time, with a bar on standard error if that is a terminal."""
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=sys.stdout.isatty(), disable=not console.is_terminal
    ) as bar:
        for start in bar.track(range(0, count, size), description=description):
            yield range(start, min(start + size, count))


def _verdict(detection: Detection, sensitivity: Sensitivity, labels: str) -> dict[str, object]:
    flagged = detection.flagged(sensitivity)
    return {"score": round(detection.score, 6), "flagged": flagged, labels: list(detection.labels) if flagged else []}


def _shown(detection: Detection, sensitivity: Sensitivity) -> str:
    return f"{detection.score:.2f}" + (f" flagged: {', '.join(detection.labels)}" * detection.flagged(sensitivity))


async def print_scores(path: Path, settings: EngineSettings, sensitivity: Sensitivity, as_json: bool) -> None:
    messages = [record.message for record in read_records(path)]
    table = []
    async with _engine(settings, replies=False) as engine:
        for chunk in _chunks(len(messages), _SCORE_CHUNK, "Scoring"):
            for index, scores in zip(chunk, await engine.score(messages[chunk.start : chunk.stop]), strict=True):
                if as_json:
                    attack = _verdict(scores.ad_hominem, sensitivity, "types")
                    hate = _verdict(scores.hate, sensitivity, "targets")
                    attack |= {"clear": scores.ad_hominem.level is Sensitivity.LOW, "pile_on": scores.pile_on}
                    hate |= {"clear": scores.hate.level is Sensitivity.LOW}
                    print(json.dumps({"ad_hominem": attack, "hate": hate, "risks": scores.risks}))
                else:
                    shown = {
                        "Ad hominem": _shown(scores.ad_hominem, sensitivity),
                        "Hate": _shown(scores.hate, sensitivity),
                    }
                    table.append({"Text": _short(messages[index].text), **shown, "Risks": ", ".join(scores.risks)})
    if table:
        print_table("", table)


async def print_replies(path: Path, settings: EngineSettings, options: ReplyOptions, as_json: bool) -> None:
    messages = [record.message for record in read_records(path)]
    recent: deque[str] = deque(maxlen=_RECENT)
    table = []
    async with _engine(settings, replies=True) as engine:
        kinds = (
            [options.kind] * len(messages)
            if options.kind
            else [s.kind(Sensitivity.MEDIUM) for s in await engine.score(messages)]
        )
        for chunk in _chunks(len(messages), _REPLY_CHUNK, "Replying"):
            requests = [
                ReplyRequest(
                    messages[index],
                    kinds[index],
                    options.tones,
                    tuple(recent),
                    None if options.seed is None else options.seed * 1_000_003 + index,
                    options.raw,
                    options.saliensim,
                )
                for index in chunk
            ]
            for request, reply in zip(requests, await asyncio.gather(*map(engine.reply, requests)), strict=True):
                if reply.text in recent and not options.raw:  # written in the same batch as its twin
                    reply = await engine.reply(replace(request, recent=tuple(recent)))
                recent.append(reply.text)
                if as_json:
                    row = {
                        "reply": reply.text,
                        "fallback": reply.fallback,
                        "kind": request.kind,
                        "reason": reply.reason,
                    }
                    print(json.dumps(row), flush=True)
                else:
                    note = f" (fixed line: {reply.reason})" * reply.fallback
                    table.append(
                        {"Text": _short(request.message.text), "Kind": request.kind, "Reply": reply.text + note}
                    )
    if table:
        print_table("", table)


def _short(text: str) -> str:
    return text if len(text) <= 70 else f"{text[:67]}..."
