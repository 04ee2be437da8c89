"""Tunes the generator's adapter on the model-written replies and the good rows of CrowdCounter."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import AutoModelForCausalLM

from engine.corpora import Row
from engine.generation.prompt import Prompter
from engine.models.checkpoint import Checkpoint
from engine.models.files import GENERATOR, save_part
from engine.tables import report
from engine.text import clean
from engine.text.evasion import Lexicon
from engine.training.generator.rows import reply_rows
from engine.training.loop import Outcome, fit, training_dtype
from engine.training.lora import adapter_tensors, add_adapter
from engine.training.recipe import Stage
from engine.training.workshop import Workshop
from engine.types import EngineError, Kind, Message

_DEV_BATCHES = 24
_COMMON_TOKENS = 4096
"""The loss is over the data's own tokens and this many of the first, which in a BPE are the commonest."""
_IGNORED = -100


@dataclass(frozen=True)
class Thread:
    """One prompt and all its replies in one row, so that the prompt is computed once."""

    tokens: list[int]
    positions: list[int]
    branches: list[int]
    """0 for the prompt, then a number for each reply. A token sees the prompt and its own reply."""
    targets: list[int]


def make_threads(rows: Sequence[Row], prompter: Prompter, lexicon: Lexicon) -> list[Thread]:
    replies = defaultdict(list)
    for row in rows:
        message = clean(Message(row["text"], row.get("post", "")), lexicon)
        replies[tuple(prompter.prompt(Kind(row["kind"]), message))].append(prompter.reply(row["reply"]))
    threads = []
    for prompt, answers in replies.items():
        shared = len(prompt) - 1
        thread = Thread(list(prompt[:-1]), list(range(shared)), [0] * shared, [_IGNORED] * shared)
        for branch, answer in enumerate(answers, 1):
            thread.tokens.extend([prompt[-1], *answer[:-1]])
            thread.positions.extend(range(shared, shared + len(answer)))
            thread.branches.extend([branch] * len(answer))
            thread.targets.extend(answer)
        threads.append(thread)
    return threads


def _pack(threads: Sequence[Thread], budget: int) -> list[list[Thread]]:
    batches: list[list[Thread]] = [[]]
    for thread in random.sample(threads, len(threads)):
        if sum(len(packed.tokens) for packed in batches[-1]) > budget:
            batches.append([])
        batches[-1].append(thread)
    return batches


def tunable(folder: Path, stage: Stage, device: torch.device, start: Mapping[str, torch.Tensor]) -> Any:
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=training_dtype(device)).to(device)
    add_adapter(model, stage.rank, stage.frozen_share, start)
    return model


def predict_only(model: Any, vocabulary: torch.Tensor) -> None:
    """Cut the output layer down to `vocabulary`. Most of its rows are never a target."""
    head = model.get_output_embeddings()
    small = nn.Linear(head.in_features, len(vocabulary), head.bias is not None, device="meta")
    small.load_state_dict({name: tensor[vocabulary] for name, tensor in head.state_dict().items()}, assign=True)
    model.set_output_embeddings(small.requires_grad_(False))


def thread_loss(model: Any, batch: Sequence[Thread], vocabulary: torch.Tensor) -> torch.Tensor:
    """The mean loss on reply tokens alone. The threads lie end to end in one row, which needs no padding."""
    tokens, positions, branches, targets = (
        torch.tensor([value for thread in batch for value in getattr(thread, name)], device=vocabulary.device)
        for name in ("tokens", "positions", "branches", "targets")
    )
    owners = (positions == 0).cumsum(0)
    visible = ((owners[:, None] == owners) & ((branches[:, None] == branches) | (branches == 0))).tril()
    scored = (targets != _IGNORED).nonzero()[:, 0]
    mask = torch.zeros_like(visible, dtype=model.dtype).masked_fill(~visible, torch.finfo(model.dtype).min)
    given = {"attention_mask": mask[None, None], "position_ids": positions[None], "logits_to_keep": scored}
    logits = model(tokens[None], **given, use_cache=False).logits[0].float()
    return functional.cross_entropy(logits, torch.searchsorted(vocabulary, targets[scored]))


def train_generator(shop: Workshop) -> Outcome:
    source, stage, device = Checkpoint(shop.base("generator").fetch()), shop.stage, shop.device
    prompter, lexicon = Prompter(source.folder, source.end_token), shop.lexicon()
    train, dev = (
        make_threads(reply_rows(shop.corpora, stage.data, split), prompter, lexicon) for split in ("train", "dev")
    )
    if not train or not dev:
        raise EngineError(f"The generator's data, {list(stage.data)}, has no train rows or no dev rows.")
    report(f"{len(train)} messages, {sum(len(thread.tokens) for thread in train)} tokens an epoch")
    used = {token for thread in (*train, *dev) for token in thread.tokens} | {prompter.end}
    common = range(min(_COMMON_TOKENS, source.config["vocab_size"]))
    vocabulary = torch.tensor(sorted(used.union(common)), device=device)
    model = tunable(source.folder, stage, device, shop.draft.tensors(GENERATOR) if stage.continues else {})
    predict_only(model, vocabulary)
    dev_batches = _pack(dev, stage.batch_tokens)[:_DEV_BATCHES]
    outcome = fit(
        model,
        shop.course,
        lambda: _pack(train, stage.batch_tokens),
        lambda batch: thread_loss(model, batch, vocabulary),
        lambda: -sum(thread_loss(model, batch, vocabulary).item() for batch in dev_batches) / len(dev_batches),
    )
    save_part(shop.draft.paths[GENERATOR], adapter_tensors(model))
    return outcome
