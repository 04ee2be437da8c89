"""Any other Hugging Face causal LM, made to write into Parley's cache."""

import inspect
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForCausalLM, DynamicCache

from engine.models.adapters import serve_linears
from engine.models.blocks import Cache
from engine.models.checkpoint import Checkpoint
from engine.models.linear import Precision
from engine.types import EngineError


class _Bridge(DynamicCache):
    def __init__(self, cache: Cache) -> None:
        super().__init__()
        self._cache = cache

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        return self._cache.write(layer_idx, key_states, value_states)


class AnyModel(nn.Module):
    def __init__(self, source: Checkpoint, precision: Precision) -> None:
        super().__init__()
        try:
            self.model = AutoModelForCausalLM.from_pretrained(source.folder, dtype=precision.dtype).eval()
        except (ValueError, OSError) as error:
            cause = str(error).splitlines()[0]
            raise EngineError(f"The generator is no causal language model: {cause} Correct `generator`.") from error
        serve_linears(self.model, source, precision)
        self.to(precision.device)
        self.embeddings = self.model.get_input_embeddings().weight.data
        # transformers is renaming this argument, and a model would silently ignore the name that it does not know.
        self._cache_name = "cache" if "cache" in inspect.signature(self.model.forward).parameters else "past_key_values"

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor, cache: Cache, span: int) -> torch.Tensor:
        visible, dtype = cache.aim(positions, span), self.embeddings.dtype
        mask = torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min)
        bridge = {self._cache_name: _Bridge(cache)}
        output = self.model(tokens, attention_mask=mask, position_ids=positions, logits_to_keep=1, **bridge)
        return output.logits[:, -1].float()
