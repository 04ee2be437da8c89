"""Frozen layers in int8, both ways, which speeds up training on a processor that lacks bfloat16."""

from typing import Any

import torch
from torch import nn

from engine.models.device import fast_bfloat16, has_vnni
from engine.models.linear import Int8Linear, fits_int8


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, layer: "FrozenInt8") -> torch.Tensor:
        context.layer = layer
        return layer.ahead(inputs)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.layer.back(gradients[0]), None


class FrozenInt8(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.ahead = Int8Linear(layer.weight.data, None if layer.bias is None else layer.bias.data)
        self.back = Int8Linear(layer.weight.data.T, None)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return _Product.apply(inputs, self)


def speed_up_frozen(blocks: nn.Module, device: torch.device) -> None:
    """Without VNNI the gradients would have 7 bits, so those processors stay in float32."""
    if device.type != "cpu" or fast_bfloat16(device) or not has_vnni():
        return
    for name, layer in list(blocks.named_modules()):
        if isinstance(layer, nn.Linear) and not layer.weight.requires_grad and all(map(fits_int8, layer.weight.shape)):
            blocks.set_submodule(name, FrozenInt8(layer))
