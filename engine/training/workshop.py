"""What the code of a stage is given."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from engine.corpora import Corpora
from engine.generation.prompt import Prompter
from engine.generation.writer import load_model, open_generator
from engine.models.files import LEXICON
from engine.models.folders import Model, open_model
from engine.models.hub import Pretrained
from engine.models.linear import Precision
from engine.text.evasion import Lexicon
from engine.training.loop import Course
from engine.training.recipe import Recipe, Stage
from engine.types import EngineError, EngineSettings


@dataclass(frozen=True)
class Plan:
    """The options of `parley train`."""

    settings: EngineSettings
    data: Path | None
    rows: Path | None
    out: Path
    generator: str = ""
    minutes: float | None = None
    augment: bool = True
    posts: bool = True
    recipe: Path | None = None


@dataclass(frozen=True)
class Workshop:
    plan: Plan
    recipe: Recipe
    course: Course
    corpora: Corpora
    device: torch.device
    draft: Model
    """A copy of the model as the last stage left it. The stage changes its files and its manifest in place."""
    weights: Sequence[Path]
    """Where the other models are looked for, the newest first."""

    @property
    def stage(self) -> Stage:
        return self.course.stage

    def lexicon(self) -> Lexicon:
        return Lexicon.load(open_model("detector", *self.weights).paths[LEXICON])

    def base(self, model: str) -> Pretrained:
        """The draft's base if the stage continues. Otherwise the recipe's, which then becomes the draft's."""
        if not self.stage.continues:
            if model not in self.recipe.bases:
                raise EngineError(f"The recipe needs `{model}` under [bases].")
            base, other = self.recipe.bases[model], self.generator_name if model == "generator" else ""
            self.draft.manifest["base"] = asdict(base if other in ("", base.name) else Pretrained(other))
        return self.draft.base

    @property
    def generator_name(self) -> str:
        return self.plan.generator or self.plan.settings.generator

    def generator(self) -> tuple[Prompter, torch.Tensor]:
        """The tokenizer and embeddings that the draft, a GeDi or a salience table, is made for."""
        base, source = open_generator(*self.weights, name=self.generator_name)
        self.draft.manifest["base"] = asdict(base)
        return Prompter(source.folder, source.end_token), load_model(source, Precision(torch.device("cpu"))).embeddings
