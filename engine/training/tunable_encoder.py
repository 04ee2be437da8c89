"""An encoder with a trainable adapter and head. The judge and the intent model are both one."""

from collections.abc import Mapping
from typing import Self

import torch

from engine.models.checkpoint import Checkpoint
from engine.models.encoders.any_base import AnyEncoder
from engine.models.encoders.bert import LEAN_TYPES
from engine.models.folders import NOTHING
from engine.models.hub import Pretrained
from engine.training.loop import training_dtype
from engine.training.lora import adapter_tensors, add_adapter
from engine.training.recipe import Stage

_NEW_BIAS = -1.0


class TunableEncoder(AnyEncoder):
    def __init__(
        self,
        base: Pretrained,
        heads: int,
        stage: Stage,
        device: torch.device,
        start: Mapping[str, torch.Tensor] | None = None,
        mean: bool = False,
    ) -> None:
        width = Checkpoint(base.fetch()).config["hidden_size"]
        tensors = dict(
            start or {"head.weight": torch.randn(heads, width) * 0.01, "head.bias": torch.full((heads,), NOTHING)}
        )
        tensors["head.bias"] = tensors["head.bias"].masked_fill(tensors["head.bias"] == NOTHING, _NEW_BIAS)
        # On rows this short, the fused attention's backward pass is several times slower.
        source = Checkpoint(base.fetch(), tensors)
        super().__init__(source, training_dtype(device), mean, attn_implementation="eager")
        self.to(device)
        add_adapter(self.body, stage.rank, stage.frozen_share, tensors)
        if not mean and source.config["model_type"] in LEAN_TYPES:  # Only the first token leaves the last layer.
            last = self.body.encoder.layer[-1].attention.output
            last.register_forward_pre_hook(lambda _, inputs: tuple(one[:, :1] for one in inputs))

    def train(self, mode: bool = True) -> Self:
        """Dropout stays off: it costs a CPU much time, and an adapter this small does without."""
        return self

    def adapter(self) -> dict[str, torch.Tensor]:
        return {f"head.{name}": tensor for name, tensor in self.head.state_dict().items()} | adapter_tensors(self.body)
