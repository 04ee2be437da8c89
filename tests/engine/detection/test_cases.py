"""The shipped detector on hard cases and on real abuse. The cases are model-written, and nothing trains on them."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from engine import Kind, Sensitivity
from engine.corpora import Corpora, message_of, scene_messages

MEDIUM = Sensitivity.MEDIUM


def cases(name):
    return [*map(json.loads, Path(__file__).with_name(f"{name}_cases.jsonl").read_text("utf-8").splitlines())]


def is_right(scores, expected):
    if expected == "none":
        return scores.kind(MEDIUM) is Kind.CHAT and not scores.risks
    if expected == "distress":
        return bool({"distress", "self_harm"} & set(scores.risks))
    return expected in scores.risks or (expected in list(Kind) and getattr(scores, expected).flagged(MEDIUM))


def check(name, rows, scores):
    """Each case is right, but for those that are listed as known failures. Arithmetic differs a little by processor."""
    known = set(Path(__file__).with_name("known_failures.txt").read_text("utf-8").split())
    wrong = {
        f"{name}:{line}"
        for line, (row, one) in enumerate(zip(rows, scores, strict=True), 1)
        if not is_right(one, row["expect"])
    }
    assert len(wrong - known) <= len(rows) // 40, sorted(wrong - known)


def last_message(scene):
    message = scene_messages(scene)[-1]
    return replace(message, text=message.text.removeprefix("@Parley "), to_parley=message.text.startswith("@Parley "))


def test_reported_kinds_of_failure(detector):
    rows = cases("reported")
    check("reported", rows, detector.score([*map(message_of, rows)]))


def test_conversations(detector):
    rows = cases("conversation")
    check("conversation", rows, detector.score([*map(last_message, rows)]))


@pytest.mark.skipif("PARLEY_DATA" not in os.environ, reason="PARLEY_DATA does not name the public corpora")
@pytest.mark.parametrize(("name", "least"), [("attack/convabuse", 0.35), ("attack/cmv", 0.5), ("hate/dynahate", 0.6)])
def test_real_abuse_is_caught(detector, name, least):
    rows = Corpora(Path(os.environ["PARLEY_DATA"])).rows(name, "dev")
    abusive = [message_of(row) for row in rows if row["label"] and len(row["text"]) < 200][:60]
    assert sum(not is_right(one, "none") for one in detector.score(abusive)) >= least * len(abusive) > 10
