"""A model on disk: a folder of files, and the manifest.json that says what they are and how they were made."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from engine.models import flat_layout
from engine.models.files import GEDI, GENERATOR, INTENTS, JUDGE, LEXICON, SALIENCE, SCREEN, VETTER, load_part
from engine.models.hub import Pretrained
from engine.types import EngineError

SHIPPED = Path(__file__).parents[1] / "weights"
MANIFEST, MANIFEST_FORMAT = "manifest.json", 2
FILES = {
    "detector": (JUDGE, SCREEN, LEXICON),
    "intents": (INTENTS,),
    "second_opinion": (INTENTS,),
    "vetter": (VETTER,),
    "generator": (GENERATOR,),
    "gedi": (GEDI,),
    "salience": (SALIENCE,),
}
_KEYS = {
    "detector": ("heads", "thresholds"),
    "intents": ("heads", "thresholds"),
    "second_opinion": ("heads",),
    "vetter": ("heads",),
    "gedi": ("heads", "strengths"),
}
NOTHING = -20.0
"""The logit of a head that had nothing to read, or that a model lacks."""

Manifest = dict[str, Any]


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    paths: Mapping[str, Path]
    faults: tuple[str, ...] = ()

    @property
    def base(self) -> Pretrained:
        return Pretrained(**self.manifest["base"])

    def tensors(self, file: str) -> dict[str, torch.Tensor]:
        return load_part(self.paths[file])[0]


def open_model(name: str, *folders: Path | None) -> Model:
    """The model from the first of `folders` that has it, or else the shipped one."""
    folder, *others = [*filter(None, folders), SHIPPED]
    if not folder.is_dir():
        raise EngineError(f"The weights folder {folder} does not exist. Correct `weights`, or run `parley train`.")
    if (folder / name / MANIFEST).exists() or folder == SHIPPED:
        return Model(_read(folder / name / MANIFEST), {file: folder / name / file for file in FILES[name]})
    fallback = open_model(name, *others)
    if name == "vetter":
        return _judge_as_vetter(folder) or fallback
    flat = {file: folder / file for file in FILES[name] if (folder / file).exists()}
    if name != "detector":
        return Model(flat_layout.manifest(name, folder, fallback.manifest), {**fallback.paths, **flat})
    if JUDGE in flat:
        released = {file: SHIPPED / flat_layout.COMPANIONS / file for file in (SCREEN, LEXICON)}
        return Model(flat_layout.detector_manifest(folder), released | flat)
    return replace(fallback, faults=flat_layout.orphans(folder))


def _judge_as_vetter(folder: Path) -> Model | None:
    """Before there was a vetter, the judge had its heads. An operator may have refitted them."""
    if not ((folder / JUDGE).exists() or (folder / "detector" / MANIFEST).exists()):
        return None
    judge = open_model("detector", folder)
    manifest = {"base": judge.manifest["base"], "heads": judge.manifest["heads"]["judge"], "stages": []}
    return Model(manifest, {VETTER: judge.paths[JUDGE]}) if "stance:good" in manifest["heads"] else None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format": MANIFEST_FORMAT, **manifest}, indent=2)
    (folder / MANIFEST).write_text(f"{text}\n", encoding="utf-8")


def select_heads(
    tensors: Mapping[str, torch.Tensor], layer: str, stored: Sequence[str], wanted: Sequence[str]
) -> dict[str, torch.Tensor]:
    """`tensors` with the outputs of `layer` in the order of `wanted`. A head that is not `stored` never fires."""
    weight, bias = tensors[f"{layer}.weight"], tensors[f"{layer}.bias"]
    if len(stored) != len(bias):
        raise EngineError(f"A manifest names {len(stored)} heads, but its model has {len(bias)}. Train it again.")
    rows = [stored.index(head) if head in stored else -1 for head in wanted]
    weight, bias = functional.pad(weight, (0, 0, 0, 1)), functional.pad(bias, (0, 1), value=NOTHING)
    return {**tensors, f"{layer}.weight": weight[rows], f"{layer}.bias": bias[rows]}


def _read(path: Path) -> Manifest:
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        if manifest["format"] > MANIFEST_FORMAT:
            raise EngineError(f"{path} was made by a newer Parley. Upgrade Parley to use it.")
        if missing := {"base", "stages", *_KEYS.get(path.parent.name, ())} - manifest.keys():
            raise ValueError(f"it lacks {', '.join(sorted(missing))}")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise EngineError(f"Could not read {path}: {error}. Reinstall Parley, or train that model again.") from error
    return manifest
