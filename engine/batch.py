"""What `parley score` and `parley reply` do with a file."""

import asyncio
import json
import sys
from collections import deque
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from engine.generation.steering import check_tones
from engine.records import FileMessage, MessageFile, open_messages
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
    Scores,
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
    engine = await open_engine(settings, replies=replies)
    try:
        yield engine
        for fault in (await engine.status()).faults:
            print(fault, file=sys.stderr)
    finally:
        await engine.close()


def _chunks(file: MessageFile, size: int, description: str) -> Iterator[list[FileMessage]]:
    """Its messages a chunk at a time, with a bar on standard error if that is a terminal."""
    console = Console(stderr=True)
    if file.warning:
        print(file.warning, file=sys.stderr)
    with Progress(
        console=console, transient=True, redirect_stdout=sys.stdout.isatty(), disable=not console.is_terminal
    ) as bar:
        rows = iter(file)
        for _ in bar.track(range(0, len(file), size), description=description):
            yield list(islice(rows, size))


def _verdict(detection: Detection, sensitivity: Sensitivity, labels: str) -> dict[str, object]:
    flagged = detection.flagged(sensitivity)
    found = {"score": round(detection.score, 6), "flagged": flagged, labels: list(detection.labels) if flagged else []}
    return found | {"clear": detection.level is Sensitivity.LOW}


def _shown(detection: Detection, sensitivity: Sensitivity) -> str:
    return f"{detection.score:.2f}" + (f" flagged: {', '.join(detection.labels)}" * detection.flagged(sensitivity))


async def print_scores(path: Path, settings: EngineSettings, sensitivity: Sensitivity, as_json: bool) -> None:
    with open_messages(path) as file:
        async with _engine(settings, replies=False) as engine:
            for chunk in _chunks(file, _SCORE_CHUNK, "Scoring"):
                scored = list(zip(chunk, await engine.score([row.message for row in chunk]), strict=True))
                if as_json:
                    print("\n".join(json.dumps(_scored(row, scores, sensitivity)) for row, scores in scored))
                else:
                    print_table("", [_scored_cells(row, scores, sensitivity) for row, scores in scored])


def _scored(row: FileMessage, scores: Scores, sensitivity: Sensitivity) -> dict[str, object]:
    return {
        "ad_hominem": _verdict(scores.ad_hominem, sensitivity, "types") | {"pile_on": scores.pile_on},
        "hate": _verdict(scores.hate, sensitivity, "targets"),
        "risks": scores.risks,
        "row": row.row,
        "author": row.message.author or None,
    }


def _scored_cells(row: FileMessage, scores: Scores, sensitivity: Sensitivity) -> dict[str, object]:
    return {
        "Row": row.row,
        **({"Author": _short(row.message.author)} if row.message.author else {}),
        "Text": _short(row.message.text),
        "Ad hominem": _shown(scores.ad_hominem, sensitivity) + " (pile-on)" * bool(scores.pile_on),
        "Hate": _shown(scores.hate, sensitivity),
        "Risks": ", ".join(scores.risks),
    }


async def print_replies(path: Path, settings: EngineSettings, options: ReplyOptions, as_json: bool) -> None:
    with open_messages(path) as file:
        await _print_replies(file, settings, options, as_json)


async def _print_replies(file: MessageFile, settings: EngineSettings, options: ReplyOptions, as_json: bool) -> None:
    recent: deque[str] = deque(maxlen=_RECENT)
    table = []
    async with _engine(settings, replies=True) as engine:
        for chunk in _chunks(file, _REPLY_CHUNK, "Replying"):
            kinds = (
                [options.kind] * len(chunk)
                if options.kind
                else [scores.kind(Sensitivity.MEDIUM) for scores in await engine.score([row.message for row in chunk])]
            )
            requests = [
                ReplyRequest(
                    row.message,
                    kind,
                    options.tones,
                    tuple(recent),
                    None if options.seed is None else options.seed * 1_000_003 + row.row - 1,
                    options.raw,
                    options.saliensim,
                )
                for row, kind in zip(chunk, kinds, strict=True)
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
