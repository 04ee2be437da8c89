"""Tunes the generator's adapter on the model-written replies and the good rows of CrowdCounter."""

import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from transformers import AutoConfig, AutoModelForCausalLM

from engine.generation.llama import is_plain_llama
from engine.generation.prompt import Prompter
from engine.models.adapters import adapter_tensors, add_adapter, use_plain_linears
from engine.models.checkpoint import Checkpoint
from engine.models.device import fast_bfloat16
from engine.models.files import load_part, save_part
from engine.models.hub import Base
from engine.models.linear import Precision
from engine.text import Lexicon, clean
from engine.training.corpora import Corpora, Row, text_key, written
from engine.training.frozen import speed_up_frozen
from engine.training.loop import Schedule, fit, report
from engine.training.tunable_llama import TunableLlama
from engine.types import Kind, Message

RANK = 16
_BATCH_TOKENS, _DEV_BATCHES = 250, 24
_FROZEN_SHARE, _LATER_FROZEN_SHARE = 0.25, 0.5
"""Leaving the lowest layers as they are spares their backward pass."""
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


def reply_rows(corpora: Corpora, split: str) -> list[Row]:
    chosen = {row["key"] for row in written("labels") if row.keys() == {"key"}}
    borrowed = [
        {"kind": Kind.HATE, "text": row["post"], "reply": row["text"]}
        for row in corpora.rows("counterspeech/crowdcounter", split)
        if text_key(row["post"] + row["text"]) in chosen
    ]
    return written("replies", split) + borrowed


def last_rows(corpora: Corpora, split: str) -> list[Row]:
    """The replies in mixed tones, with those that answer rows of the public corpora."""
    answers = written("answers") if split == "train" else []
    texts = {
        text_key(row["text"]): row["text"]
        for name in {row["corpus"] for row in answers}
        for row in corpora.rows(name, "train")
    }
    borrowed = [row | {"text": texts[row["key"]]} for row in answers if row["key"] in texts]
    return written("replies", split, "mixed_*") + borrowed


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


class _AnyTunable(nn.Module):
    """Any causal LM through transformers and peft, with `TunableLlama`'s methods."""

    def __init__(
        self,
        folder: Path,
        precision: Precision,
        rank: int,
        first: int,
        start: Mapping[str, torch.Tensor],
        vocabulary: torch.Tensor,
    ) -> None:
        super().__init__()
        self.model, self.vocabulary = AutoModelForCausalLM.from_pretrained(folder, dtype=precision.dtype), vocabulary
        use_plain_linears(self.model)
        add_adapter(self.model, rank, 0.0, start, frozen_layers=first)
        self.to(precision.device)
        speed_up_frozen(self.model.base_model, precision.device)

    def read(
        self, tokens: torch.Tensor, positions: torch.Tensor, visible: torch.Tensor, scored: torch.Tensor
    ) -> torch.Tensor:
        dtype = self.model.dtype
        mask = torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)
        given = {"attention_mask": mask[None, None], "position_ids": positions[None], "logits_to_keep": scored}
        return self.model(tokens[None], **given, use_cache=False).logits[0][:, self.vocabulary].float()

    def adapter(self) -> dict[str, torch.Tensor]:
        return adapter_tensors(self.model)


def thread_loss(model: TunableLlama | _AnyTunable, batch: Sequence[Thread], vocabulary: torch.Tensor) -> torch.Tensor:
    """The mean loss on reply tokens alone. The threads lie end to end in one row, which needs no padding."""
    tokens, positions, branches, targets = (
        torch.tensor([value for thread in batch for value in getattr(thread, name)], device=vocabulary.device)
        for name in ("tokens", "positions", "branches", "targets")
    )
    owners = (positions == 0).cumsum(0)
    visible = ((owners[:, None] == owners) & ((branches[:, None] == branches) | (branches == 0))).tril()
    scored = (targets != _IGNORED).nonzero()[:, 0]
    logits = model.read(tokens, positions, visible, scored)
    return functional.cross_entropy(logits, torch.searchsorted(vocabulary, targets[scored]))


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
    source = Checkpoint(base.fetch())
    prompter = Prompter(source.folder, source.end_token)
    train, dev = (make_threads(rows_of(split), prompter, lexicon) for split in ("train", "dev"))
    report(f"{len(train)} messages, {sum(len(thread.tokens) for thread in train)} tokens an epoch")
    used = {token for thread in (*train, *dev) for token in thread.tokens} | {prompter.end}
    common = range(min(_COMMON_TOKENS, source.config["vocab_size"]))
    vocabulary = torch.tensor(sorted(used.union(common)), device=device)
    is_lean = is_plain_llama(source.config)
    share = _LATER_FROZEN_SHARE if start and is_lean else _FROZEN_SHARE
    model = (TunableLlama if is_lean else _AnyTunable)(
        source.folder,
        Precision(device, torch.bfloat16 if fast_bfloat16(device) else torch.float32),
        RANK,
        int(share * AutoConfig.from_pretrained(source.folder).num_hidden_layers),
        load_part(start)[0] if start else {},
        vocabulary,
    )
    dev_batches = _pack(dev)[:_DEV_BATCHES]
    fit(
        model,
        schedule,
        lambda: _pack(train),
        lambda batch: thread_loss(model, batch, vocabulary),
        lambda: -sum(thread_loss(model, batch, vocabulary).item() for batch in dev_batches) / len(dev_batches),
        lambda: save_part(path, model.adapter(), {"base": asdict(base)}),
    )
