"""A base model's files with an adapter merged in, read one tensor at a time to keep memory low."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from engine.models.hub import damaged


def _plain_name(stored: str) -> str:
    """Without the prefix of a pretraining wrapper, and with today's names for a norm's parts."""
    return re.sub(r"^(ro)?berta?\.", "", stored).replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


class Checkpoint:
    def __init__(self, folder: Path, adapter: Mapping[str, torch.Tensor] | None = None) -> None:
        self.folder = folder
        self.adapter = adapter or {}
        self._files: dict[str, tuple[Path, str]] = {}
        try:
            self.config: dict[str, Any] = json.loads((folder / "config.json").read_text(encoding="utf-8"))
            for path in folder.glob("model*.safetensors"):
                with safe_open(path, "pt") as file:
                    self._files |= {_plain_name(name): (path, name) for name in file.keys()}  # noqa: SIM118
        except (OSError, ValueError, SafetensorError) as error:
            raise damaged(folder, error) from error

    def __getitem__(self, name: str) -> torch.Tensor:
        path, stored = self._files[name]
        with safe_open(path, "pt") as file:
            return file.get_tensor(stored)

    @property
    def end_token(self) -> int:
        end = self.config["eos_token_id"]
        return int(end[0] if isinstance(end, list) else end)

    def merged(self, layer: str, weight: torch.Tensor | None = None) -> torch.Tensor:
        """The float32 weight of a linear layer, with its adapter, if it has one, added in."""
        weight = (self[f"{layer}.weight"] if weight is None else weight).to(torch.float32, copy=True)
        if f"{layer}.lora_A" in self.adapter:
            weight.addmm_(self.adapter[f"{layer}.lora_B"], self.adapter[f"{layer}.lora_A"])
        return weight
