"""One numbering of tokens for every encoder, so that nothing outside this package knows which base it has."""

from collections.abc import Sequence

from engine.models.checkpoint import Checkpoint
from engine.models.hub import open_tokenizer

START, PAD, SEPARATOR = 0, 1, 2
"""RoBERTa's own numbers. In another base, these three trade places with whichever tokens hold them."""


class Vocabulary:
    def __init__(self, source: Checkpoint) -> None:
        self._tokenizer = open_tokenizer(source.folder)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        start, *_, separator = self._tokenizer.encode("a").ids
        self.native = list(range(source.config["vocab_size"]))
        """The base's own number for each token."""
        for ours, theirs in ((START, start), (PAD, source.config["pad_token_id"]), (SEPARATOR, separator)):
            at = self.native.index(theirs)
            self.native[ours], self.native[at] = theirs, self.native[ours]
        self._moved = {theirs: ours for ours, theirs in enumerate(self.native) if ours != theirs}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        spaced = [f" {text}" if text else "" for text in texts]
        rows = [row.ids for row in self._tokenizer.encode_batch_fast(spaced, add_special_tokens=False)]
        return [[self._moved.get(token, token) for token in row] for row in rows] if self._moved else rows

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode([self.native[token] for token in tokens])).strip()
