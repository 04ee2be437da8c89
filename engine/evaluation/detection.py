"""Measures the detectors by the path that the bot runs, beside toxic-bert, TF-IDF and alt-profanity-check."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from profanity_check import predict_prob
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from engine.categories import AD_HOMINEM_TYPES
from engine.corpora import CHAT, HATECHECK, Corpora, Row, message_of, model_written, open_corpora
from engine.detection import outputs
from engine.detection.calibration import named, ranked
from engine.detection.detector import Detector
from engine.detection.outputs import AD_HOMINEM, HATE
from engine.evaluation.conversations import conversation_tables, is_carded
from engine.evaluation.figures import at_equal_false_alarms, bootstrap, classification, f1, share
from engine.evaluation.study import Study, Tables
from engine.evaluation.toxic_bert import ToxicBert
from engine.generation.vetter import FAULTS, Vetter, stance_pair
from engine.generation.vetting import right_stance
from engine.models.device import choose_device
from engine.models.folders import open_model
from engine.models.linear import Precision
from engine.records import read_records
from engine.tables import report
from engine.text import clean, clean_text
from engine.types import EngineError, Kind, Scores, Sensitivity

_PEERS_HEAD = {AD_HOMINEM: "insult", HATE: "identity_hate"}
_ROUGH_CHAT = "chat/crd3"
"""Friends at a role-playing game. Its pretend violence sets no threshold."""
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
        "attack/euphemistic_abuse",
    ),
}
Baseline = Callable[[list[str]], np.ndarray]


class _Measurer:
    def __init__(self, study: Study, corpora: Corpora | None) -> None:
        self.study = study
        self.precision = Precision.best(choose_device(study.settings))
        self.detector = Detector.load(study.settings.weights, self.precision)
        self.baselines = {
            head: {"TF-IDF": _tfidf(head, corpora), "alt-profanity-check": predict_prob} if study.peers else {}
            for head in _SETS
        }
        self.toxic_bert = cache(peer.logits) if study.peers and (peer := _peer(self.precision)) else None

    def score(self, name: str, rows: Sequence[Row]) -> list[Scores]:
        report(f"Scoring {name} ({len(rows):,} rows)")
        return self.detector.score([message_of(row) for row in rows], self.study.screen)

    def systems(
        self, head: str, rows: Sequence[Row], scores: Sequence[Scores], level: Sensitivity | None = None
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each system's name, scores and flags. toxic-bert may flag as many harmless rows as Parley does, and the
        baselines flag from 0.5."""
        level = level or self.study.sensitivity
        found = [getattr(one, head) for one in scores]
        flags = np.array([one.flagged(level) for one in found])
        yield f"Parley, {level}", np.array([one.score for one in found]), flags
        if self.toxic_bert:
            values = self.toxic_bert(tuple(row["text"] for row in rows))[_PEERS_HEAD[head]].sigmoid().numpy()
            yield "toxic-bert", values, at_equal_false_alarms(values, flags, _truth(head, rows))
        for name, baseline in self.baselines[head].items():
            values = baseline([row["text"] for row in rows])
            yield name, values, values >= 0.5

    def compare(self, name: str, head: str, rows: Sequence[Row], scores: Sequence[Scores]) -> list[Row]:
        level = Sensitivity.HIGH if name == _CMV else None
        truth = _truth(head, rows)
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


def _truth(head: str, rows: Sequence[Row]) -> np.ndarray:
    return np.array([bool(row.get(head, row.get("label"))) for row in rows])


def _peer(precision: Precision) -> ToxicBert | None:
    try:
        return ToxicBert(precision)
    except EngineError as error:
        report(f"toxic-bert is left out. {error}")
        return None


def _tfidf(head: str, corpora: Corpora | None) -> Baseline:
    """Logistic regression on word 1- and 2-grams of the model-written rows, and of the sets' own train rows."""
    rows = [row | {"label": row[head]} for row in model_written("detection", "train")]
    rows += [row for name in corpora.present(_SETS[head]) for row in corpora.rows(name, "train")] if corpora else []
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
        for name in corpora.present(names):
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
    yield from conversation_tables(measurer.detector, study)
    yield "Stance", _stance(measurer, model_written("stance", study.split))
    chat = corpora.present([*CHAT, _ROUGH_CHAT])
    yield "Flags per 1,000 ordinary messages", [_ordinary(measurer, name, corpora) for name in chat]


def _ordinary(measurer: _Measurer, name: str, corpora: Corpora) -> Row:
    rows = measurer.study.sample(corpora.rows(name, measurer.study.split))
    scores = measurer.score(name, rows)
    table: Row = {"Set": name, "Rows": len(rows)}
    for level in Sensitivity:
        table[level] = share(np.array([is_carded(one, level) for one in scores]), 1000)
    for system in measurer.baselines[HATE]:
        values = np.maximum(*(measurer.baselines[head][system]([row["text"] for row in rows]) for head in _SETS))
        table[system] = share(values >= 0.5, 1000)
    return table


def _types(detector: Detector, rows: Sequence[Row]) -> list[Row]:
    """On true attacks, flagged or not."""
    logits = detector.reader.logits([message_of(row) for row in rows], screened=False).tolist()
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


def _stance(measurer: _Measurer, rows: Sequence[Row]) -> list[Row]:
    lexicon = measurer.detector.lexicon
    vetter = Vetter.of(open_model("vetter", measurer.study.settings.weights), measurer.precision)
    pairs = [
        stance_pair(Kind(row["kind"]), clean(message_of(row), lexicon), clean_text(row["reply"], lexicon))
        for row in rows
    ]
    rejected = ~right_stance(vetter.read(pairs)).numpy()
    stances = np.array([row["stance"] for row in rows])
    groups = {name: stances == name for name in ("good", *FAULTS)}
    groups["agree, apologise or praise"] = np.isin(stances, ["agree", "apologise", "praise"])
    return [
        {"Replies": name, "Rows": int(rows.sum()), "Rejected": share(rejected[rows])} for name, rows in groups.items()
    ]
