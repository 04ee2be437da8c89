"""`parley train`: runs a recipe's stages in order, and goes on where a stopped run left off.

Each stage works on its own copy of its model, under `.progress` in the output folder. A model reaches the output
folder only after its last stage, so that its files always fit each other.
"""

import hashlib
import math
import random
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch

from engine.corpora import Corpora, open_corpora, text_key, written_files
from engine.models.device import choose_device
from engine.models.folders import FILES, Model, open_model, write_manifest
from engine.tables import report
from engine.training.detector import stages as detector
from engine.training.gedi.train import train_gedi
from engine.training.generator.train import train_generator
from engine.training.intents.train import train_intents
from engine.training.loop import Course, Outcome
from engine.training.recipe import Recipe, Stage, read_recipe
from engine.training.salience.train import train_salience
from engine.training.vetter.train import refit_vetter, train_vetter
from engine.training.workshop import Plan, Workshop
from engine.types import EngineError

PROGRESS = ".progress"


class StageKind(NamedTuple):
    model: str
    train: Callable[[Workshop], Outcome]
    steps: bool = True
    """Whether it learns step by step, and so takes a share of `--minutes`."""


KINDS = {
    "lexicon": StageKind("detector", detector.lexicon, steps=False),
    "judge": StageKind("detector", detector.judge),
    "screen": StageKind("detector", detector.screen),
    "own_judge": StageKind("detector", detector.own_judge),
    "own_screen": StageKind("detector", detector.own_screen),
    "calibration": StageKind("detector", detector.calibration, steps=False),
    "vetter": StageKind("vetter", train_vetter),
    "vetting": StageKind("vetter", refit_vetter, steps=False),
    "intents": StageKind("intents", train_intents),
    "second_opinion": StageKind("second_opinion", train_intents),
    "generator": StageKind("generator", train_generator),
    "gedi": StageKind("gedi", train_gedi),
    "salience": StageKind("salience", train_salience, steps=False),
}
_ON_OWN_ROWS = ("own_judge", "own_screen")
_STARTS_A_MODEL = ("lexicon", "intents", "second_opinion", "vetter", "generator", "gedi", "salience")


def run_recipe(parts: Sequence[str], plan: Plan) -> None:
    recipe, device = read_recipe(plan.recipe), choose_device(plan.settings)
    stages = _chosen(recipe, parts, plan)
    progress, weights, redo, capped = plan.out / PROGRESS, [plan.out, *filter(None, [plan.settings.weights])], set(), []
    try:
        progress.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EngineError(f"Could not make the folder {plan.out}: {error.strerror}. Choose another --out.") from error
    key, folders = _fingerprint(recipe, plan), []
    for index, (name, stage) in enumerate(stages.items()):
        kind, key = KINDS[stage.kind], text_key(f"{key}{stage}")
        folders.append(folder := progress / f"{text_key(name)[:4]}-{stage.kind}-{key}")
        if kind.model in redo:  # What it began from has changed.
            shutil.rmtree(folder, ignore_errors=True)
        if (folder / "done").exists():
            report(f"{name}: already done")
        else:
            report(f"{name}: training")
            shares = sum(KINDS[one.kind].model == kind.model and KINDS[one.kind].steps for one in stages.values())
            minutes = plan.minutes / max(shares, 1) if plan.minutes else math.inf
            course = Course(stage, recipe.seed + stage.draw, folder / "checkpoint.pt", minutes)
            redo.add(kind.model)
            # Tuning starts from the weights in use, not from an earlier tuning in the same output folder.
            sources = [one for one in weights if one is not plan.out or stage.kind not in _ON_OWN_ROWS]
            if not _run_stage(name, recipe, plan, course, device, sources).whole:
                capped.append(name)
        weights.insert(0, folder)
        if all(KINDS[later.kind].model != kind.model for later in [*stages.values()][index + 1 :]):
            _publish(folder / kind.model, plan.out / kind.model)
    if capped:
        report(f"--minutes cut these stages short: {', '.join(capped)}. The same command goes on with them.")
    else:
        for folder in folders:
            shutil.rmtree(folder)
        with suppress(OSError):  # It may hold another run's stages.
            progress.rmdir()
    report(f'Done. To use it, set `weights = "{plan.out}"` under [engine] in config.toml.')


def _chosen(recipe: Recipe, parts: Sequence[str], plan: Plan) -> dict[str, Stage]:
    """A part is a model or a kind of stage. With a server's own rows and no part named, only the detector is tuned."""
    if unknown := {stage.kind for stage in recipe.stages.values()} - KINDS.keys():
        raise EngineError(f"The recipe has a stage of kind {unknown.pop()}. The kinds are: {', '.join(KINDS)}.")
    parts = parts or (["detector"] if plan.rows else list(FILES))
    parts = [*parts, *["second_opinion"] * ("intents" in parts)]

    def wanted(kind: str) -> bool:
        if kind in ("calibration", "vetting") and kind in parts:
            return True
        if KINDS[kind].model == "detector" and plan.rows:
            return "detector" in parts and (kind in _ON_OWN_ROWS or (kind == "calibration" and bool(plan.data)))
        return KINDS[kind].model in parts and kind not in _ON_OWN_ROWS

    stages = {name: stage for name, stage in recipe.stages.items() if wanted(stage.kind)}
    if not stages:
        raise EngineError(f"The recipe has no stage for {', '.join(parts)}.")
    if any(stage.kind not in _ON_OWN_ROWS for stage in stages.values()):
        open_corpora(plan.data)
    elif not plan.data:
        report("Without --data, the thresholds stay as they were. Check them with `parley evaluate`.")
    return stages


def _run_stage(
    name: str, recipe: Recipe, plan: Plan, course: Course, device: torch.device, weights: Sequence[Path]
) -> Outcome:
    stage, root = course.stage, course.checkpoint.parent
    kind, corpora = KINDS[stage.kind], Corpora(plan.data, recipe.one_row_in)
    current, folder = open_model(kind.model, *weights), root / kind.model
    folder.mkdir(parents=True, exist_ok=True)
    paths = {file: shutil.copyfile(path, folder / file) for file, path in current.paths.items()}
    draft = Model(deepcopy(current.manifest), paths)
    random.seed(course.seed)
    torch.manual_seed(recipe.seed)
    outcome = kind.train(Workshop(plan, recipe, course, corpora, device, draft, weights))
    earlier = [] if stage.kind in _STARTS_A_MODEL and not stage.continues else draft.manifest["stages"]
    options = {"seed": recipe.seed, "one_row_in": recipe.one_row_in, "augment": plan.augment, "posts": plan.posts}
    record = {
        "recipe": {"stage": name, **asdict(stage), **options},
        "steps": outcome.steps,
        "data": dict(sorted(corpora.hashes.items())),
        "dev_score": outcome.dev_score and round(outcome.dev_score, 4),
    }
    write_manifest(folder, draft.manifest | {"stages": [*earlier, record]})
    if outcome.whole:
        (root / "done").touch()
        course.checkpoint.unlink(missing_ok=True)
    return outcome


def _fingerprint(recipe: Recipe, plan: Plan) -> str:
    """All but the stages that decides what a run makes. Progress under another fingerprint is not resumed."""
    files = [*written_files(), *filter(Path.is_file, filter(None, [plan.rows]))]
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
    sizes = [(path.name, path.stat().st_size) for path in sorted(plan.data.rglob("*.jsonl.gz"))] if plan.data else []
    options = (plan.generator or plan.settings.generator, plan.augment, plan.posts, plan.settings.weights)
    return text_key(repr((recipe.bases, recipe.seed, recipe.one_row_in, options, hashes, sizes)))


def _publish(source: Path, target: Path) -> None:
    """By way of a copy beside the target, so that a kill leaves no mix of old and new files."""
    new, old = (target.with_name(f".{target.name}.{age}") for age in ("new", "old"))
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    shutil.copytree(source, new)
    if target.exists():
        target.rename(old)
    new.rename(target)
    for other in old.iterdir() if old.exists() else ():
        if not (target / other.name).exists():  # The operator's own, such as a note.
            other.rename(target / other.name)
    shutil.rmtree(old, ignore_errors=True)
