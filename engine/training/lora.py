"""LoRA through peft. An adapter is stored as plain factor pairs, named after the base's layers."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import nn

from engine.models.adapters import use_plain_linears
from engine.training.frozen import speed_up_frozen

_SUFFIX = ".default.weight"


def add_adapter(model: Any, rank: int, frozen_share: float, start: Mapping[str, torch.Tensor]) -> None:
    """Freeze `model`, and give its blocks' linear layers an adapter of scale 1 that goes on from `start`.

    The lowest `frozen_share` of the blocks do not learn, which spares their backward pass.
    """
    use_plain_linears(model)
    first = int(frozen_share * model.config.num_hidden_layers)
    depths = {
        name: int(depth[1])
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear) and (depth := re.search(r"\.(\d+)\.", name))
    }
    names = [name for name, depth in depths.items() if depth >= first or f"{name}.lora_A" in start]
    rank = next((len(tensor) for name, tensor in start.items() if name.endswith("lora_A")), rank)
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=names), model)
    speed_up_frozen(model.base_model, next(model.parameters()).device)
    for name, parameter in model.named_parameters():
        if ".lora_" in name:
            parameter.data = start.get(name.removesuffix(_SUFFIX), parameter.data).to(parameter.device, torch.float32)
            parameter.requires_grad_(depths[name.partition(".lora_")[0]] >= first)


def adapter_tensors(model: nn.Module) -> dict[str, torch.Tensor]:
    return {name.removesuffix(_SUFFIX): tensor.data for name, tensor in model.named_parameters() if ".lora_" in name}
