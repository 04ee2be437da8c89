"""CounterGeDi's measures of a set of replies."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from types import SimpleNamespace

import torch
from nltk.tokenize import TreebankWordTokenizer
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from nltk.translate.meteor_score import meteor_score
from transformers import AutoModelForCausalLM, AutoTokenizer

from engine.models.hub import DISTILGPT2

_NO_SYNONYMS = SimpleNamespace(synsets=lambda _: [])  # METEOR's exact and stem stages need no WordNet download


def _tokens(text: str) -> list[str]:
    return list(TreebankWordTokenizer().tokenize(text.lower()))


def bleu2(replies: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    smoothing = SmoothingFunction().method2
    return 100 * fmean(
        sentence_bleu([*map(_tokens, known)], _tokens(reply), (0.5, 0.5), smoothing)
        for reply, known in zip(replies, references, strict=True)
    )


def meteor(replies: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    return fmean(
        meteor_score([*map(_tokens, known)], _tokens(reply), wordnet=_NO_SYNONYMS)
        for reply, known in zip(replies, references, strict=True)
    )


def _distance(reply: str, others: Sequence[set[str]]) -> float:
    words = set(reply.split())
    return 1 - max((len(words & other) / max(len(words | other), 1) for other in others), default=0.0)


def novelty(replies: Sequence[str], training: Sequence[str]) -> float:
    known = [set(text.split()) for text in training]
    return fmean(_distance(reply, known) for reply in replies)


def diversity(replies: Sequence[str]) -> float:
    sets = [set(text.split()) for text in replies]
    return fmean(_distance(reply, sets[:index] + sets[index + 1 :]) for index, reply in enumerate(replies))


def commonest_opening(replies: Sequence[str]) -> float:
    """The share of replies that start with the same three words."""
    return max(Counter(tuple(reply.lower().split()[:3]) for reply in replies).values()) / len(replies)


class Fluency:
    """Perplexity under distilgpt2, in place of the paper's CoLA classifier. Lower is more fluent."""

    def __init__(self) -> None:
        self._model = AutoModelForCausalLM.from_pretrained(DISTILGPT2.fetch()).eval()
        self._tokenizer = AutoTokenizer.from_pretrained(DISTILGPT2.fetch(), pad_token="<|endoftext|>")

    @torch.inference_mode()
    def __call__(self, replies: Sequence[str]) -> float:
        batch = self._tokenizer([f"<|endoftext|>{reply}" for reply in replies], padding=True, return_tensors="pt")
        labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
        return float(self._model(**batch, labels=labels).loss.exp())
