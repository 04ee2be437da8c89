"""The transformer block of Parley's own small networks, and the cache that every decoder writes by position."""

import torch
from torch import nn
from torch.nn import functional

HEAD_WIDTH = 64


class LayerCache:
    """One layer's keys and values, [rows, heads, capacity, width], allocated once.

    Rewinding a row is only writing at an earlier position, since attention sees nothing past it.
    """

    def __init__(self, rows: int, heads: int, capacity: int, width: int, like: torch.Tensor) -> None:
        self.keys = like.new_zeros(rows, heads, capacity, width)
        self.values = like.new_zeros(rows, heads, capacity, width)

    def write(
        self, keys: torch.Tensor, values: torch.Tensor, positions: torch.Tensor, span: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Store [rows, heads, new, width] at `positions` [rows, new], and give the first `span` positions."""
        index = positions[:, None, :, None].expand_as(keys)
        return self.keys.scatter_(2, index, keys)[:, :, :span], self.values.scatter_(2, index, values)[:, :, :span]


def visible_positions(positions: torch.Tensor, span: int) -> torch.Tensor:
    """The causal mask [rows, 1, new, span] for tokens at `positions` [rows, new]."""
    return torch.arange(span, device=positions.device) <= positions[:, None, :, None]


class Block(nn.Module):
    """Pre-norm self-attention and feed-forward."""

    def __init__(self, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.GELU(), nn.Linear(3 * width, width))
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        hidden: torch.Tensor,
        visible: torch.Tensor,
        cached: tuple[LayerCache, torch.Tensor] | None = None,
        first_only: bool = False,
    ) -> torch.Tensor:
        """`cached` is a cache and the positions to write. `first_only` computes just the first token's output."""
        qkv = self.qkv(self.attention_norm(hidden)).unflatten(-1, (3, -1, HEAD_WIDTH))
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4)
        if cached is not None:
            keys, values = cached[0].write(keys, values, cached[1], visible.shape[-1])
        if first_only:
            hidden, queries = hidden[:, :1], queries[:, :, :1]
        attended = functional.scaled_dot_product_attention(queries, keys, values, visible)
        hidden = hidden + self.dropout(self.out(attended.transpose(1, 2).flatten(2)))
        return hidden + self.dropout(self.feed(hidden))
