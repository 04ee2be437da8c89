"""Frozen layers in int8, both ways, which speeds up training on a CPU."""

from functools import partial
from typing import Any

import torch
from torch import nn

from engine.models.linear import Int8Linear, fits_int8, int8_works, quantise, rotate

_LEVELS = 125
"""Short of 127, so that rounding in bfloat16 cannot overflow."""


class _Bfloat16Int8(nn.Module):
    """`Int8Linear` for bfloat16 inputs. oneDNN takes them unsigned only: signed ones run hundreds of times slower."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        whole, scales = quantise(weight.float())
        zeros = torch.zeros(len(scales), dtype=torch.long)
        self._weights, self._bias = (torch.ops.onednn.qlinear_prepack(whole, None), scales, zeros), bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rotated = rotate(inputs.bfloat16())
        steps = rotated.abs().amax(-1, keepdim=True).clamp_(min=1e-12) / _LEVELS
        whole = rotated.div_(steps).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(128)
        product = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 128, *self._weights, None, 1.0, 0, torch.bfloat16, "none", [], ""
        )
        return product * steps if self._bias is None else torch.addcmul(self._bias, product, steps)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, layer: "FrozenInt8") -> torch.Tensor:
        context.layer = layer
        return layer.ahead(inputs)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.layer.back(gradients[0]), None


class _AdaptedProduct(torch.autograd.Function):
    """A frozen layer and its adapter as one step, which adds in place where autograd would make a copy."""

    @staticmethod
    def forward(
        context: Any, inputs: torch.Tensor, down: torch.Tensor, up: torch.Tensor, layer: "FrozenInt8"
    ) -> torch.Tensor:
        narrow = inputs @ down.T
        context.layer = layer
        context.save_for_backward(inputs, narrow, down, up)
        return layer.ahead(inputs).addmm_(narrow, up.T)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (inputs, narrow, down, up), gradient = context.saved_tensors, gradients[0].contiguous()
        inner = gradient @ up
        before = context.layer.back(gradient).addmm_(inner, down) if context.needs_input_grad[0] else None
        return before, inner.T @ inputs, (narrow.T @ gradient).T, None


class FrozenInt8(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        linear = _Bfloat16Int8 if layer.weight.dtype == torch.bfloat16 else Int8Linear
        self.ahead = linear(layer.weight.data, None if layer.bias is None else layer.bias.data)
        self.back = linear(layer.weight.data.T, None)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return _Product.apply(inputs, self)

    def adapted(self, down: torch.Tensor, up: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        """With an adapter of scale 1 added, for float32 inputs."""
        return _AdaptedProduct.apply(inputs.flatten(0, -2), down, up, self).unflatten(0, inputs.shape[:-1])


def speed_up_frozen(blocks: nn.Module, device: torch.device) -> None:
    """Even with the 7 bits that AVX2 allows, the generator's gradient has a cosine of 0.99 to the exact one."""
    if device.type != "cpu" or not int8_works():
        return
    for name, layer in list(blocks.named_modules()):
        if isinstance(layer, nn.Linear) and not layer.weight.requires_grad and all(map(fits_int8, layer.weight.shape)):
            blocks.set_submodule(name, frozen := FrozenInt8(layer))
            owner: Any = blocks.get_submodule(name.rpartition(".")[0])
            if name.endswith(".base_layer") and layer.weight.dtype == torch.float32:
                owner.forward = partial(frozen.adapted, owner.lora_A.default.weight, owner.lora_B.default.weight)
