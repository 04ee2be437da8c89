"""`parley bench`. It imports with torch and transformers alone: `python -m engine.bench` runs on a bare GPU machine."""

import random
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers

from engine.bench import peers
from engine.bench.synthetic import write_random_models
from engine.bench.timing import Timing, chunks, peak_memory, timed
from engine.corpora import CHAT, Corpora, message_of, model_written
from engine.detection.detector import Detector
from engine.generation.decoder import Sampling
from engine.generation.vetter import stance_pair
from engine.generation.withholding import withheld
from engine.generation.writer import Writer, open_generator
from engine.models.device import choose_device, fast_bfloat16
from engine.models.folders import open_model
from engine.models.linear import Precision
from engine.serving.worker import BATCH_LIMITS
from engine.steps import finish
from engine.tables import print_table
from engine.text import clean
from engine.types import EngineError, EngineSettings, Kind, Message, ReplyRequest

_TONES = {"joy": 1.0, "polite": 1.0, "detox": 1.0}
_MESSAGES, _PEER_MESSAGES, _REPLIES = {"cpu": 2048, "cuda": 16384}, {"cpu": 384, "cuda": 2048}, 24
_REPLY_TOKENS, _PASSED_SHARE = 26, 0.08
"""Random weights get the length of a typical reply, and a gate that lets this share of the rows through."""
Table = tuple[str, list[dict[str, Any]]]


@dataclass(frozen=True)
class Bench:
    settings: EngineSettings
    file: Path | None = None
    data: Path | None = None
    random_weights: bool = False
    peers: bool = True
    gguf: Path | None = None


def run_bench(bench: Bench, as_json: bool) -> None:
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as folder:
        if bench.random_weights:
            weights = write_random_models(Path(folder))
            bench = replace(bench, settings=replace(bench.settings, weights=weights, generator=""))
        for title, rows in _Run(bench).tables():
            print_table(title, rows, as_json)


def _messages(bench: Bench, count: int) -> tuple[str, list[Message]]:
    if bench.file:
        from engine.records import read_records

        name, found = bench.file.name, [record.message for record in read_records(bench.file)]
    elif bench.data:
        name, found = (
            "chat corpora",
            [
                message_of(row)
                for one in Corpora(bench.data).present(CHAT)
                for row in Corpora(bench.data).rows(one, "test")
            ],
        )
    else:
        calm = [row for row in model_written("detection") if not row["hate"] and not row["ad_hominem"]]
        name, found = "model-written calm rows, which are harder than ordinary chat", [*map(message_of, calm)]
    if not found:
        raise EngineError(f"{name} has no messages.")
    return name, (random.Random(0).sample(found, len(found)) * -(-count // len(found)))[:count]


def _compared(timings: dict[str, Timing], per_unit: bool = False) -> list[dict[str, Any]]:
    own = next(iter(timings.values())).rate
    return [
        {"System": name, **one.row(per_unit), "Time, first row = 1": own / one.rate} for name, one in timings.items()
    ]


class _Run:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.device = bench, choose_device(bench.settings)
        self.source, self.messages = _messages(bench, _MESSAGES[self.device.type])
        started = time.perf_counter()
        precision = Precision.best(self.device)
        self.detector = Detector.load(bench.settings.weights, precision)
        self.writer = Writer.load(bench.settings.weights, bench.settings.generator, precision)
        self.loading = time.perf_counter() - started
        rows = list({row["text"]: row for row in model_written("replies", "test") if row["kind"] != Kind.CHAT}.values())
        self.requests = [
            ReplyRequest(clean(message_of(row), self.detector.lexicon), Kind(row["kind"]), _TONES, seed=seed)
            for seed, row in enumerate(random.Random(0).choices(rows, k=400))
        ]
        if bench.random_weights:
            self.writer.decoder.sampling = Sampling(max_tokens=_REPLY_TOKENS)
            screened = self.detector.reader.screen_logits(self.detector.reader.cut(self.messages[:2048])[1])
            gate = screened[:, 0].quantile(1 - _PASSED_SHARE).item()
            self.detector.reader.calibration.gates["ad_hominem"] = gate

    def tables(self) -> Iterator[Table]:
        """Parley runs first, so that its peak memory is its own."""
        messages, requests = BATCH_LIMITS[self.device.type]
        print("Timing Parley", file=sys.stderr)
        scoring = {
            f"Parley, {messages} at a time": timed(self._score, chunks(self.messages, messages)),
            "Parley, 1 at a time": timed(self._score, chunks(self.messages[:300], 1)),
        }
        tokens = {"Parley, 3 tones and SalienSimTop-k": timed(self._sample, self.requests[:_REPLIES])}
        unguided = [replace(request, tones={}, saliensim=False) for request in self.requests[:_REPLIES]]
        tokens["Parley, unguided"] = timed(self._sample, unguided)
        replies = {
            "Parley, 1 at a time": timed(self._reply, chunks(self.requests[:_REPLIES], 1)),
            f"Parley, {requests} at a time": timed(self._reply, chunks(self.requests, requests)[:4]),
        }
        memory = [{"After": "Parley", **peak_memory(self.device)}]
        if self.bench.peers:
            print("Timing the peers", file=sys.stderr)
            folder = open_model("detector", self.bench.settings.weights).base.fetch()
            sample = self.messages[: _PEER_MESSAGES[self.device.type]]
            scoring["transformers pipeline, 32 at a time"] = peers.pipeline(folder, sample, self.device)
            tokens |= self._peer_tokens(next(iter(tokens.values())))
            memory.append({"After": "Parley and the peers", **peak_memory(self.device)})
        yield "Set-up", [self._setup()]
        yield "Messages scored (times are for one call)", _compared(scoring)
        yield "Tokens of one reply (times are for one token, with its share of the prompt)", _compared(tokens, True)
        yield "Vetted replies (times are for one call)", _compared(replies)
        yield "Memory", memory

    def _setup(self) -> dict[str, Any]:
        is_gpu = self.device.type == "cuda"
        return {
            "Device": torch.cuda.get_device_name(self.device) if is_gpu else torch.backends.cpu.get_cpu_capability(),
            "Threads": torch.get_num_threads(),
            "Models": "random weights" if self.bench.random_weights else f"{self.detector.name}, {self.writer.name}",
            "Messages": self.source,
            "Loading, s": self.loading,
        }

    def _peer_tokens(self, own: Timing) -> dict[str, Timing]:
        folder = open_generator(self.bench.settings.weights, name=self.bench.settings.generator)[1].folder
        prompts = [self.writer.job(request).prompt for request in self.requests[:_REPLIES]]
        count = round(sum(own.units) / len(own.units))
        timings = {
            f"transformers.generate, {Precision(self.device, dtype)}, unguided": peers.generate(
                folder, prompts[:6], count, dtype, self.device
            )
            for dtype in (torch.float32, torch.bfloat16)[: 1 + fast_bfloat16(self.device)]
        }
        timings["the papers' loop, 3 tones"] = peers.uncached_loop(folder, prompts[:2], count, len(_TONES), self.device)
        if self.bench.gguf:
            mean_prompt = round(sum(map(len, prompts)) / len(prompts))
            timings["llama.cpp, unguided"] = peers.llama_cpp(self.bench.gguf, mean_prompt, count)
        return timings

    def _score(self, messages: Sequence[Message]) -> int:
        return len(self.detector.score(messages))

    def _sample(self, request: ReplyRequest) -> int:
        job = replace(self.writer.job(replace(request, raw=True)), saliensim=request.saliensim)
        [[sample]] = self.writer.decoder.decode([job])
        return len(sample.tokens) + sample.finished

    def _reply(self, requests: Sequence[ReplyRequest]) -> int:
        if not self.bench.random_weights:
            return len(finish(self.writer.write(requests, self.detector)))
        # Gibberish would fail vetting before the vetter read it, so one round's work is done by hand.
        finish(withheld(requests, self.detector))
        sampled = self.writer.decoder.decode([self.writer.job(request) for request in requests])
        pairs = [
            stance_pair(request.kind, request.message, self.writer.prompter.decode(sample.tokens))
            for request, samples in zip(requests, sampled, strict=True)
            for sample in samples
        ]
        self.writer.vetter.read([*pairs, *(Message(pair.text) for pair in pairs)])
        return len(requests)
