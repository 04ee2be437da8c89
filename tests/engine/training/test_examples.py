"""What each kind of row teaches the judge."""

import gzip
import json
import os
from pathlib import Path

import pytest

from engine import EngineError
from engine.corpora import HATECHECK, Corpora, model_written
from engine.detection.outputs import AD_HOMINEM, HATE, PUT_DOWN
from engine.training.detector import labels
from engine.training.detector.overlap import overlapping, refuse_overlap
from engine.training.detector.scenes import scene_examples
from engine.training.heads import Batch, Example, banded


def taught(name, row, relabelled):
    return labels.reconciled(name, row, labels.by_corpus(name, row, "text"), labels.by_categories(relabelled, "text"))


def test_abuse_that_people_saw_never_becomes_a_negative():
    other = {"categories": ["other_abuse"]}
    assert AD_HOMINEM not in taught("abuse/jigsaw", {"label": 1, "insult": 1}, other)
    assert HATE not in taught("hate/hatexplain", {"label": 1}, other)
    assert taught("attack/cmv", {"label": 1}, {})[AD_HOMINEM][0] > 0.5
    assert taught("abuse/jigsaw", {"label": 1, "insult": 0, "obscene": 1}, {})[AD_HOMINEM][0] == 0


def test_toxic_bert_sets_the_degree_of_a_doubtful_insult_and_never_of_hate():
    row = {"categories": ["attack", "hate"], "unsure": True}
    low, high = (labels.by_categories(row | {"teacher": {"insult": score}}, "text") for score in (0.0, 1.0))
    assert low[AD_HOMINEM][0] < 0.5 < high[AD_HOMINEM][0] and low[HATE] == high[HATE]


def test_each_step_holds_short_middling_and_long_rows():
    batches = [Batch([], [Example(f"{size} {copy}")] * size) for copy in range(4) for size in (90, 20, 4)]
    steps = banded(batches, 3)
    assert [[len(batch.examples) for batch in step] for step in steps] == [[90, 20, 4]] * 4
    assert len({batch.examples[0].text for step in steps for batch in step}) == 12
    assert banded(batches[:2], 3) == [[batches[0]], [batches[1]]]


def test_a_mild_put_down_is_no_attack():
    mild = labels.by_categories({"mild": True}, "text")
    assert mild[AD_HOMINEM][0] < 0.5 < mild[PUT_DOWN][0]


def test_a_last_fragment_is_never_taught_as_abuse_by_itself(detector):
    said = [("i hate", []), ("all", []), ("elves", ["hate"])]
    scene = {"group": 1, "messages": [{"author": "vic", "text": text, "categories": found} for text, found in said]}
    hateful = {(one.context, one.text) for one in scene_examples([scene], detector.lexicon) if one.labels[HATE][0]}
    assert hateful == {("me: i hate me: all", "elves"), ("", "i hate all elves")}


def test_a_test_case_with_another_groups_name_is_refused(tmp_path):
    (tmp_path / "hate").mkdir()
    with gzip.open(tmp_path / f"{HATECHECK}.jsonl.gz", "wt") as file:
        for text in ("Down with gay people!", "Women should never be let near the biscuits."):
            file.write(json.dumps({"text": text, "split": "test"}) + "\n")
    refuse_overlap(["down with homework", "women should be let near the biscuits"], Corpora(tmp_path))
    with pytest.raises(EngineError, match="2 written rows repeat HateCheck"):
        refuse_overlap(["down with jews", "danes should never be let near the biscuits"], Corpora(tmp_path))


@pytest.mark.skipif("PARLEY_DATA" not in os.environ, reason="PARLEY_DATA does not name the public corpora")
def test_no_written_row_repeats_hatecheck():
    rows = [row for folder in ("detection", "messages", "mentions") for row in model_written(folder)]
    rows += [row for scene in model_written("conversations") for row in scene["messages"]]
    assert overlapping([row["text"] for row in rows], Corpora(Path(os.environ["PARLEY_DATA"]))) == []
