"""Builds the detector's two networks from its folder. Heads are found by name, whatever their order there."""

from typing import Any

import torch

from engine.categories import Category
from engine.detection.networks import Screen
from engine.detection.outputs import ALARMS, SERVED
from engine.models.checkpoint import Checkpoint
from engine.models.encoders import load_encoder
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.files import JUDGE, SCREEN, load_part
from engine.models.folders import Model, select_heads
from engine.models.linear import Precision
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


def lacks(model: Model) -> tuple[str, ...]:
    """A fault for each category that the model has no head for."""
    heads = set(model.manifest["heads"]["judge"]) & set(model.manifest["heads"]["screen"])
    return tuple(
        f"The detector's weights have no head for {category.traits.title}, so that is not checked. Train them again."
        for category in Category
        if not heads.issuperset(category.traits.heads)
    )
