"""The files of trained tensors. Each carries its format version, and what else it takes to rebuild its network."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from engine.types import EngineError

FORMAT = 1
JUDGE, SCREEN, LEXICON, INTENTS = "judge.safetensors", "screen.safetensors", "lexicon.txt", "intents.safetensors"
VETTER = "vetter.safetensors"
GENERATOR, GEDI, SALIENCE = "generator.safetensors", "gedi.safetensors", "salience.safetensors"


def save_part(path: Path, tensors: Mapping[str, torch.Tensor], about: Mapping[str, Any] | None = None) -> None:
    """Write atomically, in half precision."""
    path.parent.mkdir(parents=True, exist_ok=True)
    halves = {name: tensor.detach().to("cpu", torch.float16).contiguous() for name, tensor in tensors.items()}
    draft = path.with_suffix(".part")
    save_file(halves, draft, {"parley": json.dumps({"format": FORMAT, **(about or {})})})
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
