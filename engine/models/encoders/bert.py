"""BERT, RoBERTa and XLM-R for serving. They load in a fraction of the time that importing transformers takes, fuse the
attention projections, and where the first token speaks for a row, compute only that in the last layer."""

from pathlib import Path
from weakref import WeakValueDictionary

import torch
from torch import nn
from torch.nn import functional

from engine.models.checkpoint import Checkpoint
from engine.models.encoders.pooling import pool
from engine.models.encoders.vocabulary import PAD, Vocabulary
from engine.models.linear import Precision


def _norm(source: Checkpoint, name: str, precision: Precision) -> nn.Module:
    norm = nn.LayerNorm(source.config["hidden_size"], source.config["layer_norm_eps"])
    norm.load_state_dict({part: source[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias")})
    return norm.to(precision.device, precision.dtype)


LEAN_TYPES = ("bert", "roberta", "xlm-roberta")
PROJECTIONS = {
    "qkv": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "out": ("attention.output.dense",),
    "up": ("intermediate.dense",),
    "down": ("output.dense",),
}
"""Each linear layer here, and the layers of the checkpoint that it joins."""


_TABLES: WeakValueDictionary[tuple[Path, torch.device], torch.Tensor] = WeakValueDictionary()


def _words(source: Checkpoint, device: torch.device) -> torch.Tensor:
    """The embeddings are half of an encoder's memory, and no adapter changes them, so those of one base share them."""
    if (words := _TABLES.get((source.folder, device))) is None:
        words = source["embeddings.word_embeddings.weight"].to(device, torch.float16)[Vocabulary(source).native]
        _TABLES[source.folder, device] = words
    return words


class _Layer(nn.Module):
    def __init__(self, source: Checkpoint, prefix: str, precision: Precision) -> None:
        super().__init__()

        def linear(*names: str) -> nn.Module:
            weight = torch.cat([source.merged(f"{prefix}.{name}") for name in names])
            return precision.linear(weight, torch.cat([source[f"{prefix}.{name}.bias"] for name in names]))

        self.heads = source.config["num_attention_heads"]
        self.qkv, self.out, self.up, self.down = (linear(*names) for names in PROJECTIONS.values())
        self.attention_norm = _norm(source, f"{prefix}.attention.output", precision)
        self.feed_norm = _norm(source, f"{prefix}.output", precision)

    def forward(self, hidden: torch.Tensor, visible: torch.Tensor, first_only: bool) -> torch.Tensor:
        queries, keys, values = self.qkv(hidden).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if first_only:
            hidden, queries = hidden[:, :1], queries[:, :, :1]
        attended = functional.scaled_dot_product_attention(queries, keys, values, visible)
        hidden = self.attention_norm(hidden + self.out(attended.transpose(1, 2).flatten(2)))
        return self.feed_norm(hidden + self.down(functional.gelu(self.up(hidden))))


class LeanBert(nn.Module):
    def __init__(self, source: Checkpoint, precision: Precision, mean: bool) -> None:
        super().__init__()
        self.mean = mean
        self.words = _words(source, precision.device)
        first = 0 if source.config["model_type"] == "bert" else PAD + 1
        positions = source["embeddings.position_embeddings.weight"][first:]
        self.positions = precision.tensor(positions + source["embeddings.token_type_embeddings.weight"][0])
        self.norm = _norm(source, "embeddings", precision)
        depth = source.config["num_hidden_layers"]
        self.layers = nn.ModuleList(_Layer(source, f"encoder.layer.{index}", precision) for index in range(depth))
        self.head = Precision(precision.device).linear(*(source.adapter[f"head.{part}"] for part in ("weight", "bias")))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        words = functional.embedding(tokens, self.words).to(self.positions.dtype)
        hidden = self.norm(words + self.positions[: tokens.shape[1]])
        visible = (tokens != PAD)[:, None, None]
        for index, layer in enumerate(self.layers):
            hidden = layer(hidden, visible, first_only=index == len(self.layers) - 1 and not self.mean)
        return self.head(pool(hidden, tokens != PAD, self.mean))
