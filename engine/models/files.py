"""Trained parts on disk. Each is a safetensors file that carries its own description and format version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from engine.types import EngineError

SHIPPED = Path(__file__).parents[1] / "weights"
FORMAT = 1
JUDGE, SCREEN, CALIBRATION, LEXICON = "judge.safetensors", "screen.safetensors", "calibration.json", "lexicon.txt"
INTENTS = "intents.safetensors"
GENERATOR, GEDI, SALIENCE = "generator.safetensors", "gedi.safetensors", "salience.safetensors"


def locate(name: str, folder: Path | None) -> Path:
    """The operator's own copy of a part if there is one, else the shipped one."""
    if folder is not None and not folder.is_dir():
        raise EngineError(f"The weights folder {folder} does not exist. Correct `weights`, or run `parley train`.")
    return folder / name if folder is not None and (folder / name).exists() else SHIPPED / name


def save_part(path: Path, tensors: Mapping[str, torch.Tensor], about: Mapping[str, Any]) -> None:
    """Write atomically, in half precision."""
    path.parent.mkdir(parents=True, exist_ok=True)
    halves = {name: tensor.detach().to("cpu", torch.float16).contiguous() for name, tensor in tensors.items()}
    draft = path.with_suffix(".part")
    save_file(halves, draft, {"parley": json.dumps({"format": FORMAT, **about})})
    draft.chmod(0o644)
    draft.replace(path)


def load_part(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            about = json.loads(file.metadata()["parley"])
            tensors = {name: file.get_tensor(name).float() for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise EngineError(f"Could not read {path}: {error}. Reinstall Parley, or train that part again.") from error
    if about["format"] > FORMAT:
        raise EngineError(f"{path} was made by a newer Parley. Upgrade Parley to use it.")
    return tensors, about
