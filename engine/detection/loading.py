"""Builds the detector's two networks from its folder. Heads are found by name, whatever their order there."""

from typing import Any

import torch

from engine.categories import Category
from engine.detection.calibration import Calibration
from engine.detection.networks import Screen
from engine.detection.outputs import ALARMS, PUT_DOWN, SERVED
from engine.detection.reading import Reader
from engine.models.checkpoint import Checkpoint
from engine.models.encoders import load_encoder
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.files import JUDGE, LEXICON, SCREEN, load_part
from engine.models.folders import Model, select_heads
from engine.models.linear import Precision
from engine.text.evasion import Lexicon
from engine.types import EngineError


def load_judge(model: Model, precision: Precision) -> tuple[Any, Vocabulary]:
    adapter = select_heads(model.tensors(JUDGE), "head", model.manifest["heads"]["judge"], SERVED)
    source = Checkpoint(model.base.fetch(), adapter)
    return load_encoder(source, precision), Vocabulary(source)


def load_screen(model: Model, words: torch.Tensor) -> Screen:
    tensors, shape = load_part(model.paths[SCREEN])
    screen = Screen(words, shape["width"], shape["layers"]).to(words.device)
    try:
        screen.load_state_dict(select_heads(tensors, "head.3", model.manifest["heads"]["screen"], ALARMS))
    except RuntimeError:
        raise EngineError(
            f"{model.paths[SCREEN]} does not fit the judge's base. Run `parley train detector`."
        ) from None
    return screen


def load_reader(model: Model, precision: Precision) -> Reader:
    judge, vocabulary = load_judge(model, precision)
    screen, calibration = load_screen(model, judge.words), Calibration.of(model.manifest["thresholds"])
    screen.fold()
    lexicon, screen = Lexicon.load(model.paths[LEXICON]), screen.to(precision.dtype).eval()
    return Reader(lexicon, vocabulary, judge, screen, calibration, precision.device, PUT_DOWN in _heads(model))


def lacks(model: Model) -> tuple[str, ...]:
    """A fault for each thing that the model cannot do, and for each file of its folder that goes unused."""
    heads = _heads(model)
    missing = [one.traits.title for one in Category if not heads.issuperset(one.traits.heads)]
    faults = [f"The detector's weights have no head for {title}, so that is not checked." for title in missing]
    if PUT_DOWN not in heads:
        faults.append("The detector's weights cannot read conversations, so pile-ons and banter go unnoticed.")
    return (*(f"{fault} Train them again." for fault in faults), *model.faults)


def _heads(model: Model) -> set[str]:
    return set(model.manifest["heads"]["judge"]) & set(model.manifest["heads"]["screen"])
