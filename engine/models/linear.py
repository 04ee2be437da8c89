"""Serving-time linear layers: int8 on a CPU, bfloat16 on a GPU."""

import logging
import platform
import warnings
from dataclasses import dataclass
from functools import cache

import torch
from torch import nn

from engine.models.device import fast_bfloat16, has_vnni

_BLOCK = 64
_X86 = ("x86_64", "amd64")
_MOST_ERROR = 0.05

log = logging.getLogger(__name__)


@cache
def _hadamard(dtype: torch.dtype) -> torch.Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < _BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return (matrix / _BLOCK**0.5).to(dtype)


def fits_int8(inputs: int) -> bool:
    return inputs % _BLOCK == 0


def rotate(values: torch.Tensor) -> torch.Tensor:
    """Rotate each row in blocks, which leaves the product of two rows as it was."""
    return (values.reshape(-1, _BLOCK) @ _hadamard(values.dtype)).view(values.shape)


def quantise(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The rotated weights as int8, and each output channel's scale."""
    rotated = rotate(weight)
    scales = torch.maximum(rotated.amax(1), -rotated.amin(1)).clamp(min=1e-8) / 127
    return rotated.div_(scales[:, None]).round_().to(torch.int8), scales


class Int8Linear(nn.Module):
    """Weights scaled by output channel and inputs by row, so that a row's result is the same in any batch.

    Both are first rotated, which spreads the few huge activations of a transformer that would otherwise use up the
    whole int8 range.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._bias = bias
        whole, scales = quantise(weight)
        # Builds for Arm list fbgemm too, but cannot run it.
        self._on_x86 = platform.machine().lower() in _X86 and "fbgemm" in torch.backends.quantized.supported_engines
        self._on_x86 &= torch.backends.quantized.engine != "qnnpack"
        torch.backends.quantized.engine = "fbgemm" if self._on_x86 else "qnnpack"
        with warnings.catch_warnings(action="ignore"):  # torch announces that these kernels will move to torchao
            zeros = torch.zeros(len(scales), dtype=torch.long)
            self._packed = torch.ops.quantized.linear_prepack(
                torch._make_per_channel_quantized_tensor(whole, scales.double(), zeros, 0), None
            )
        # Without VNNI, x86 sums pairs of products in 16 bits, which only 7-bit inputs cannot overflow.
        self._levels = 127 if has_vnni() else 63

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rotated = rotate(inputs)
        peaks = torch.maximum(rotated.amax(-1, keepdim=True), -rotated.amin(-1, keepdim=True)).clamp_(min=1e-8)
        if self._on_x86:
            product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default(
                rotated.div_(peaks), 1 / self._levels, self._levels + 1, self._packed
            )
        else:
            product = torch.ops.quantized.linear_dynamic(rotated.div_(peaks), self._packed)
        return product.mul_(peaks) if self._bias is None else product.mul_(peaks).add_(self._bias)


@cache
def int8_works() -> bool:
    """Whether this build of torch runs the int8 kernels on this processor, and gets the right answer."""
    weight, inputs = torch.randn(2, _BLOCK, 2 * _BLOCK, generator=torch.Generator().manual_seed(0))
    exact = inputs @ weight.T
    try:
        works = bool((Int8Linear(weight, None)(inputs) - exact).norm() < _MOST_ERROR * exact.norm())
    except (RuntimeError, AttributeError):  # a kernel that refuses, or one that this build lacks
        works = False
    if not works:
        log.warning("int8 does not work here, so the models run in floats, which is slower and takes more memory")
    return works


@dataclass(frozen=True)
class Precision:
    """Where a served model lives, and in what arithmetic."""

    device: torch.device
    dtype: torch.dtype = torch.float32
    int8: bool = False

    @classmethod
    def best(cls, device: torch.device) -> "Precision":
        if device.type == "cpu":
            return cls(device, int8=int8_works())
        return cls(device, torch.bfloat16 if fast_bfloat16(device) else torch.float32)

    def __str__(self) -> str:
        return "int8" if self.int8 else str(self.dtype).removeprefix("torch.")

    def tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        """Always a copy, so that no part of the file stays mapped into memory."""
        return tensor.to(self.device, self.dtype, copy=True)

    def linear(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> nn.Module:
        bias = None if bias is None else self.tensor(bias)
        if self.int8 and fits_int8(weight.shape[1]):
            return Int8Linear(weight.float(), bias)
        layer = nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
        layer.weight = nn.Parameter(self.tensor(weight), requires_grad=False)
        if bias is not None:
            layer.bias = nn.Parameter(bias, requires_grad=False)
        return layer
