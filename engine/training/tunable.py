"""The served encoder with a trainable adapter, so that training runs the same lean layers as serving."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import nn

from engine.detection.encoder import PROJECTIONS, Encoder
from engine.models.checkpoint import Checkpoint
from engine.models.device import fast_bfloat16
from engine.models.linear import Precision
from engine.training.frozen import speed_up_frozen

RANK = 32
_FROZEN_SHARE = 0.25


class _Adapted(nn.Module):
    """LoRA of scale 1 around a frozen layer."""

    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        outputs, inputs = frozen.weight.shape
        self.down = nn.Parameter(torch.randn(RANK, inputs) * inputs**-0.5)
        self.up = nn.Parameter(torch.zeros(outputs, RANK))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(0, -2)
        result = self.frozen(rows).addmm_(rows @ self.down.to(rows.dtype).T, self.up.to(rows.dtype).T)
        return result.unflatten(0, inputs.shape[:-1])


class TunableEncoder(Encoder):
    """The lowest layers stay as they are, which spares their backward pass."""

    head: nn.Linear

    def __init__(
        self,
        folder: Path,
        device: torch.device,
        heads: int,
        start: Mapping[str, torch.Tensor] | None,
        mean: bool = False,
    ) -> None:
        width = Checkpoint(folder).config["hidden_size"]
        head = start or {"head.weight": torch.randn(heads, width) * 0.01, "head.bias": torch.full((heads,), -1.0)}
        source = Checkpoint(folder, {name: head[name] for name in ("head.weight", "head.bias")})
        precision = Precision(device, torch.bfloat16 if fast_bfloat16(device) else torch.float32)
        super().__init__(source, precision, heads, mean)
        self.requires_grad_(False)
        self.head = nn.Linear(width, heads)
        self.head.load_state_dict({part: head[f"head.{part}"] for part in ("weight", "bias")})
        self._adapted: dict[tuple[str, ...], _Adapted] = {}
        for index in range(int(_FROZEN_SHARE * len(self.layers)), len(self.layers)):
            for own, parts in PROJECTIONS.items():
                names = tuple(f"encoder.layer.{index}.{part}" for part in parts)
                self._adapted[names] = adapted = _Adapted(getattr(self.layers[index], own))
                setattr(self.layers[index], own, adapted)
                if start:
                    adapted.down.data.copy_(start[f"{names[0]}.lora_A"])
                    adapted.up.data.copy_(torch.cat([start[f"{name}.lora_B"] for name in names]))
        self.to(device)
        speed_up_frozen(self.layers, device)

    def adapter(self) -> dict[str, torch.Tensor]:
        """The trained tensors, named after the checkpoint's layers."""
        tensors = {f"head.{name}": tensor for name, tensor in self.head.state_dict().items()}
        for names, adapted in self._adapted.items():
            for name, up in zip(names, adapted.up.data.chunk(len(names)), strict=True):
                tensors |= {f"{name}.lora_A": adapted.down.data, f"{name}.lora_B": up}
        return tensors
