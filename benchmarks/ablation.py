"""Measures what the paper's augmentation and the post add, by training three small judges on the same pairs.

python -m benchmarks.ablation CORPORA_FOLDER
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from engine.corpora import Corpora, Row, message_of, model_written
from engine.detection.networks import run_rows
from engine.detection.outputs import AD_HOMINEM, INDEX
from engine.detection.windows import WINDOW, frame
from engine.evaluation.figures import auc, bootstrap, f1
from engine.models import files
from engine.models.checkpoint import Checkpoint
from engine.models.device import choose_device
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.folders import open_model
from engine.tables import print_table
from engine.text.evasion import Lexicon
from engine.training.detector.augment import Augmenter
from engine.training.detector.examples import example_of
from engine.training.detector.sources import HEADS
from engine.training.heads import Example, Syllabus, train_heads
from engine.training.loop import Course, mixed_precision
from engine.training.recipe import read_recipe
from engine.training.tunable_encoder import TunableEncoder
from engine.types import EngineSettings

_SETS = ("attack/cmv", "attack/toxichat", "attack/convabuse", "written")
_ARMS = {"Both": (True, True), "No augmentation": (False, True), "No posts": (False, False)}
_ROWS_OF_A_CLASS = {"train": 500, "dev": 30, "test": 150}


def pairs(corpora: Corpora, split: str) -> Iterator[Example]:
    """As many attacks as calm answers from each set, as in the paper."""
    lexicon = Lexicon.load(open_model("detector").paths[files.LEXICON])
    for name in _SETS:
        rows = model_written("detection", split) if name == "written" else corpora.rows(name, split)
        classes = [
            [row for row in rows if row.get("post") and row.get(AD_HOMINEM, row.get("label")) == label]
            for label in (0, 1)
        ]
        count = min(_ROWS_OF_A_CLASS[split], *map(len, classes))
        for label, members in enumerate(classes):
            for row in random.Random(0).sample(members, count):
                example = example_of(message_of(row), lexicon, name)
                if example.text:
                    yield replace(example, labels={AD_HOMINEM: (label, 1.0)})


def measure(splits: Sequence[Sequence[Example]], swap_posts: bool, use_posts: bool) -> Row:
    train, dev, test = ([one if use_posts else replace(one, context="") for one in split] for split in splits)
    random.seed(0)
    torch.manual_seed(0)
    recipe, device = read_recipe(None), choose_device(EngineSettings())
    base, stage = recipe.bases["detector"], replace(recipe.stages["judge"], steps=0, passes=1, checks=1)
    judge, tokenizer = TunableEncoder(base, len(HEADS), stage, device), Vocabulary(Checkpoint(base.fetch()))
    with TemporaryDirectory() as folder:
        course = Course(stage, recipe.seed, Path(folder, "checkpoint.pt"))
        one_pass = Augmenter(train, swap_posts, use_posts).one_pass
        train_heads(judge, tokenizer, Syllabus(HEADS, one_pass, dev, [(name, AD_HOMINEM) for name in _SETS]), course)
    texts, posts = tokenizer.encode([one.text for one in test]), tokenizer.encode([one.context for one in test])
    rows = [frame(text[:WINDOW], post) for text, post in zip(texts, posts, strict=True)]
    with mixed_precision(device):
        logits = run_rows(judge, rows, device, 2048)[:, INDEX[AD_HOMINEM]].numpy()
    truth = np.array([bool(one.labels[AD_HOMINEM][0]) for one in test])
    sizes = {"Train rows": len(train), "Test rows": len(test)}
    return sizes | {"F1": bootstrap(f1, truth, logits > 0), "AUC": bootstrap(auc, truth, logits)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    corpora = Corpora(parser.parse_args().data)
    splits = [list(pairs(corpora, split)) for split in _ROWS_OF_A_CLASS]
    print_table("Ablation", [{"Judge": name, **measure(splits, *arm)} for name, arm in _ARMS.items()], False)


if __name__ == "__main__":
    main()
