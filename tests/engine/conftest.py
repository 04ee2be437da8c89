import json

import pytest
import torch
from typer.testing import CliRunner

from bot.cli import app
from engine.bench.synthetic import Shape, write_random_models
from engine.detection.detector import Detector
from engine.generation.writer import Writer
from engine.models.folders import open_model
from engine.models.linear import Precision

CPU = torch.device("cpu")
STRENGTHS = open_model("gedi").manifest["strengths"]


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """The real architectures, small and random."""
    return write_random_models(tmp_path_factory.mktemp("tiny"), Shape(600, 64, 4, 128, 2), Shape(600, 64, 2, 128, 4, 2))


@pytest.fixture(scope="session")
def tiny_detector(tiny_weights):
    return Detector.load(tiny_weights, Precision(CPU))


@pytest.fixture
def tiny_writer(tiny_weights):
    return Writer.load(tiny_weights, "", Precision(CPU))


@pytest.fixture(scope="session")
def detector():
    """The shipped one, as it is served."""
    return Detector.load(None, Precision.best(CPU))


@pytest.fixture(scope="session")
def writer():
    return Writer.load(None, "", Precision.best(CPU))


@pytest.fixture
def parley(tmp_path, monkeypatch, tiny_weights):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PARLEY_DATA", raising=False)

    def run(*arguments, rows=(), weights=tiny_weights):
        (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        environment = {"PARLEY_ENGINE_WEIGHTS": weights and str(weights), "PARLEY_ENGINE_DEVICE": "cpu"}
        output = CliRunner().invoke(app, arguments, env=environment, catch_exceptions=False).stdout
        return [json.loads(line) for line in output.splitlines()] if "--json" in arguments else output

    return run
