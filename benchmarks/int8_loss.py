"""Measures the generator's loss on held-out replies, in float32 and as it is served on a CPU.

python -m benchmarks.int8_loss
"""

import random
from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from engine.corpora import message_of, model_written
from engine.generation.prompt import Prompter
from engine.generation.writer import load_model, open_generator
from engine.models import files
from engine.models.blocks import Cache
from engine.models.folders import open_model
from engine.models.linear import Precision
from engine.tables import print_table
from engine.text import clean
from engine.text.evasion import Lexicon
from engine.types import Kind

_REPLIES = 32


@torch.inference_mode()
def mean_loss(model: nn.Module, pairs: Sequence[tuple[list[int], list[int]]]) -> float:
    """Over the tokens of the replies, one cached step at a time."""
    tokens = pad_sequence([torch.tensor([*prompt, *reply]) for prompt, reply in pairs], True)
    counted = pad_sequence([torch.tensor([False] * len(prompt) + [True] * len(reply)) for prompt, reply in pairs], True)
    cache, losses = Cache(*tokens.shape), torch.zeros(tokens.shape)
    for at in range(1, tokens.shape[1]):
        logits = model(tokens[:, at - 1 : at], torch.full((len(pairs), 1), at - 1), cache, at)
        losses[:, at] = nn.functional.cross_entropy(logits, tokens[:, at], reduction="none")
    return losses[counted].mean().item()


def main() -> None:
    source, lexicon = open_generator(None)[1], Lexicon.load(open_model("detector").paths[files.LEXICON])
    prompter, cpu = Prompter(source.folder, source.end_token), torch.device("cpu")
    pairs = [
        (prompter.prompt(Kind(row["kind"]), clean(message_of(row), lexicon)), prompter.reply(row["reply"]))
        for row in random.Random(0).sample(model_written("replies", "test"), _REPLIES)
    ]
    exact, served = (mean_loss(load_model(source, one), pairs) for one in (Precision(cpu), Precision.best(cpu)))
    print_table("Loss", [{"float32": exact, "int8": served, "Change, %": 100 * (served / exact - 1)}], False)


if __name__ == "__main__":
    main()
