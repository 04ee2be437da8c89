"""The words that drove a score."""

from collections.abc import Sequence

import torch
from torch import nn

from engine.categories import Category
from engine.detection.outputs import AD_HOMINEM, HATE, INDEX
from engine.detection.reading import Reader
from engine.detection.windows import frame, split_windows
from engine.types import Kind, Message

_SUSPECT_WORDS, _SHOWN_WORDS = 6, 3
_RISK_HEADS = [head for category in Category if category.traits.safety for head in category.traits.heads[:1]]
_EXPLAINED = {Kind.HATE: [HATE], Kind.AD_HOMINEM: [AD_HOMINEM], Kind.CHAT: _RISK_HEADS}


def explain(reader: Reader, message: Message, kind: Kind) -> tuple[str, ...]:
    """The words whose removal lowers the score most. The screen picks suspects, and the judge weighs them.

    Removing one of two insults changes little, so a word also counts for how alarming it is by itreader.
    """
    columns, windows = [INDEX[head] for head in _EXPLAINED[kind]], reader.cut([Message(message.text)])[1]
    if not windows.tokens:
        return ()
    window, at = divmod(int(reader.screen_logits(windows)[:, columns].argmax()), len(columns))
    worst, column = windows.tokens[window], columns[at]
    if not (words := reader.tokenizer.decode(worst).split()):
        return ()

    def read(network: nn.Module, texts: Sequence[str]) -> torch.Tensor:
        rows = [frame(split_windows(tokens)[0]) for tokens in reader.tokenizer.encode(texts)]
        return reader.run(network, rows)[:, column]

    def drops(network: nn.Module, suspects: Sequence[int]) -> torch.Tensor:
        logits = read(network, [" ".join(words), *(" ".join(words[:at] + words[at + 1 :]) for at in suspects)])
        return logits[0] - logits[1:]

    bare = [word.strip(".,!?\"'():;") for word in words]
    weights = drops(reader.screen, range(len(words))) + read(reader.screen, bare).clamp(min=0)
    suspects = weights.topk(min(_SUSPECT_WORDS, len(words))).indices
    weights = weights[suspects] + drops(reader.judge, suspects.tolist())
    top = weights.topk(min(_SHOWN_WORDS, len(suspects)))
    chosen = suspects[top.indices[top.values > max(0.0, 0.3 * top.values[0].item())]]
    return tuple(dict.fromkeys(filter(None, (bare[index] for index in sorted(chosen.tolist())))))
