"""Serves a transformers model with its LoRA adapter merged in, so that serving needs no peft."""

from torch import nn
from transformers.pytorch_utils import Conv1D

from engine.models.checkpoint import Checkpoint
from engine.models.linear import Precision


def use_plain_linears(model: nn.Module) -> None:
    """Replace GPT-2's transposed `Conv1D` layers, so that adapters and int8 meet one kind of layer."""
    for name, module in list(model.named_modules()):
        if isinstance(module, Conv1D):
            linear = nn.Linear(module.weight.shape[0], module.weight.shape[1], device="meta")
            linear.weight, linear.bias = nn.Parameter(module.weight.data.T), module.bias
            model.set_submodule(name, linear)


def serve_linears(model: nn.Module, source: Checkpoint, precision: Precision) -> None:
    use_plain_linears(model)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear):
            bias = None if layer.bias is None else layer.bias.data
            model.set_submodule(name, precision.linear(source.merged(name, layer.weight.data), bias))
