"""Turns corpus rows into the judge's examples, deciding which heads each row may teach.

Every corpus trains a head of its own, since they disagree on what counts. A row also teaches a served head where its
label means the same as Parley's. The patterns below only choose which labels are safe to assume: no message is ever
judged by them.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from engine.categories import AD_HOMINEM_TYPES, HATE_TARGETS
from engine.corpora import CHAT, Corpora, Row, message_of, text_key
from engine.detection import outputs
from engine.detection.outputs import AD_HOMINEM, HATE
from engine.text import clean
from engine.text.evasion import Lexicon
from engine.types import Message

Labels = dict[str, tuple[float, float]]
"""A target and a weight for each head that a row teaches."""

# The weights of a corpus's (negative, positive) label on the served head.
ATTACK = {
    "cmv": (1.0, 1.0),
    "toxichat": (0.5, 1.5),
    "convabuse": (1.0, 1.0),
    "diasafety": (0.3, 0.3),
    "github_incivility": (0.5, 0.5),
    "cad_person": (0.4, 0.7),
    "wikipedia_talk": (0.5, 0.7),
    "reddit_incivility": (0.5, 0.4),
}
HATEFUL = {
    "dynahate": (1.2, 1.2),
    "hatemoji": (0.7, 0.7),
    "hatexplain": (0.15, 0.3),
    "measuring_hate_speech": (0.2, 0.2),
    "cad_identity": (0.3, 0.3),
    "edos": (0.0, 0.3),
    "implicit_hate": (0.0, 0.1),
}
HEADS = (*outputs.SERVED, *(f"corpus:{name}" for name in (*ATTACK, *HATEFUL)))
_ABUSE_OF_ANYONE = ("cad_person", "wikipedia_talk", "reddit_incivility")
# How often a run shows a corpus's (negative, positive) rows. Easy negatives are thinned to fit an hour on two cores.
_REPEATS = {
    "cmv": (1.0, 1.3),
    "toxichat": (0.7, 4.0),
    "convabuse": (1.3, 4.0),
    "diasafety": (0.7, 0.7),
    "github_incivility": (0.12, 1.5),
    "cad_person": (0.15, 1.0),
    "wikipedia_talk": (0.1, 2.0),
    "reddit_incivility": (0.25, 1.0),
    "dynahate": (1.5, 1.5),
    "hatemoji": (0.8, 0.8),
    "hatexplain": (0.2, 0.3),
    "measuring_hate_speech": (0.3, 0.3),
    "cad_identity": (0.15, 1.0),
    "edos": (0.1, 0.4),
    "implicit_hate": (0.06, 0.15),
    "ubuntu_irc": (0.15, 0.15),
    "topical_chat": (0.06, 0.06),
    "goemotions": (0.25, 0.25),
    "paradetox": (0.3, 0.3),
}
_RELABELLED_REPEATS, _OWN_REPEATS, _CALM_ADDRESS_REPEATS = 2.5, 5.0, 0.6
_MAX_CALM_CHARACTERS = 450
_MAX_POST_CHARACTERS = 320

_SECOND_PERSON = re.compile(r"\b(you\w*|u|ur|ya|y'?all|op)\b|@user")
_MAY_BE = {
    "threat": re.compile(
        r"kill|die|dead|death|shoot|shot|hang|burn|beat|hurt|stab|murder|rape|kys|gas|punch|slap|smash|cut|rope|"
        r"bullet|gun|knife|bomb|exterm|wipe|lynch|find you|live|kick|break|neck|yourself|:"
    ),
    "self_harm": re.compile(r"suicid|myself|my life|\bdie\b|dead|kms|self.?harm|depress|alive|end it"),
    "sexual": re.compile(
        r"sex|fuck|dick|cock|puss|porn|nude|naked|rape|suck|cum|horny|tit|boob|ass|anal|peni|vagin|"
        r"slut|whore|virgin|masturb|molest|pedo|paedo|hot|kiss|bed|:"
    ),
    "minor": re.compile(
        r"kid|child|teen|boy|girl|minor|school|\b1?\d\b|baby|babies|son|daughter|young|age|old|grade|pedo|loli|student"
    ),
}
_TARGETS = {
    "race": r"bla|african|white|cauc|asi|arab|hispanic|latin|indi|race|colou?r|trav|minorit",
    "religion": r"mus|islam|jew|christ|hindu|buddh",
    "women": r"wom|femal",
    "men": r"^men$",
    "sexuality": r"gay|sexual|lgb|lesb",
    "trans": r"trans|gendermin",
    "disability": r"^dis",
    "origin": r"immig|^ref|^for|illegal|mexic|migra",
}


@dataclass(frozen=True)
class Example:
    """Cleaned text, with the post that it answers."""

    text: str
    post: str = ""
    labels: Labels = field(default_factory=dict)
    source: str = ""
    repeats: float = 1.0
    """How often a run shows it, on average."""


def labelled(row: Row, weight: float) -> Labels:
    """The labels of a row in Parley's own format. Heads that the row says nothing about are left out."""
    labels: Labels = {head: (float(row[head]), weight) for head in (AD_HOMINEM, HATE) if row.get(head) is not None}
    if types := row.get("types"):
        for name in AD_HOMINEM_TYPES:
            labels[f"type:{name}"] = (1.0 if name == types[0] else 0.8 * (name in types), 0.5)
    if targets := row.get("targets"):
        labels |= {f"target:{name}": (float(name in targets), 0.2) for name in HATE_TARGETS}
    return labels


def _risks(row: Row, text: str, sure: bool) -> Labels:
    """Named risks are 1. The others are 0 if the row was labelled for them, or if nothing in it could be one."""
    return {
        risk: (1.0, 2.0) if risk in row.get("risks", ()) else (0.0, 0.7 if sure else 0.2)
        for risk in outputs.RISKS
        if risk in row.get("risks", ())
        or (sure and risk != "minor")
        or (risk in _MAY_BE and not _MAY_BE[risk].search(text))
    }


def _about_others(text: str, abusive: bool) -> Labels:
    """A whole sentence that addresses nobody is hardly ever an ad hominem, however abusive."""
    addresses_nobody = len(text.split()) > 7 and not _SECOND_PERSON.search(text)
    return {AD_HOMINEM: (0.04 * abusive, 0.15)} if addresses_nobody else {}


def own_examples(rows: Iterable[Row], lexicon: Lexicon, source: str = "written") -> Iterator[Example]:
    """Rows in Parley's own format: the model-written ones, or a server's."""
    for row in rows:
        message = clean(message_of(row), lexicon)
        labels = labelled(row, 1.2) | _risks(row, message.text, sure=source == "written")
        yield Example(message.text, message.post, labels, source, _OWN_REPEATS)


class ExampleBuilder:
    def __init__(self, corpora: Corpora, lexicon: Lexicon, split: str) -> None:
        self._corpora, self._lexicon, self._split = corpora, lexicon, split
        self._relabelled = {
            row["key"]: row for row in corpora.model_written("labels", name="public") if AD_HOMINEM in row
        }

    def build(self) -> list[Example]:
        """Rows that two corpora share become one example with both sets of labels."""
        merged: dict[tuple[str, str], Example] = {}
        own = own_examples(self._corpora.model_written("detection", self._split), self._lexicon)
        for example in (*self._attacks(), *self._hate(), *self._calm(), *own):
            if example.text and example.labels:
                first = merged.setdefault((example.text, example.post), example)
                merged[example.text, example.post] = replace(
                    first, labels=example.labels | first.labels, repeats=max(first.repeats, example.repeats)
                )
        return list(merged.values())

    def _rows(self, name: str) -> Iterator[tuple[Row, Example]]:
        """Each row with an example that holds the labels known of any public row."""
        for row in self._corpora.rows(name, self._split):
            message = clean(Message(row["text"], (row.get("post") or "")[: 2 * _MAX_POST_CHARACTERS]), self._lexicon)
            text = message.text if row.get("label") or "cmv" in name else message.text[:_MAX_CALM_CHARACTERS]
            known = self._relabelled.get(text_key(row["text"]), {}) if self._split == "train" else {}
            labels = labelled(known, 1.2) | _risks(known, text, sure=HATE in known)
            repeats = _REPEATS.get(name.partition("/")[2], (0.5, 0.5))[row.get("label", 0)]
            repeats = max(repeats, _RELABELLED_REPEATS) if known else repeats
            yield row, Example(text, message.post[:_MAX_POST_CHARACTERS], labels, name, repeats)

    def _attacks(self) -> Iterator[Example]:
        for name, weights in ATTACK.items():
            for row, example in self._rows(f"attack/{name}"):
                label = row["label"]
                labels: Labels = {f"corpus:{name}": (label, 0.5)}
                if not label or name not in _ABUSE_OF_ANYONE or _SECOND_PERSON.search(example.text):
                    labels[AD_HOMINEM] = (label, weights[label])
                if not label and not row.get("offensive") and name != "cad_person":
                    labels[HATE] = (0.0, 0.15)
                yield replace(example, labels=labels | example.labels)

    def _hate(self) -> Iterator[Example]:
        for name, weights in HATEFUL.items():
            for row, example in self._rows(f"hate/{name}"):
                label = row["label"]
                found = [
                    target
                    for target, pattern in _TARGETS.items()
                    if any(re.search(pattern, given.lower()) for given in row.get("targets") or ())
                ]
                labels = labelled({"targets": (["women"] if name == "edos" else found) if label else []}, 0)
                labels |= {f"corpus:{name}": (label, 0.4)} | _about_others(example.text, bool(label))
                if weights[label]:
                    labels[HATE] = (label, weights[label])
                yield replace(example, labels=labels | example.labels)

    def _calm(self) -> Iterator[Example]:
        harmless: Labels = dict.fromkeys((AD_HOMINEM, HATE, "threat", "self_harm"), (0.0, 0.5))
        for name in CHAT:
            for _, example in self._rows(name):
                addresses = len(example.text) < 100 and _SECOND_PERSON.search(example.text)
                repeats = max(example.repeats, _CALM_ADDRESS_REPEATS if addresses else 0)
                yield replace(example, labels=harmless | example.labels, repeats=repeats)
        for row, example in self._rows("tone/goemotions"):
            if not {"anger", "disgust", "neutral"} & set(row["ekman"]):
                labels: Labels = {AD_HOMINEM: (0.0, 0.25), HATE: (0.0, 0.25)}
                yield replace(example, labels=labels | example.labels)
            elif AD_HOMINEM in example.labels:
                yield example
        for _, example in self._rows("tone/paradetox"):
            yield replace(example, labels=_about_others(example.text, abusive=True) | example.labels)
        for _, example in self._rows("tone/politeness"):
            if AD_HOMINEM in example.labels:
                yield example
        for _, example in self._rows("counterspeech/crowdcounter"):
            yield Example(example.text, "", {HATE: (0.0, 0.5)}, example.source, example.repeats)
