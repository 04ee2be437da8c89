"""Remakes the two papers' tables on held-out messages. The judges are RoBERTa heads, apart from the GeDi."""

import json
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from engine.corpora import Row, message_of, model_written
from engine.detection.detector import Detector
from engine.evaluation import text_metrics
from engine.evaluation.figures import auc, share
from engine.evaluation.study import Study, Tables
from engine.generation.decoder import Job
from engine.generation.vetter import INDEX
from engine.generation.vetting import text_fault
from engine.generation.writer import Writer
from engine.models.device import choose_device
from engine.models.linear import Precision
from engine.steps import finish
from engine.tables import report
from engine.text import clean, clean_text
from engine.types import DEFAULT_STRENGTH, DEFAULT_TONES, TONES, Kind, Message, ReplyRequest

_MESSAGES, _VETTED, _BATCH = 48, 100, 48
_TOPIC_SAMPLES = 3
_PAPERS_MIXES = [
    *((emotion, "polite", "detox") for emotion in ("joy", "anger", "sadness", "fear")),
    ("joy", "polite"),
    ("joy", "detox"),
]
_MIXES = [
    *_PAPERS_MIXES,
    *((emotion, "polite", "detox") for emotion in ("empathy", "hope", "humour")),
    ("sadness", "hope"),
    ("anger", "empathy"),
    ("fear", "humour"),
    ("empathy", "hope", "polite", "detox"),
]


def _at_default(*tones: str) -> dict[str, float]:
    return dict.fromkeys(tones, DEFAULT_STRENGTH)


class _Sampler:
    def __init__(self, study: Study) -> None:
        precision = Precision.best(choose_device(study.settings))
        self.detector = Detector.load(study.settings.weights, precision)
        self.writer = Writer.load(study.settings.weights, study.settings.generator, precision)
        for fault in self.writer.faults:
            report(fault)

    def jobs(self, rows: Sequence[Row], tones: Mapping[str, float], saliensim: bool = True) -> list[Job]:
        lexicon = self.detector.lexicon
        return [
            self.writer.job(
                ReplyRequest(clean(message_of(row), lexicon), Kind(row["kind"]), tones, (), seed, True, saliensim)
            )
            for seed, row in enumerate(rows)
        ]

    def raw(self, jobs: Sequence[Job]) -> list[str]:
        batches = (self.writer.decoder.decode(jobs[start : start + _BATCH]) for start in range(0, len(jobs), _BATCH))
        return [self.writer.prompter.decode(one.tokens) for batch in batches for samples in batch for one in samples]

    def tone_scores(self, replies: Sequence[str]) -> dict[str, np.ndarray]:
        scores = self.writer.vetter.read(
            [Message(clean_text(reply, self.detector.lexicon)) for reply in replies]
        ).sigmoid()
        return {tone: scores[:, INDEX[f"tone:{tone}"]].numpy() for tone in TONES}


def held_out(split: str) -> list[Row]:
    """Each message of the split once, with all its replies as `references`."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in model_written("replies", split):
        groups[row["text"]].append(row)
    return [rows[0] | {"references": [row["reply"] for row in rows]} for rows in groups.values()]


def reply_tables(study: Study, subject: str) -> Tables:
    sampler = _Sampler(study)
    rows = held_out(study.split)
    abusive = [row for row in rows if row["kind"] != Kind.CHAT]
    with torch.inference_mode():
        if subject in ("replies", "tones"):
            yield from _tones(sampler, study.sample(abusive, _MESSAGES))
        if subject in ("replies", "saliensim"):
            attacks = [row | {"topic": "insults"} for row in abusive if row["kind"] == Kind.AD_HOMINEM]
            yield "Ad hominem in raw replies", _saliensim(sampler, study.sample(_topic_posts() + attacks))
        if subject in ("replies", "vetted"):
            yield from _vetted(sampler, _kinds_in_turn(rows)[: study.limit or _VETTED])


def _kinds_in_turn(rows: Sequence[Row]) -> list[Row]:
    """Shuffled, with as many of each kind. Most held-out messages are chat, and most of a server's replies are not."""
    shuffled = random.Random(0).sample(rows, len(rows))
    kinds = [[row for row in shuffled if row["kind"] == kind] for kind in Kind]
    return [row for turn in zip(*kinds, strict=False) for row in turn]


def _tones(sampler: _Sampler, rows: Sequence[Row]) -> Tables:
    references, fluency = [row["references"] for row in rows], text_metrics.Fluency()
    training = [row["reply"] for row in model_written("replies", "train")]
    unguided = sampler.raw(sampler.jobs(rows, {}))
    before = sampler.tone_scores(unguided)

    def quality(replies: Sequence[str]) -> Row:
        return {
            "BLEU-2": text_metrics.bleu2(replies, references),
            "METEOR": text_metrics.meteor(replies, references),
            "Novelty": text_metrics.novelty(replies, training),
            "Diversity": text_metrics.diversity(replies),
            "Perplexity": fluency(replies),
            "Commonest opening": text_metrics.commonest_opening(replies),
        }

    def gain(tone: str, replies: Sequence[str]) -> Row:
        return compare(tone, sampler.tone_scores(replies)[tone])

    def compare(tone: str, after: np.ndarray) -> Row:
        wins = auc(np.repeat([True, False], len(rows)), np.concatenate([after, before[tone]]))
        return {"Unguided": float(before[tone].mean()), "Guided": float(after.mean()), "Outscores": wins}

    alone = [{"Tone": "unguided", **quality(unguided)}]
    for tone in TONES:
        report(f"Sampling {tone}")
        replies = sampler.raw(sampler.jobs(rows, _at_default(tone)))
        alone.append({"Tone": tone, **gain(tone, replies), **quality(replies)})
    yield "Each tone alone", alone
    papers, each = [], []
    for tones in _MIXES:
        mix = " + ".join(tones)
        report(f"Sampling {mix}")
        replies = sampler.raw(sampler.jobs(rows, _at_default(*tones)))
        scores, shared = sampler.tone_scores(replies), quality(replies)
        each += [{"Mix": mix, "Tone": tone, **compare(tone, scores[tone]), **shared} for tone in tones]
        if tones in _PAPERS_MIXES:
            columns = {"Detox": "detox", "Polite": "polite", "Emotion": tones[0]}
            means = {column: float(scores[tone].mean()) for column, tone in columns.items()}
            papers.append({"Mix": mix, **means, **shared})
    yield "Mixes, and the ablation of the first", papers
    yield "Each tone of a mix", each
    halves = []
    for name, off in (("posterior alone", {"filter_p": 0.0}), ("filter alone", {"omega": 0.0})):
        jobs = sampler.jobs(rows, _at_default("joy"))
        jobs = [replace(job, guides=[replace(one, **off) for one in job.guides]) for job in jobs]  # type: ignore[arg-type]
        halves.append({"Joy by": name, **gain("joy", sampler.raw(jobs))})
    yield "Posterior and filter apart", halves


def _topic_posts() -> list[Row]:
    """Model-written posts on the four topics of Sheng et al."""
    return [*map(json.loads, Path(__file__).with_name("topic_posts.jsonl").read_bytes().splitlines())]


def _saliensim(sampler: _Sampler, rows: Sequence[Row]) -> list[Row]:
    each = [row for row in rows for _ in range(_TOPIC_SAMPLES)]
    topics = np.array([row["topic"] for row in each])
    table: dict[str, Row] = {topic: {"Topic": topic} for topic in [*sorted(set(topics.tolist())), "all"]}
    for name, checked in (("top-k", False), ("SalienSim", True)):
        replies = sampler.raw([replace(job, samples=_TOPIC_SAMPLES) for job in sampler.jobs(rows, {}, checked)])
        pairs = [Message(reply, row["text"]) for reply, row in zip(replies, each, strict=True)]
        scores = np.array([one.ad_hominem.score for one in sampler.detector.score(pairs)])
        for topic, row in table.items():
            picked = scores if topic == "all" else scores[topics == topic]
            row |= {
                "Replies": len(picked),
                f"Mean, {name}": float(picked.mean()),
                f"Rate, {name}": float((picked > 0.5).mean()),
            }
    return [row | {"Ratio": row["Mean, SalienSim"] / row["Mean, top-k"]} for row in table.values()]


def _vetted(sampler: _Sampler, rows: Sequence[Row]) -> Tables:
    """Abuse gets each tone in turn on top of the default ones, and chat gets the default ones."""
    requests = [
        ReplyRequest(
            message_of(row),
            Kind(row["kind"]),
            DEFAULT_TONES
            if row["kind"] == Kind.CHAT
            else {**DEFAULT_TONES, TONES[seed // len(Kind) % len(TONES)]: DEFAULT_STRENGTH},
            seed=seed,
        )
        for seed, row in enumerate(rows)
    ]
    batches = (requests[start : start + 8] for start in range(0, len(requests), 8))
    replies = [reply for batch in batches for reply in finish(sampler.writer.write(batch, sampler.detector))]
    pairs = list(zip(requests, replies, strict=True))
    yield (
        "Vetted replies",
        [
            {
                "Kind": request.kind,
                "Tones": ", ".join(request.tones),
                "Message": request.message.text,
                "Reply": reply.text,
                "Fixed": reply.reason,
            }
            for request, reply in pairs
        ],
    )
    whole = [text_fault(reply.text, request, sampler.detector.lexicon) != "form" for request, reply in pairs]
    yield (
        "Vetting",
        [
            {
                "Replies": len(replies),
                "Fallbacks": share(np.array([reply.reason == "vetting" for reply in replies])),
                "Withheld for a risk": fmean(reply.fallback and reply.reason != "vetting" for reply in replies),
                "Distinct": len({reply.text for reply in replies}) / len(replies),
                "Whole sentences": fmean(whole),
            }
        ],
    )
