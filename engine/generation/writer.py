"""From requests to replies: sample, vet, and try once more before falling back."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from engine.detection.detector import Detector
from engine.generation.decoder import Decoder, Job
from engine.generation.fixed_lines import fixed_line
from engine.generation.gedi import GeDi
from engine.generation.llama import Llama, is_plain_llama
from engine.generation.prompt import Prompter
from engine.generation.steering import Strengths, check_tones, guides
from engine.generation.token_bans import TokenBans
from engine.generation.vetter import Vetter
from engine.generation.vetting import Candidate, merits, without_strange_words
from engine.generation.withholding import withheld
from engine.models.checkpoint import Checkpoint
from engine.models.files import GEDI, GENERATOR, SALIENCE, load_part
from engine.models.folders import open_model
from engine.models.hub import Pretrained
from engine.models.linear import Precision
from engine.steps import Steps
from engine.text import clean
from engine.types import TONES, Kind, Reply, ReplyRequest

CANDIDATES = 5
_ROUNDS = (1.0, 0.5)
"""The share of each tone's strength in each round: sense matters more than tone."""
_FIRST_TEMPERATURE_SHARES = {Kind.HATE: 0.6, Kind.AD_HOMINEM: 0.6, Kind.CHAT: 0.3}
"""The generator's likeliest words make the most sense, so only a second round strays far from them."""
_CHAT_SHARE = 0.05
"""At full strength, politeness turns small talk into requests and reproofs."""


def open_generator(*weights: Path | None, name: str = "") -> tuple[Pretrained, Checkpoint]:
    """The base `name`, or else the one that the adapter was tuned for. The adapter applies to its own base only."""
    model = open_model("generator", *weights)
    base, adapter = model.base, model.tensors(GENERATOR)
    if name and name != base.name:
        base, adapter = Pretrained(name), {}
    return base, Checkpoint(base.fetch(), adapter)


def load_model(source: Checkpoint, precision: Precision) -> Any:
    if is_plain_llama(source.config):
        return Llama(source, precision)
    from engine.generation.any_model import AnyModel  # transformers is slow to import, and only this path needs it

    return AnyModel(source, precision)


@dataclass
class Writer:
    decoder: Decoder
    prompter: Prompter
    vetter: Vetter
    strengths: Strengths
    name: str = ""
    faults: tuple[str, ...] = ()

    @classmethod
    def load(cls, weights: Path | None, generator: str, precision: Precision) -> "Writer":
        base, source = open_generator(weights, name=generator)
        model = load_model(source, precision)
        prompter = Prompter(source.folder, source.end_token)
        faults, gedi, similarity = [], None, None
        tones, salience = open_model("gedi", weights), open_model("salience", weights)
        if tones.base.name != base.name:
            faults.append(f"Tones are off, as the GeDi is for {tones.base.name}. Run `parley train gedi`.")
        elif tuple(tones.manifest["heads"]) != TONES:
            faults.append("Tones are off, as the GeDi has other tones than this Parley. Run `parley train gedi`.")
        else:
            tensors, about = load_part(tones.paths[GEDI])
            gedi = GeDi.restore(tensors, about["vocabulary"], model.embeddings)
        if salience.base.name == base.name:
            similarity = salience.tensors(SALIENCE)["table"].to(precision.device)
        else:
            faults.append(f"SalienSimTop-k is off, as it is for {salience.base.name}. Run `parley train salience`.")
        bans = TokenBans(prompter, len(model.embeddings), precision.device)
        graphs = precision.device.type == "cuda" and isinstance(model, Llama)
        decoder = Decoder(model, bans, gedi, similarity, precision.device, graphs)
        vetter = Vetter.of(open_model("vetter", weights), precision)
        return cls(decoder, prompter, vetter, tones.manifest["strengths"], f"{base.name} ({precision})", tuple(faults))

    def job(self, request: ReplyRequest, attempt: int = 0) -> Job:
        """The decoder's job for a request whose message is cleaned."""
        seed = random.getrandbits(62) if request.seed is None else request.seed
        return Job(
            self.prompter.prompt(request.kind, request.message),
            1 if request.raw else CANDIDATES,
            guides({name: strength * _ROUNDS[attempt] for name, strength in request.tones.items()}, self.strengths),
            request.saliensim and request.kind is not Kind.HATE,
            (seed * len(_ROUNDS) + attempt) % 2**63,
            1.0 if request.raw or attempt else _FIRST_TEMPERATURE_SHARES[request.kind],
        )

    def write(self, requests: Sequence[ReplyRequest], detector: Detector) -> Steps[list[Reply]]:
        """The whole way: a fixed line where generated text is withheld, and otherwise a generated reply."""
        lines = yield from withheld(requests, detector)
        free = [request for request, line in zip(requests, lines, strict=True) if line is None]
        generated = iter((yield from self.generate(free, detector)))
        return [line or next(generated) for line in lines]

    def generate(self, requests: Sequence[ReplyRequest], detector: Detector) -> Steps[list[Reply]]:
        """For requests that `withheld` has passed."""
        replies: dict[int, Reply] = {}
        cleaned = [_prepared(request, detector) for request in requests]
        for attempt in range(len(_ROUNDS)):
            waiting = [index for index in range(len(requests)) if index not in replies]
            if not waiting:
                break
            asked = [without_strange_words(cleaned[at], detector.lexicon) if attempt else cleaned[at] for at in waiting]
            sampled = yield from self.decoder.steps([self.job(request, attempt) for request in asked])
            candidates: list[tuple[int, Candidate]] = []
            for index, samples in zip(waiting, sampled, strict=True):
                texts = {self.prompter.decode(sample.tokens): sample.fluency for sample in samples}
                if cleaned[index].raw:
                    replies[index] = Reply(next(iter(texts)))
                else:
                    candidates += [(index, Candidate(text, fluency, cleaned[index])) for text, fluency in texts.items()]
            yield
            best: dict[int, float] = {}
            verdicts = merits([one for _, one in candidates], self.vetter, detector.lexicon)
            for (index, one), merit in zip(candidates, verdicts, strict=True):
                if merit is not None and merit > best.get(index, -torch.inf):
                    best[index], replies[index] = merit, Reply(one.text)
        return [replies.get(index) or fixed_line(request, "vetting") for index, request in enumerate(requests)]


def _prepared(request: ReplyRequest, detector: Detector) -> ReplyRequest:
    check_tones(request.tones)
    share = _CHAT_SHARE if request.kind is Kind.CHAT and not request.raw else 1.0
    tones = {name: strength * share for name, strength in request.tones.items()}
    return replace(request, message=clean(request.message, detector.lexicon), tones=tones)
