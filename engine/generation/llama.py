"""The shipped generator's architecture, with fused projections and a position for each row."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from engine.models.blocks import Cache
from engine.models.checkpoint import Checkpoint
from engine.models.linear import Precision

_POSITIONS = 256
PROJECTIONS = {
    "qkv": (("self_attn.q", "self_attn.k", "self_attn.v"), "input_layernorm"),
    "gate_up": (("mlp.gate", "mlp.up"), "post_attention_layernorm"),
    "out": (("self_attn.o",), ""),
    "down": (("mlp.down",), ""),
}
"""Each linear layer here, the layers of the checkpoint that it joins, and the norm whose gain is folded into it."""


def is_plain_llama(config: dict[str, Any]) -> bool:
    extras = (config.get("rope_scaling"), config.get("attention_bias"), config.get("mlp_bias"))
    rope = config.get("rope_parameters") or {}
    return config["model_type"] == "llama" and not any(extras) and rope.get("rope_type", "default") == "default"


class _Layer(nn.Module):
    def __init__(self, source: Checkpoint, index: int, precision: Precision) -> None:
        super().__init__()
        prefix = f"model.layers.{index}"

        def linear(names: tuple[str, ...], norm: str) -> nn.Module:
            weight = torch.cat([source.merged(f"{prefix}.{name}_proj") for name in names])
            return precision.linear(weight.mul_(source[f"{prefix}.{norm}.weight"].float()) if norm else weight)

        self.index, self.epsilon = index, source.config["rms_norm_eps"]
        self.heads, self.shared_heads = source.config["num_attention_heads"], source.config["num_key_value_heads"]
        self.qkv, self.gate_up, self.out, self.down = (linear(*joined) for joined in PROJECTIONS.values())

    def forward(self, hidden: torch.Tensor, turn: torch.Tensor, mask: torch.Tensor, cache: Cache) -> torch.Tensor:
        rows, new, width = hidden.shape
        qkv = self.qkv(functional.rms_norm(hidden, (width,), eps=self.epsilon))
        qkv = qkv.view(rows, new, self.heads + 2 * self.shared_heads, -1).transpose(1, 2)
        turned, values = qkv.split([self.heads + self.shared_heads, self.shared_heads], 1)
        turned = torch.addcmul(turned * turn[0], turned.roll(turned.shape[-1] // 2, -1), turn[1])
        queries, keys = turned.split([self.heads, self.shared_heads], 1)
        # Query heads that share keys go in as extra positions, so the cache is read once and never copied.
        grouped = queries.reshape(rows, self.shared_heads, -1, queries.shape[-1])
        attended = functional.scaled_dot_product_attention(grouped, *cache.write(self.index, keys, values), mask)
        hidden = hidden + self.out(attended.reshape(queries.shape).transpose(1, 2).flatten(2))
        gate, up = self.gate_up(functional.rms_norm(hidden, (width,), eps=self.epsilon)).chunk(2, -1)
        return hidden + self.down(functional.silu(gate) * up)


class Llama(nn.Module):
    def __init__(self, source: Checkpoint, precision: Precision) -> None:
        super().__init__()
        config = source.config
        self.embeddings = source["model.embed_tokens.weight"].to(precision.device, copy=True)
        head = source.merged("model.embed_tokens" if config.get("tie_word_embeddings") else "lm_head")
        self.head = precision.linear(head.mul_(source["model.norm.weight"].float()))
        del head
        self.layers = nn.ModuleList(_Layer(source, index, precision) for index in range(config["num_hidden_layers"]))
        self.epsilon, self.group = (
            config["rms_norm_eps"],
            config["num_attention_heads"] // config["num_key_value_heads"],
        )
        width = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
        theta = (config.get("rope_parameters") or config).get("rope_theta", 10_000.0)
        angles = torch.outer(torch.arange(_POSITIONS), theta ** -(torch.arange(0, width, 2) / width))
        cosines, sines = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)
        self.turns = precision.tensor(torch.stack([cosines, sines]))

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor, cache: Cache, span: int) -> torch.Tensor:
        hidden = self.hidden(tokens, positions, cache.aim(positions, span), cache)
        return self.head(functional.rms_norm(hidden[:, -1], hidden.shape[-1:], eps=self.epsilon)).float()

    def hidden(
        self, tokens: torch.Tensor, positions: torch.Tensor, visible: torch.Tensor, cache: Cache
    ) -> torch.Tensor:
        hidden = functional.embedding(tokens, self.embeddings).to(self.turns.dtype)
        visible = visible.repeat(1, 1, self.group, 1)
        mask = torch.zeros_like(visible, dtype=hidden.dtype).masked_fill_(~visible, -torch.inf)
        turn = self.turns[:, positions[:, None]]
        for layer in self.layers:
            hidden = layer(hidden, turn, mask, cache)
        return hidden
