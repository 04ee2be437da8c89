"""LoRA adapters: trained with peft, stored as plain factor pairs, and merged at load so that serving needs neither."""

import re
from collections.abc import Mapping

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D


def use_plain_linears(model: nn.Module) -> None:
    """Replace GPT-2's transposed `Conv1D` layers, so that adapters and int8 meet one kind of layer."""
    for name, module in list(model.named_modules()):
        if isinstance(module, Conv1D):
            linear = nn.Linear(module.weight.shape[0], module.weight.shape[1], device="meta")
            linear.weight, linear.bias = nn.Parameter(module.weight.data.T), module.bias
            model.set_submodule(name, linear)


def add_adapter(
    model: nn.Module, rank: int, dropout: float, start: Mapping[str, torch.Tensor] | None = None, frozen_layers: int = 0
) -> None:
    """Freeze `model` and give the linear layers of its blocks a trainable adapter of scale 1, resuming from `start`."""
    from peft import LoraConfig, inject_adapter_in_model

    names = [
        name
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear) and (depth := re.search(r"\.(\d+)\.", name)) and int(depth[1]) >= frozen_layers
    ]
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, lora_dropout=dropout, target_modules=names), model)
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data = parameter.data.float()
    for name, tensor in adapter_tensors(model).items() if start else ():
        tensor.copy_(start[name])  # type: ignore[index]


def adapter_tensors(model: nn.Module) -> dict[str, torch.Tensor]:
    return {
        name.removesuffix(".default.weight"): parameter.data
        for name, parameter in model.named_parameters()
        if ".lora_" in name
    }
