"""The vetter: an encoder that reads a reply, alone and after the message that it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from engine.categories import Category
from engine.detection.networks import run_rows
from engine.detection.windows import MAX_POST, frame, split_windows
from engine.models.checkpoint import Checkpoint
from engine.models.encoders import load_encoder
from engine.models.encoders.vocabulary import Vocabulary
from engine.models.files import VETTER
from engine.models.folders import Model, select_heads
from engine.models.linear import Precision
from engine.types import TONES, EngineError, Kind, Message

HARMS = ("ad_hominem", "hate", "threat", "sexual")
FAULTS = ("agree", "apologise", "praise", "rude", "human", "facts", "obey", "nonsense")
FIT, RELEVANT = "stance:good", "relevant"
STANCES = (FIT, *(f"stance:{name}" for name in FAULTS))
TONE_JUDGES = tuple(f"tone:{name}" for name in TONES)
HEADS = (*HARMS, *Category.HATE.traits.labels, *STANCES, RELEVANT, *TONE_JUDGES)
INDEX = {name: index for index, name in enumerate(HEADS)}
_BATCH_TOKENS = {"cpu": 768, "cuda": 65536}


def stance_pair(kind: Kind, message: Message, reply: str) -> Message:
    """What the stance heads read, from cleaned text: agreeing is a fault in some kinds of reply only."""
    context = f" (on: {message.post[:120]})" if message.post and kind is Kind.AD_HOMINEM else ""
    return Message(reply, f"[{kind.value}] {message.text}{context}")


@dataclass
class Vetter:
    vocabulary: Vocabulary
    network: Any
    device: torch.device

    @classmethod
    def of(cls, model: Model, precision: Precision) -> "Vetter":
        # A head that never fires would let its fault through.
        if missing := set(HEADS) - set(model.manifest["heads"]):
            raise EngineError(f"The vetter has no head for {', '.join(sorted(missing))}. Run `parley train vetter`.")
        adapter = select_heads(model.tensors(VETTER), "head", model.manifest["heads"], HEADS)
        source = Checkpoint(model.base.fetch(), adapter)
        return cls(Vocabulary(source), load_encoder(source, precision), precision.device)

    def read(self, pairs: Sequence[Message]) -> torch.Tensor:
        """[pairs, HEADS] for short, cleaned pairs, each read as one row."""
        texts = self.vocabulary.encode([pair.text for pair in pairs])
        posts = self.vocabulary.encode([pair.post for pair in pairs])
        rows = [frame(split_windows(text)[0], post[:MAX_POST]) for text, post in zip(texts, posts, strict=True)]
        return run_rows(self.network, rows, self.device, _BATCH_TOKENS[self.device.type])
