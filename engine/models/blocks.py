"""The GeDi's transformer block, and the cache that every decoder writes by position."""

import torch
from torch import nn
from torch.nn import functional

HEAD_WIDTH = 64


class Cache:
    """Each layer's keys and values, [rows, heads, capacity, width], allocated once.

    Rewinding a row is only writing at an earlier position, since attention sees nothing past it.
    """

    def __init__(self, rows: int, capacity: int) -> None:
        self.rows, self.capacity = rows, capacity
        self._layers: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def aim(self, positions: torch.Tensor, span: int) -> torch.Tensor:
        """Say where the next tokens [rows, new] go. Gives their causal mask [rows, 1, new, span]."""
        self._index, self._span = positions[:, None, :, None], span
        return torch.arange(span, device=positions.device) <= self._index

    def write(self, layer: int, keys: torch.Tensor, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Store [rows, heads, new, width] in the leading rows, and give those rows' first `span` positions."""
        if layer not in self._layers:
            shape = (self.rows, keys.shape[1], self.capacity, keys.shape[3])
            self._layers[layer] = keys.new_zeros(shape), values.new_zeros(shape)
        old_keys, old_values = (stored[: len(keys), :, : self._span] for stored in self._layers[layer])
        index = self._index.expand_as(keys)
        return old_keys.scatter_(2, index, keys), old_values.scatter_(2, index, values)

    def spread(self, owners: torch.Tensor, span: int) -> None:
        """Give each row the first `span` positions of the row `owners[row]`."""
        for pair in self._layers.values():
            for stored in pair:
                stored[: len(owners), :, :span] = stored[owners, :, :span]


class Block(nn.Module):
    """Pre-norm self-attention and feed-forward."""

    def __init__(self, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.GELU(), nn.Linear(3 * width, width)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, hidden: torch.Tensor, visible: torch.Tensor, cached: tuple[Cache, int] | None = None
    ) -> torch.Tensor:
        """`cached` is a cache and this block's layer in it."""
        qkv = self.qkv(self.attention_norm(hidden)).unflatten(-1, (3, -1, HEAD_WIDTH))
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4)
        if cached is not None:
            keys, values = cached[0].write(cached[1], keys, values)
        attended = functional.scaled_dot_product_attention(queries, keys, values, visible)
        hidden = hidden + self.dropout(self.out(attended.transpose(1, 2).flatten(2)))
        return hidden + self.dropout(self.feed(hidden))
