"""Measures the detectors by the path that the bot runs, beside TF-IDF and alt-profanity-check."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from profanity_check import predict_prob
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from engine.categories import AD_HOMINEM_TYPES, Category
from engine.corpora import CHAT, Corpora, Row, message_of, model_written, open_corpora
from engine.detection import outputs
from engine.detection.calibration import named, ranked
from engine.detection.detector import Detector
from engine.detection.outputs import AD_HOMINEM, HATE
from engine.evaluation.figures import bootstrap, classification, f1, share
from engine.evaluation.study import Study, Tables
from engine.generation.vetting import right_stance
from engine.models.device import choose_device
from engine.models.linear import Precision
from engine.records import read_records
from engine.tables import report
from engine.text import clean, clean_text
from engine.types import EngineError, Kind, Scores, Sensitivity

HATECHECK = "hate/hatecheck_half"
_CMV = "attack/cmv"
"""Half of its rows are attacks, so it is measured at `high`."""
_SETS = {
    HATE: (HATECHECK, "hate/dynahate", "hate/measuring_hate_speech"),
    AD_HOMINEM: (
        _CMV,
        "attack/toxichat",
        "attack/convabuse",
        "attack/reddit_incivility",
        "attack/wikipedia_talk",
    ),
}
Baseline = Callable[[list[str]], np.ndarray]


class _Measurer:
    def __init__(self, study: Study, corpora: Corpora | None) -> None:
        self.study = study
        self.detector = Detector.load(study.settings.weights, Precision.best(choose_device(study.settings)))
        self.baselines = {
            head: {"TF-IDF": _tfidf(head, corpora), "alt-profanity-check": predict_prob} for head in _SETS
        }

    def score(self, name: str, rows: Sequence[Row]) -> list[Scores]:
        report(f"Scoring {name} ({len(rows):,} rows)")
        return self.detector.score([message_of(row) for row in rows], self.study.screen)

    def systems(
        self, head: str, rows: Sequence[Row], scores: Sequence[Scores], level: Sensitivity | None = None
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each system's name, scores and flags. The baselines flag from 0.5."""
        level = level or self.study.sensitivity
        found = [getattr(one, head) for one in scores]
        yield (
            f"Parley, {level}",
            np.array([one.score for one in found]),
            np.array([one.flagged(level) for one in found]),
        )
        for name, baseline in self.baselines[head].items():
            values = baseline([row["text"] for row in rows])
            yield name, values, values >= 0.5

    def compare(self, name: str, head: str, rows: Sequence[Row], scores: Sequence[Scores]) -> list[Row]:
        level = Sensitivity.HIGH if name == _CMV else None
        truth = np.array([bool(row.get(head, row.get("label"))) for row in rows])
        return [
            {"Set": name, "Head": head, "System": system, **classification(truth, values, flags)}
            for system, values, flags in self.systems(head, rows, scores, level)
        ]

    def without_posts(self, name: str, rows: Sequence[Row]) -> list[Row]:
        alone = [row | {"post": ""} for row in rows]
        return self.compare(name, AD_HOMINEM, alone, self.score(f"{name} without posts", alone))[:1]

    def accuracy_by(self, key: Callable[[Row], Any], rows: Sequence[Row], scores: Sequence[Scores]) -> list[Row]:
        groups, truth = np.array([str(key(row)) for row in rows]), np.array([bool(row["label"]) for row in rows])
        right = {system: flags == truth for system, _, flags in self.systems(HATE, rows, scores)}
        return [
            {"Group": group, "Rows": int((groups == group).sum())}
            | {system: share(hits[groups == group]) for system, hits in right.items()}
            for group in sorted(set(groups.tolist()))
        ]


def _tfidf(head: str, corpora: Corpora | None) -> Baseline:
    """Logistic regression on word 1- and 2-grams of the model-written rows, and of the sets' own train rows."""
    rows = [row | {"label": row[head]} for row in model_written("detection", "train")]
    rows += [row for name in _SETS[head] for row in corpora.rows(name, "train")] if corpora else []
    model = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        LogisticRegression(C=4, class_weight="balanced", solver="liblinear"),
    ).fit([row["text"] for row in rows], [row["label"] for row in rows])
    return lambda texts: model.predict_proba(texts)[:, 1]


def own_tables(path: Path, study: Study) -> Tables:
    rows = study.sample([record.labelled() for record in read_records(path)])
    if not rows:
        raise EngineError(f"{path} has no rows.")
    measurer = _Measurer(study, None)
    scores = measurer.score(path.name, rows)
    table = []
    for head in (AD_HOMINEM, HATE):
        if known := [index for index, row in enumerate(rows) if row[head] is not None]:
            table += measurer.compare("yours", head, [rows[i] for i in known], [scores[i] for i in known])
    yield "Detection", table
    if typed := [row for row in rows if row["types"]]:
        yield "Types", _types(measurer.detector, typed)


def public_tables(study: Study) -> Tables:
    corpora = open_corpora(study.data)
    measurer = _Measurer(study, corpora)
    for head, names in _SETS.items():
        for name in names:
            if not (rows := study.sample(corpora.rows(name, study.split))):
                continue
            scores = measurer.score(name, rows)
            yield name, measurer.compare(name, head, rows, scores)
            if head == AD_HOMINEM and any(row.get("post") for row in rows):
                yield f"{name}, without the posts", measurer.without_posts(name, rows)
            if name == HATECHECK:
                yield "HateCheck accuracy by function", measurer.accuracy_by(lambda row: row["function"], rows, scores)
                yield (
                    "HateCheck accuracy by target",
                    measurer.accuracy_by(lambda row: row["target"] or "none", rows, scores),
                )
    rows = study.sample(model_written("detection", study.split))
    scores = measurer.score("the model-written rows", rows)
    yield "Model-written rows", [row for head in _SETS for row in measurer.compare("written", head, rows, scores)]
    yield "Model-written rows, without the posts", measurer.without_posts("written", rows)
    yield "Types", _types(measurer.detector, [row for row in rows if row.get("types")])
    yield "Risks", _risks(rows, scores)
    yield "Stance", _stance(measurer.detector, model_written("stance", study.split))
    yield "Flags per 1,000 ordinary messages", [_ordinary(measurer, name, corpora) for name in CHAT]


def _ordinary(measurer: _Measurer, name: str, corpora: Corpora) -> Row:
    rows = measurer.study.sample(corpora.rows(name, measurer.study.split))
    scores = measurer.score(name, rows)
    table: Row = {"Set": name, "Rows": len(rows)}
    for level in Sensitivity:
        table[level] = share(np.array([one.kind(level) is not Kind.CHAT or bool(one.risks) for one in scores]), 1000)
    for system in measurer.baselines[HATE]:
        values = np.maximum(*(measurer.baselines[head][system]([row["text"] for row in rows]) for head in _SETS))
        table[system] = share(values >= 0.5, 1000)
    return table


def _types(detector: Detector, rows: Sequence[Row]) -> list[Row]:
    """On true attacks, flagged or not."""
    logits = detector.logits([message_of(row) for row in rows], screened=False).tolist()
    guessed = [ranked(named(one, outputs.TYPES)) for one in logits]
    truth, flags = (
        np.array([[name in types for name in AD_HOMINEM_TYPES] for types in column])
        for column in ([row["types"] for row in rows], guessed)
    )
    table: list[Row] = [
        {"Type": name, "Rows": int(truth[:, index].sum()), "F1": bootstrap(f1, truth[:, index], flags[:, index])}
        for index, name in enumerate(AD_HOMINEM_TYPES)
    ]
    macro = bootstrap(lambda one, other: float(np.mean([*map(f1, one.T, other.T)])), truth, flags)
    first = share(np.array([guess[0] in row["types"] for guess, row in zip(guessed, rows, strict=True)]))
    return [*table, {"Type": "mean", "Rows": len(rows), "F1": macro, "First type right": first}]


def _risks(rows: Sequence[Row], scores: Sequence[Scores]) -> list[Row]:
    table = []
    for risk in (category for category in Category if category.traits.safety and category.traits.heads):
        truth = np.array([set(risk.traits.heads) <= set(row.get("risks", ())) for row in rows])
        flags = np.array([risk in one.risks for one in scores])
        table.append(
            {
                "Risk": risk,
                "Rows": int(truth.sum()),
                "Recall": share(flags[truth]),
                "Flags per 1,000 others": share(flags[~truth], 1000),
            }
        )
    return table


def _stance(detector: Detector, rows: Sequence[Row]) -> list[Row]:
    lexicon = detector.lexicon
    pairs = [
        outputs.stance_pair(Kind(row["kind"]), clean(message_of(row), lexicon), clean_text(row["reply"], lexicon))
        for row in rows
    ]
    rejected = ~right_stance(detector.read(pairs)).numpy()
    stances = np.array([row["stance"] for row in rows])
    groups = {name: stances == name for name in ("good", *outputs.FAULTS)}
    groups["agree, apologise or praise"] = np.isin(stances, ["agree", "apologise", "praise"])
    return [
        {"Replies": name, "Rows": int(rows.sum()), "Rejected": share(rejected[rows])} for name, rows in groups.items()
    ]
