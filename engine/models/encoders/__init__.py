"""The seam behind which an encoder sits. A base is any that transformers knows: BERT, RoBERTa, XLM-R, ModernBERT."""

from typing import Any

from engine.models.checkpoint import Checkpoint
from engine.models.encoders.bert import LEAN_TYPES, LeanBert
from engine.models.linear import Precision


def load_encoder(source: Checkpoint, precision: Precision, mean: bool = False) -> Any:
    """A module from padded rows in `Vocabulary`'s numbers to the logits of the adapter's `head`.

    Its `words` are the word embeddings, in the same numbers.
    """
    if source.config["model_type"] in LEAN_TYPES:
        return LeanBert(source, precision, mean)
    from engine.models.encoders.any_base import served  # transformers is slow to import, and only this path needs it

    return served(source, precision, mean)
