"""The last step of every encoder."""

import torch


def pool(hidden: torch.Tensor, real: torch.Tensor, mean: bool) -> torch.Tensor:
    """[rows, width] in float32: the first token, or the `mean` of the `real` ones, as sentence encoders take it."""
    if not mean:
        return hidden[:, 0].float()
    return (real[:, None].float() @ hidden.float())[:, 0] / real.sum(1, keepdim=True)
