"""What a reply may be made of, token by token. These bans come before the GeDi's filter, which cannot undo them."""

import re

import torch

from engine.generation.prompt import Prompter

_ALLOWED = re.compile(r" ?[A-Za-z]+|'[a-z]{0,2}|[.,!?;:-]")
_ENDINGS = (".", "!", "?")
_MIN_TOKENS, _ENOUGH_TOKENS = 7, 26
_MAX_SENTENCES = 2
_SHORT_SENTENCES = 12
"""Up to this many tokens, more sentences may follow, as in "Hi! Good morning. How are you?"."""
_REPEAT_PENALTY = 0.7


class TokenBans:
    """Plain English words and punctuation only: no digit, link, mention, markup or special token can be sampled."""

    def __init__(self, prompter: Prompter, size: int, device: torch.device) -> None:
        pieces = (prompter.pieces() + [""] * size)[:size]
        allowed = torch.tensor([bool(_ALLOWED.fullmatch(piece)) for piece in pieces], device=device)
        self.end = prompter.end
        self._bias = torch.zeros(size, device=device).masked_fill(~allowed, -torch.inf)
        self._ends_sentence = torch.tensor([piece in _ENDINGS for piece in pieces], device=device)

    def opening(self, history: torch.Tensor, lengths: torch.Tensor, tokens: int) -> torch.Tensor:
        """Whether each row's next token is among the first `tokens` of its sentence."""
        recent = lengths - torch.arange(tokens, device=history.device)
        return ((recent <= 0) | self._ends_sentence[history.gather(1, recent.clamp(min=0))]).any(1, keepdim=True)

    def ban(self, logits: torch.Tensor, history: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """`history` [rows, n] holds the reply's tokens at 1 to `lengths` [rows, 1]."""
        columns = torch.arange(history.shape[1], device=history.device)
        written = (columns >= 1) & (columns <= lengths)
        last, before = history.gather(1, lengths), history.gather(1, (lengths - 1).clamp(min=0))
        third_again = written & (columns >= 3) & (history.roll(1, 1) == last) & (history.roll(2, 1) == before)
        endings = self._ends_sentence[history] & written
        penalties = (_REPEAT_PENALTY * (written & ~endings)).masked_fill(third_again, torch.inf)
        scores = logits + self._bias - torch.zeros_like(logits).scatter_reduce_(1, history, penalties, "amax")
        may_end = endings.gather(1, lengths) & (lengths >= _MIN_TOKENS)
        said_enough = (endings.sum(1, keepdim=True) >= _MAX_SENTENCES) & (lengths > _SHORT_SENTENCES)
        scores.masked_fill_(may_end & (said_enough | (lengths >= _ENOUGH_TOKENS)), -torch.inf)
        scores[:, self.end] = logits[:, self.end].masked_fill(~may_end[:, 0], -torch.inf)
        return scores
