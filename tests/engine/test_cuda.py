"""The GPU path against the CPU path. These need torch, transformers and pytest alone."""

from dataclasses import replace

import pytest
import torch

from engine.detection.detector import Detector
from engine.detection.windows import frame
from engine.generation.decoder import Job
from engine.generation.steering import guides
from engine.generation.writer import Writer
from engine.models.blocks import Cache
from engine.models.linear import Precision
from engine.types import Message
from tests.engine.conftest import STRENGTHS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
CUDA = torch.device("cuda")
JOBS = [
    Job([5, 6, 7, 8, 9], 3, guides({"joy": 1, "polite": 1}, STRENGTHS), True, 1),
    Job([9, 8, 7], 2, (), False, 2),
    Job(list(range(10, 50)), 1, guides({"fear": 2}, STRENGTHS), True, 3),
]


def tokens(writer, jobs):
    return [sample.tokens for samples in writer.decoder.decode(jobs) for sample in samples]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("network", ["judge", "screen"])
def test_scores_match_the_cpu(tiny_weights, tiny_detector, network, dtype, tolerance):
    gpu = Detector.load(tiny_weights, Precision(CUDA, dtype)).reader
    _, windows = gpu.cut([Message("you are wrong", "the earth is flat"), Message("hello there " * 90)])
    rows = [frame(window, [5, 6, 7]) for window in windows.tokens]
    expected = tiny_detector.reader.run(getattr(tiny_detector.reader, network), rows)
    torch.testing.assert_close(gpu.run(getattr(gpu, network), rows), expected, atol=tolerance, rtol=0)


def test_bfloat16_logits_match_the_cpu(tiny_weights, tiny_writer):
    gpu = Writer.load(tiny_weights, "", Precision.best(CUDA))
    inputs = torch.arange(5, 25)[None], torch.arange(20)[None]
    expected = tiny_writer.decoder.model(*inputs, Cache(1, 20), 20)
    actual = gpu.decoder.model(*(one.cuda() for one in inputs), Cache(1, 20), 20)
    torch.testing.assert_close(actual.cpu(), expected, atol=0.02, rtol=0)


def test_a_replayed_graph_samples_what_the_cpu_samples(tiny_weights, tiny_writer):
    gpu = Writer.load(tiny_weights, "", Precision(CUDA))
    assert gpu.decoder.graphs
    for jobs in (JOBS, [replace(job, seed=9) for job in reversed(JOBS)]):
        assert tokens(gpu, jobs) == tokens(tiny_writer, jobs)


def test_most_steps_never_wait_for_the_gpu(tiny_weights):
    decoder = Writer.load(tiny_weights, "", Precision.best(CUDA)).decoder
    pauses = sum(1 for _ in decoder.steps(JOBS))
    longest = max(len(sample.tokens) for samples in decoder.decode(JOBS) for sample in samples)
    assert pauses < longest / 3
