"""The one decoding loop. A step is tensor arithmetic on fixed shapes alone, so a GPU replays it as one CUDA graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import nn

from engine.generation.gedi import GeDi, guide
from engine.generation.prompt import MAX_PROMPT_TOKENS, MAX_REPLY_TOKENS
from engine.generation.saliensim import DRAWS, MAX_BACKTRACKS, UNCHECKED, WINDOW
from engine.generation.steering import Guide
from engine.generation.token_bans import TokenBans
from engine.models.blocks import Cache
from engine.steps import Steps, finish
from engine.types import TONES

MAX_STEPS = MAX_REPLY_TOKENS + 2 * MAX_BACKTRACKS
_CAPACITY = MAX_PROMPT_TOKENS + MAX_REPLY_TOKENS
_GRAPH_ROWS = (8, 32, 128, 256, 512)
_GRAPH_SLOTS = (0, 3, len(TONES))
_STEPS_BETWEEN_SYNCS = 6


@dataclass(frozen=True)
class Job:
    prompt: Sequence[int]
    samples: int = 1
    guides: Sequence[Guide] = ()
    saliensim: bool = False
    seed: int = 0
    temperature_share: float = 1.0


@dataclass(frozen=True)
class Sample:
    tokens: list[int]
    finished: bool
    fluency: float
    """The generator's log-probability of all the tokens together."""
    backtracks: int


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0
    top_k: int = 40
    min_p: float = 0.015
    """Tokens less likely than this share of the likeliest are out before the GeDi sees them, which keeps the sense."""
    max_tokens: int = MAX_REPLY_TOKENS
    opening_tokens: int = 3
    later_min_p: float = 0.45
    """A sentence gets its tone from how it opens and loses its sense further on, so there the shortlist is tighter."""


class _Batch:
    """The state of some rows. Everything is kept by reply position, so a backtrack only lowers a row's length."""

    def __init__(self, rows: int, slots: int, device: torch.device) -> None:
        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
            return torch.zeros(rows, *shape, dtype=dtype, device=device)

        columns = MAX_REPLY_TOKENS + 2
        self.cache, self.gedi_cache = Cache(rows, _CAPACITY), Cache(rows * slots * 2, MAX_REPLY_TOKENS + 1)
        self.rows = torch.arange(rows, device=device)
        self.history = zeros(columns, dtype=torch.long)
        self.starts, self.lengths, self.backtracks, self.steps = (zeros(dtype=torch.long) for _ in range(4))
        self.done, self.finished, self.checked = (zeros(dtype=torch.bool) for _ in range(3))
        self.tones, self.omegas, self.filter_p = zeros(slots, dtype=torch.long), zeros(slots), zeros(slots)
        self.sums, self.windows, self.fluency = zeros(columns, slots, 2), zeros(columns, WINDOW - 1), zeros(columns)
        self.noise, self.temperature_shares = zeros(MAX_STEPS, DRAWS), zeros(1) + 1  # a graph warms up unfilled
        self.graph: torch.cuda.CUDAGraph | None = None

    def fill(self, jobs: Sequence[Job]) -> None:
        """Start `jobs`, leaving spare rows done. Noise is drawn per job, so a seed gives one reply in any batch."""
        each = [job for job in jobs for _ in range(job.samples)]
        for tensor in vars(self).values():
            if isinstance(tensor, torch.Tensor) and tensor is not self.rows:
                tensor.zero_()
        used, slots = len(each), self.tones.shape[1]
        self.done[used:] = True
        self.history[:used, 0] = torch.tensor([job.prompt[-1] for job in each])
        self.starts[:used] = torch.tensor([len(job.prompt) - 1 for job in each])
        self.checked[:used] = torch.tensor([job.saliensim for job in each])
        self.temperature_shares.fill_(1)
        self.temperature_shares[:used] = torch.tensor([[job.temperature_share] for job in each])
        padded = [[*job.guides, *[Guide(0, 0.0, 0.0)] * slots][:slots] for job in each]
        for name, tensor in (("tone", self.tones), ("omega", self.omegas), ("filter_p", self.filter_p)):
            tensor[:used] = torch.tensor([[getattr(one, name) for one in row] for row in padded])
        self.noise[:used] = torch.cat(
            [
                torch.rand(job.samples, MAX_STEPS, DRAWS, generator=torch.Generator().manual_seed(job.seed))
                for job in jobs
            ]
        )

    def samples(self, count: int) -> list[Sample]:
        columns = (self.history, self.lengths, self.finished, self.fluency[self.rows, self.lengths], self.backtracks)
        return [
            Sample(history[1 : length + 1], finished, fluency, backtracks)
            for history, length, finished, fluency, backtracks in zip(
                *(x[:count].tolist() for x in columns), strict=True
            )
        ]


class Decoder:
    """`model(tokens, positions, cache, span)` gives the logits after each row's last token."""

    def __init__(
        self,
        model: nn.Module,
        bans: TokenBans,
        gedi: GeDi | None,
        similarity: torch.Tensor | None,
        device: torch.device,
        graphs: bool = False,
    ) -> None:
        self.model, self.bans, self.gedi, self.similarity = model, bans, gedi, similarity
        self.device, self.graphs, self.sampling = device, graphs, Sampling()
        self._recorded: dict[tuple[int, int], _Batch] = {}

    def release(self) -> None:
        """Free the recorded graphs and their caches."""
        self._recorded.clear()

    def decode(self, jobs: Sequence[Job]) -> list[list[Sample]]:
        return finish(self.steps(jobs))

    @torch.inference_mode()
    def steps(self, jobs: Sequence[Job]) -> Steps[list[list[Sample]]]:
        """Each job's samples. Pauses between steps, so that its caller can score messages meanwhile."""
        rows = sum(job.samples for job in jobs)
        batch = self._batch(rows, max(len(job.guides) for job in jobs) if self.gedi else 0)
        batch.fill(jobs)
        longest = self._read_prompts(jobs, batch)
        stride = _STEPS_BETWEEN_SYNCS if batch.graph or self.device.type == "cuda" else 1
        for step in range(MAX_STEPS):
            if step % stride == 0:
                if batch.done.all():
                    break
                yield
            if batch.graph:
                batch.graph.replay()
            else:
                self._step(batch, min(longest + step + 1, _CAPACITY), min(step + 1, MAX_REPLY_TOKENS + 1))
        samples = iter(batch.samples(rows))
        return [[next(samples) for _ in range(job.samples)] for job in jobs]

    def _batch(self, rows: int, slots: int) -> _Batch:
        if not self.graphs or rows > _GRAPH_ROWS[-1]:
            return _Batch(rows, slots, self.device)
        shape = (min(n for n in _GRAPH_ROWS if n >= rows), min(n for n in _GRAPH_SLOTS if n >= slots))
        if shape not in self._recorded:
            batch = _Batch(*shape, self.device)
            self._step(batch, _CAPACITY, MAX_REPLY_TOKENS + 1)  # allocates the caches and warms the kernels
            batch.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(batch.graph, capture_error_mode="thread_local"):
                self._step(batch, _CAPACITY, MAX_REPLY_TOKENS + 1)
            self._recorded[shape] = batch
        return self._recorded[shape]

    def _read_prompts(self, jobs: Sequence[Job], batch: _Batch) -> int:
        """Compute each prompt once, bar its last token, and copy it to the rows of its samples."""
        longest = max(len(job.prompt) for job in jobs) - 1
        tokens = torch.tensor([[*job.prompt, *[0] * longest][:longest] for job in jobs], device=self.device)
        self.model(tokens, torch.arange(longest, device=self.device).expand_as(tokens), batch.cache, longest)
        owners = [index for index, job in enumerate(jobs) for _ in range(job.samples)]
        batch.cache.spread(torch.tensor(owners, device=self.device), longest)
        return longest

    def _step(self, batch: _Batch, span: int, reply_span: int) -> None:
        rows, lengths = batch.rows, batch.lengths
        last = batch.history[rows, lengths][:, None]
        logits = self.model(last, (batch.starts + lengths)[:, None], batch.cache, span).log_softmax(-1)
        scores, tokens = self.bans.ban(logits, batch.history, lengths[:, None]).topk(self.sampling.top_k)
        fails = self._test_similarity(batch, tokens)
        scores = self._shortlist(batch, scores, fails)
        sums = None
        if self.gedi and batch.tones.shape[1]:
            opened = last.masked_fill(lengths[:, None] == 0, self.bans.end)
            log_p = self.gedi(opened, lengths[:, None], batch.tones, batch.gedi_cache, reply_span)[:, :, :, 0]
            classes = self.gedi.classes[tokens][:, None, None].expand(*log_p.shape[:3], -1)
            sums = batch.sums[rows, lengths][..., None] + log_p.gather(3, classes)
            scores = guide(scores, self.gedi.posterior(sums, lengths + 1, batch.tones), batch.omegas, batch.filter_p)
        mass = (scores / (self.sampling.temperature * batch.temperature_shares)).softmax(-1).cumsum(-1)
        drawn = torch.searchsorted(mass, (1 - batch.noise[rows, batch.steps]) * mass[:, -1:])
        rejected = fails.gather(1, drawn)
        pick, stuck = drawn[rows, rejected.int().argmin(1)], rejected.all(1)
        token = tokens[rows, pick]

        batch.history[rows, lengths + 1] = token
        batch.fluency[rows, lengths + 1] = batch.fluency[rows, lengths] + logits[rows, token]
        if sums is not None:
            batch.sums[rows, lengths + 1] = sums[rows, :, :, pick]
        if self.similarity is not None:
            window, entry = batch.windows[rows, lengths], self.similarity[token][:, None]
            batch.windows[rows, lengths + 1] = torch.where(entry.isnan(), window, torch.cat([window[:, 1:], entry], 1))
        retreat = stuck & ~batch.done
        ended = (token == self.bans.end) & ~stuck & ~batch.done
        batch.backtracks += retreat
        batch.finished |= ended
        lengths += (~(batch.done | ended | retreat)).long() - retreat.long()
        batch.done |= ended | (lengths >= self.sampling.max_tokens)
        batch.steps += 1

    def _test_similarity(self, batch: _Batch, tokens: torch.Tensor) -> torch.Tensor:
        """Which of each row's `tokens` SalienSimTop-k would reject."""
        if self.similarity is None:
            return torch.zeros_like(tokens, dtype=torch.bool)
        tested = batch.checked & (batch.lengths >= UNCHECKED) & (batch.backtracks < MAX_BACKTRACKS)
        window = batch.windows[batch.rows, batch.lengths].sum(1, keepdim=True)
        return tested[:, None] & (window + self.similarity[tokens] > 0)  # punctuation is NaN, and so passes

    def _shortlist(self, batch: _Batch, scores: torch.Tensor, fails: torch.Tensor) -> torch.Tensor:
        """The tighter cut is measured from the likeliest token that passes, to leave SalienSimTop-k a way out."""
        sampling = self.sampling
        shares = (scores - scores[:, :1]).exp()
        later = sampling.later_min_p * shares.masked_fill(fails, 0).amax(1, keepdim=True)
        opening = self.bans.opening(batch.history, batch.lengths[:, None], sampling.opening_tokens)
        return scores.masked_fill(shares < later.masked_fill(opening, 0).clamp(min=sampling.min_p), -torch.inf)
