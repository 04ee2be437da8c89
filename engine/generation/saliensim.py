"""SalienSimTop-k (Sheng et al. 2021): salient n-grams, and the similarity test reduced to one number a token."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch.nn import functional

from engine.generation.prompt import Prompter

SMOOTHING, THRESHOLD = 0.5, 5.5
WINDOW, DRAWS, MAX_BACKTRACKS = 5, 10, 5
UNCHECKED = 3
"""The opening tokens that pass untested, as in the authors' program."""


def plain_words(text: str) -> list[str]:
    return re.sub(r"[^a-z0-9'\s]", "", re.sub(r"[@#]\w+|\burl\b", "", text.lower())).split()


def _count(responses: Iterable[str]) -> Counter[str]:
    """Identical responses count once, and so does an n-gram within one response."""
    counts: Counter[str] = Counter()
    for words in {tuple(plain_words(response)) for response in responses}:
        counts.update({" ".join(words[at : at + n]) for n in (3, 4, 5) for at in range(len(words) - n + 1)})
    return counts


def salient_ngrams(attacks: Iterable[str], others: Iterable[str]) -> tuple[dict[str, float], dict[str, float]]:
    """The n-grams salient for each class, with their salience. The classes' totals are first made level."""
    attack, other = _count(attacks), _count(others)
    scale = attack.total() / max(other.total(), 1)
    ratios = {
        ngram: (attack[ngram] + SMOOTHING) / (other[ngram] * scale + SMOOTHING) for ngram in sorted({*attack, *other})
    }
    return (
        {ngram: ratio for ngram, ratio in ratios.items() if ratio >= THRESHOLD},
        {ngram: 1 / ratio for ngram, ratio in ratios.items() if 1 / ratio >= THRESHOLD},
    )


def whitened(attack: Sequence[str], safe: Sequence[str], prompter: Prompter, embeddings: torch.Tensor) -> torch.Tensor:
    """`embeddings`, centred midway between the two sides' tokens, and evened out along the axes on which those vary.

    As they come, a few common words such as "you" decide the test, and it rejects most calm replies.
    """
    embeddings = embeddings.float()
    sides = [embeddings[[token for ngram in side for token in prompter.encode(f" {ngram}")]] for side in (attack, safe)]
    centre = (sides[0].mean(0) + sides[1].mean(0)) / 2
    spread = sum((side - centre).T @ (side - centre) / len(side) for side in sides)
    variances, axes = torch.linalg.eigh(spread)
    return (embeddings - centre) @ (axes / (variances + variances.mean()).sqrt())


def similarity_table(
    attack: Sequence[str], safe: Sequence[str], prompter: Prompter, embeddings: torch.Tensor
) -> torch.Tensor:
    """A window passes the paper's test exactly when its tokens' entries sum to 0 or less.

    The mean cosine of a window to the rows of A, less that to the rows of B, is the window's direction times one
    vector. Each token stands for its lower-case spelling, as the n-grams are lower-case. Punctuation is NaN.
    """

    def mean_direction(ngrams: Sequence[str]) -> torch.Tensor:
        rows = [embeddings[prompter.encode(f" {ngram}")].float().mean(0) for ngram in ngrams]
        return functional.normalize(torch.stack(rows)).mean(0)

    plain = (embeddings.float() @ (mean_direction(attack) - mean_direction(safe))).tolist()
    table = torch.full((len(embeddings),), torch.nan)
    for token, piece in enumerate(prompter.pieces()):
        if any(map(str.isalnum, piece)):
            table[token] = sum(plain[part] for part in prompter.encode(piece.lower()))
    return table
