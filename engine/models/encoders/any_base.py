"""Any Hugging Face encoder, through transformers: for all training, and for serving all but BERT's kin."""

from typing import Any

import torch
from torch import nn
from transformers import AutoModel
from transformers.utils import logging as transformers_logging

from engine.models.adapters import serve_linears
from engine.models.checkpoint import Checkpoint
from engine.models.encoders.pooling import pool
from engine.models.encoders.vocabulary import PAD, Vocabulary
from engine.models.linear import Precision


class AnyEncoder(nn.Module):
    def __init__(self, source: Checkpoint, dtype: torch.dtype, mean: bool, **options: Any) -> None:
        super().__init__()
        transformers_logging.set_verbosity_error()  # It would list the pretraining heads that go unused.
        transformers_logging.disable_progress_bar()
        self.body, self.mean = AutoModel.from_pretrained(source.folder, dtype=dtype, **options).eval(), mean
        self.body.pooler = None
        self.native = nn.Buffer(torch.tensor(Vocabulary(source).native), persistent=False)
        heads, width = source.adapter["head.weight"].shape
        self.head = nn.Linear(width, heads)
        self.head.load_state_dict({part: source.adapter[f"head.{part}"] for part in ("weight", "bias")})

    @property
    def words(self) -> torch.Tensor:
        return self.body.get_input_embeddings().weight.data[self.native]

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        real = tokens != PAD
        return self.head(pool(self.body(self.native[tokens], attention_mask=real).last_hidden_state, real, self.mean))


def served(source: Checkpoint, precision: Precision, mean: bool) -> AnyEncoder:
    encoder = AnyEncoder(source, precision.dtype, mean).requires_grad_(False)
    serve_linears(encoder.body, source, precision)
    return encoder.to(precision.device)
