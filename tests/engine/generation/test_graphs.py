"""The warm-up, capture and replay of a CUDA graph, with a recorder of torch's operators in place of CUDA's."""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from engine.generation.writer import Writer
from engine.models.linear import Precision
from tests.engine.conftest import CPU
from tests.engine.test_cuda import JOBS, tokens

NEEDS_THE_HOST = ("_local_scalar_dense", "item", "is_nonzero", "nonzero", "lift_fresh")
"""Operators that a capture refuses, as they copy between the processor and the card."""


class Recording(TorchDispatchMode):
    """As in a graph, a replay runs no Python: the same operators, on the tensors that were there at the capture."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert operator.overloadpacket.__name__ not in NEEDS_THE_HOST
        self.calls.append((operator, (args, kwargs or {}), operator(*args, **kwargs or {})))
        return self.calls[-1][2]

    def replay(self):
        self.replays += 1
        fresh = {}
        for operator, inputs, recorded in self.calls:
            args, kwargs = tree_map_only(torch.Tensor, lambda tensor: fresh.get(id(tensor), tensor), inputs)
            fresh.update(zip(map(id, tree_leaves(recorded)), tree_leaves(operator(*args, **kwargs)), strict=True))


@pytest.mark.parametrize("jobs", [JOBS, JOBS[1:2]], ids=["guided", "unguided"])
def test_a_replayed_graph_samples_what_plain_steps_sample(tiny_weights, tiny_writer, monkeypatch, jobs):
    graphs = []
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graphs.append(Recording()) or graphs[-1])
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, **_: graph)
    graphed = Writer.load(tiny_weights, "", Precision(CPU))
    graphed.decoder.graphs = True
    for batch in (jobs, [replace(job, seed=9, temperature_share=0.5) for job in reversed(jobs)]):
        assert tokens(graphed, batch) == tokens(tiny_writer, batch)
    (graph,) = graphs
    assert graph.replays > 12
