"""Gives each base that the judge could have the same short training, and compares them on dev rows.

python -m benchmarks.base_trial CORPORA_FOLDER
"""

import argparse
import random
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from engine.corpora import Corpora, Row
from engine.evaluation.toxic_bert import TOXIC_BERT
from engine.models import files
from engine.models.checkpoint import Checkpoint
from engine.models.device import choose_device
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.folders import open_model
from engine.models.hub import Pretrained
from engine.tables import print_table
from engine.text.evasion import Lexicon
from engine.training.detector.augment import Augmenter
from engine.training.detector.examples import public_examples, written_examples
from engine.training.detector.sources import HEADS
from engine.training.detector.stages import CHOSEN_ON
from engine.training.heads import Example, Syllabus, train_heads
from engine.training.loop import Course
from engine.training.recipe import Stage, read_recipe
from engine.training.tunable_encoder import TunableEncoder
from engine.types import EngineSettings

_MODERN_BERT = Pretrained("answerdotai/ModernBERT-base", "8949b909ec900327062f0ebf497f51aef5e6f0c8")
_ROWS, _DEV_ONE_IN = 3500, 3
_STAGE = Stage("judge", batch_tokens=512, rate=5e-4, frozen_share=0.25)


def trial(base: Pretrained, train: Sequence[Example], dev: Sequence[Example]) -> Row:
    torch.manual_seed(0)
    judge, started = TunableEncoder(base, len(HEADS), _STAGE, choose_device(EngineSettings())), time.monotonic()
    with TemporaryDirectory() as folder:
        course = Course(_STAGE, 0, Path(folder, "checkpoint.pt"))
        syllabus = Syllabus(HEADS, lambda: train, dev, CHOSEN_ON)
        outcome = train_heads(judge, Vocabulary(Checkpoint(base.fetch())), syllabus, course)
    return {"Base": base.name, "Mean dev AUC": outcome.dev_score, "Minutes": (time.monotonic() - started) / 60}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    corpora, lexicon = Corpora(parser.parse_args().data), Lexicon.load(open_model("detector").paths[files.LEXICON])
    random.seed(0)
    train = [*public_examples(corpora, lexicon, "train", rarest=0.5), *written_examples(corpora, lexicon, "train")]
    names = [name for name, _ in CHOSEN_ON if "/" in name]
    dev = [*public_examples(corpora, lexicon, "dev", names), *written_examples(corpora, lexicon, "dev")]
    train = random.sample(Augmenter(train, share=0.1).one_pass(), _ROWS)
    dev = [one for one in dev if len(one.text) < 200][::_DEV_ONE_IN]
    bases = (read_recipe(None).bases["detector"], TOXIC_BERT, _MODERN_BERT)
    print_table("Bases", [trial(base, train, dev) for base in bases], False)


if __name__ == "__main__":
    main()
