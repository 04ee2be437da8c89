"""Reads a recipe: the bases, and the row of stages that makes the models from them."""

import tomllib
from pathlib import Path

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from engine.models.hub import Pretrained
from engine.types import EngineError

RECIPE = Path(__file__).with_name("recipe.toml")
_STRICT = ConfigDict(extra="forbid")


@dataclass(frozen=True, config=_STRICT)
class Stage:
    kind: str
    continues: bool = False
    """Whether it goes on from the model as it is, rather than from the base."""
    steps: int = Field(default=0, ge=0)
    passes: int = Field(default=1, ge=1)
    """Over the data, for a stage without `steps`."""
    batch_tokens: int = Field(default=1024, ge=1)
    bands: int = Field(default=1, ge=1)
    """For a classifier: a step adds up this many batches, one from each band of lengths. With one batch a step, a
    hundred short rows move the weights no further than five long ones."""
    rate: float = Field(default=0.0, ge=0)
    """It warms up to this, and decays to zero by the last step."""
    checks: int = Field(default=1, ge=1)
    """How often the weights are scored on dev rows. The best are kept."""
    rank: int = Field(default=32, ge=1)
    frozen_share: float = Field(default=0.0, ge=0, lt=1)
    draw: int = 0
    """Added to the seed, so that a stage which goes on over the same data sees other rows of it, in another order."""
    data: tuple[str, ...] = ()
    """For the generator: which files of training/data it learns from."""


@dataclass(frozen=True, config=_STRICT)
class Recipe:
    bases: dict[str, Pretrained]
    stages: dict[str, Stage]
    seed: int = 0
    one_row_in: int = Field(default=1, ge=1)
    """Thins all the data, for a quick trial."""


def read_recipe(path: Path | None) -> Recipe:
    path = path or RECIPE
    try:
        return TypeAdapter(Recipe).validate_python(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        fault = error.errors()[0]
        raise EngineError(f"In {path}, {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
    except (OSError, ValueError) as error:
        raise EngineError(f"Could not read {path}: {error}.") from None
