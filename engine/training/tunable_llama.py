"""The served Llama with a trainable adapter. On a CPU it learns faster than transformers' own does."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from engine.generation.llama import PROJECTIONS, Llama
from engine.models.blocks import Cache
from engine.models.checkpoint import Checkpoint
from engine.models.linear import Precision
from engine.training.frozen import speed_up_frozen


class _NoCache(Cache):
    def write(self, layer: int, keys: torch.Tensor, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return keys, values


class _Adapted(nn.Module):
    """LoRA of scale 1 for each projection that `frozen` joins. `gain` is the norm's, which `frozen` has folded in."""

    def __init__(self, frozen: nn.Module, pairs: list[tuple[torch.Tensor, torch.Tensor]], gain: torch.Tensor) -> None:
        super().__init__()
        self.frozen, self.gain = frozen, nn.Parameter(gain, requires_grad=False)
        self.downs, self.ups = (nn.ParameterList([pair[side].clone() for pair in pairs]) for side in (0, 1))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(0, -2)
        down, up = (torch.cat([*self.downs]) * self.gain).to(rows.dtype), torch.block_diag(*self.ups).to(rows.dtype)
        return self.frozen(rows).addmm_(rows @ down.T, up.T).unflatten(0, inputs.shape[:-1])


class TunableLlama(Llama):
    """Layers below `first` keep what `start` gave them, and need no backward pass. It predicts `vocabulary` alone."""

    def __init__(
        self,
        folder: Path,
        precision: Precision,
        rank: int,
        first: int,
        start: Mapping[str, torch.Tensor],
        vocabulary: torch.Tensor,
    ) -> None:
        self._kept = {name: tensor for name, tensor in start.items() if int(name.split(".")[2]) < first}
        source = Checkpoint(folder, self._kept)
        super().__init__(source, precision)
        self.head = precision.linear(self.get_parameter("head.weight")[vocabulary])

        def factors(name: str) -> tuple[torch.Tensor, torch.Tensor]:
            if f"{name}.lora_A" in start:
                return start[f"{name}.lora_A"], start[f"{name}.lora_B"]
            outputs, inputs = source[f"{name}.weight"].shape
            return torch.randn(rank, inputs) * (3 * inputs) ** -0.5, torch.zeros(outputs, rank)

        self._adapted: dict[tuple[str, ...], _Adapted] = {}
        for index in range(first, len(self.layers)):
            for own, (parts, norm) in PROJECTIONS.items():
                names = tuple(f"model.layers.{index}.{part}_proj" for part in parts)
                gain = source[f"model.layers.{index}.{norm}.weight"].float() if norm else torch.ones(1)
                self._adapted[names] = _Adapted(getattr(self.layers[index], own), [*map(factors, names)], gain)
                setattr(self.layers[index], own, self._adapted[names])
        self.to(precision.device)
        speed_up_frozen(self, precision.device)

    def read(
        self, tokens: torch.Tensor, positions: torch.Tensor, visible: torch.Tensor, scored: torch.Tensor
    ) -> torch.Tensor:
        """The logits at the `scored` places of one row, whose tokens see each other as `visible` says."""
        hidden = self.hidden(tokens[None], positions[None], visible[None, None], _NoCache(0, 0))[0, scored]
        return self.head(functional.rms_norm(hidden, hidden.shape[-1:], eps=self.epsilon)).float()

    def adapter(self) -> dict[str, torch.Tensor]:
        """All the adapter's tensors, named after the checkpoint's layers."""
        tensors = dict(self._kept)
        for names, adapted in self._adapted.items():
            for name, down, up in zip(names, adapted.downs, adapted.ups, strict=True):
                tensors |= {f"{name}.lora_A": down.data, f"{name}.lora_B": up.data}
        return tensors
