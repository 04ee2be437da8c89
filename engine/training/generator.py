"""Tunes the generator's adapter on the model-written replies and the good rows of CrowdCounter."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM, PreTrainedModel

from engine.generation.prompt import Prompter
from engine.models.adapters import adapter_tensors, add_adapter, use_plain_linears
from engine.models.checkpoint import Checkpoint
from engine.models.device import fast_bfloat16
from engine.models.files import load_part, save_part
from engine.models.hub import Base
from engine.text import Lexicon, clean
from engine.training.corpora import Corpora, Row, text_key, written
from engine.training.frozen import speed_up_frozen
from engine.training.loop import Schedule, fit, report
from engine.types import Kind, Message

RANK = 16
_BATCH_TOKENS = 400
_FROZEN_SHARE = 0.25
_IGNORED = -100


@dataclass(frozen=True)
class Thread:
    """One prompt and all its replies in one row, so that the prompt is computed once."""

    tokens: list[int]
    positions: list[int]
    branches: list[int]
    """0 for the prompt, then a number for each reply. A token sees the prompt and its own reply."""
    targets: list[int]


def reply_rows(corpora: Corpora, split: str) -> list[Row]:
    chosen = {row["key"] for row in written("labels") if row.keys() == {"key"}}
    borrowed = [
        {"kind": Kind.HATE, "text": row["post"], "reply": row["text"]}
        for row in corpora.rows("counterspeech/crowdcounter", split)
        if text_key(row["post"] + row["text"]) in chosen
    ]
    return written("replies", split) + borrowed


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


def _pack(threads: Sequence[Thread]) -> list[list[Thread]]:
    batches: list[list[Thread]] = [[]]
    for thread in random.sample(threads, len(threads)):
        if sum(len(packed.tokens) for packed in batches[-1]) > _BATCH_TOKENS:
            batches.append([])
        batches[-1].append(thread)
    return batches


def _loss(model: PreTrainedModel, batch: Sequence[Thread]) -> torch.Tensor:
    """The mean loss on reply tokens alone. The threads lie end to end in one row, which needs no padding."""
    tokens, positions, branches, targets = (
        torch.tensor([value for thread in batch for value in getattr(thread, name)], device=model.device)
        for name in ("tokens", "positions", "branches", "targets")
    )
    owners = (positions == 0).cumsum(0)
    visible = ((owners[:, None] == owners) & ((branches[:, None] == branches) | (branches == 0))).tril()
    mask = torch.zeros_like(visible, dtype=model.dtype).masked_fill(~visible, torch.finfo(model.dtype).min)
    scored = (targets != _IGNORED).nonzero()[:, 0]
    logits = model(
        tokens[None],
        attention_mask=mask[None, None],
        position_ids=positions[None],
        logits_to_keep=scored,
        use_cache=False,
    ).logits
    return functional.cross_entropy(logits[0].float(), targets[scored])


def train_generator(
    base: Base,
    rows_of: Callable[[str], list[Row]],
    lexicon: Lexicon,
    device: torch.device,
    schedule: Schedule,
    path: Path,
    start: Path | None = None,
) -> None:
    """`rows_of` gives a split's rows. Trains from `base`, or on from the adapter at `start`."""
    folder = base.fetch()
    model = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.bfloat16 if fast_bfloat16(device) else torch.float32
    )
    use_plain_linears(model)
    # Leaving the lowest layers as they are spares their backward pass.
    frozen = int(_FROZEN_SHARE * model.config.num_hidden_layers)
    add_adapter(model, RANK, 0.0, load_part(start)[0] if start else None, frozen_layers=frozen)
    model.to(device)  # type: ignore[arg-type]
    speed_up_frozen(model.base_model, device)
    prompter = Prompter(folder, Checkpoint(folder).end_token)
    train, dev = (make_threads(rows_of(split), prompter, lexicon) for split in ("train", "dev"))
    report(f"{len(train)} messages, {sum(len(thread.tokens) for thread in train)} tokens an epoch")
    dev_batches = _pack(dev)
    fit(
        model,
        schedule,
        lambda: _pack(train),
        lambda batch: _loss(model, batch),
        lambda: -sum(_loss(model, batch).item() for batch in dev_batches) / len(dev_batches),
        lambda: save_part(path, adapter_tensors(model), {"base": asdict(base)}),
    )
