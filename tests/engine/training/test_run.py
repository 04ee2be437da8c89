"""`parley train`, with the whole recipe at a tiny size."""

import hashlib
import shutil
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from engine import EngineError
from engine.corpora import WRITTEN, written_files
from engine.detection.detector import Detector
from engine.detection.outputs import SERVED
from engine.generation.decoder import Job
from engine.generation.steering import guides
from engine.generation.vetter import FIT, HEADS
from engine.generation.writer import Writer, open_generator
from engine.models.files import GENERATOR, JUDGE, VETTER
from engine.models.folders import FILES, open_model
from engine.models.linear import Precision
from engine.training.recipe import read_recipe
from engine.training.vetter.refit import VETTING_HEADS
from tests.engine.conftest import CPU, STRENGTHS

OWN_ROWS = [{"text": f"you turnip number {number}", "ad_hominem": "yes"} for number in range(20)]


def stages(name, folder):
    return {stage["recipe"]["stage"]: stage for stage in open_model(name, folder).manifest["stages"]}


def test_one_command_makes_every_model_and_records_how(parley, train, tmp_path):
    train(weights=None)
    out, recipe = tmp_path / "weights", read_recipe(None)
    assert {path.name for path in out.iterdir()} == set(FILES)
    made = {stage: record for name in FILES for stage, record in stages(name, out).items()}
    assert list(made) == [name for name, stage in recipe.stages.items() if not stage.kind.startswith("own_")]
    assert {name: record["steps"] for name, record in made.items()} == {
        name: 4 * bool(recipe.stages[name].steps) for name in made
    }
    assert all(record["dev_score"] is not None for record in made.values() if record["steps"])
    assert (
        made["intents"]["data"]["mentions/help.jsonl"]
        == hashlib.sha256((WRITTEN / "mentions/help.jsonl").read_bytes()).hexdigest()[:16]
    )

    read = {name for record in made.values() for name in record["data"]}
    unread = {path.relative_to(WRITTEN).as_posix() for path in written_files()} - read
    assert unread == set()

    assert Detector.load(out, Precision(CPU)).faults == Writer.load(out, "", Precision(CPU)).faults == ()
    study = parley("evaluate", "--subject", "mentions", "--limit", "20", "--json", weights=out)
    assert {row["Generated"]["value"] for row in study if row["table"] == "Mentions"} == {0}  # It is sure of nothing.


@pytest.mark.parametrize("stop", ["kill", "minutes"])
def test_a_stopped_run_ends_as_an_unbroken_one_does(train, tmp_path, monkeypatch, capsys, stop):
    train("generator", "--out", "unbroken")
    steps, clip = count(1), torch.nn.utils.clip_grad_norm_

    def counted(*arguments):
        if next(steps) == 7 and stop == "kill":  # In the second stage.
            raise MemoryError
        return clip(*arguments)

    monkeypatch.setattr("engine.training.loop.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", counted)
    if stop == "kill":
        with pytest.raises(MemoryError):
            train("generator")
        assert not (tmp_path / "weights/generator").exists()
    else:
        with monkeypatch.context() as patch:
            patch.setattr("engine.training.loop.time", SimpleNamespace(monotonic=count(step=10).__next__))
            train("generator", "--minutes", "0.01")
        assert {stage["steps"] for stage in stages("generator", tmp_path / "weights").values()} == {1}
    train("generator")

    assert next(steps) - 1 == {"kill": 20 + 1, "minutes": 20 + 4}[stop]
    whole, resumed = (open_model("generator", tmp_path / name) for name in ("unbroken", "weights"))
    assert resumed.manifest == whole.manifest
    torch.testing.assert_close(resumed.tensors(GENERATOR), whole.tensors(GENERATOR), atol=0, rtol=0)


def test_a_servers_own_rows_tune_the_detector_in_use(parley, recipe, tmp_path, tiny_weights):
    parley("train", "--rows", "in.jsonl", "--recipe", recipe, rows=OWN_ROWS)
    before, after = (open_model("detector", folder) for folder in (tiny_weights, tmp_path / "weights"))
    moved = after.tensors(JUDGE)["head.weight"] - before.tensors(JUDGE)["head.weight"]
    assert 0 < moved.abs().max() < 0.005
    assert (after.manifest["heads"]["judge"], after.manifest["thresholds"]) == (
        list(SERVED),
        before.manifest["thresholds"],
    )


def test_refitting_the_vetting_heads_moves_no_other_weight(train, tmp_path, tiny_weights):
    train("vetting")
    before, after = (open_model("vetter", folder).tensors(VETTER) for folder in (tiny_weights, tmp_path / "weights"))
    assert {name for name in before if not before[name].equal(after[name])} == {"head.weight", "head.bias"}
    moved = {HEADS[row] for row in (before["head.weight"] != after["head.weight"]).any(1).nonzero()[:, 0]}
    assert {FIT, "tone:joy"} <= moved <= set(VETTING_HEADS)


def test_calibration_gedi_and_salience_fit_the_weights_in_use(train, tmp_path, tiny_weights):
    train("calibration", "gedi", "salience")
    for name in ("detector", "gedi", "salience"):
        assert open_model(name, tmp_path / "weights").base == open_model(name, tiny_weights).base
        assert list(stages(name, tmp_path / "weights")) == [name.replace("detector", "calibration")]


def test_another_generator_has_no_tones_until_its_gedi_is_trained(train, tmp_path, tiny_weights):
    other = tmp_path / "gpt2"
    GPT2LMHeadModel(GPT2Config(vocab_size=600, n_embd=256, n_layer=1, n_head=4, eos_token_id=2)).save_pretrained(other)
    shutil.copy(open_generator(tiny_weights)[1].folder / "tokenizer.json", other)
    assert len(Writer.load(tiny_weights, str(other), Precision(CPU)).faults) == 2

    train("generator", "gedi", "salience", "--generator", str(other))
    writer = Writer.load(tmp_path / "weights", "", Precision(CPU))
    assert (writer.faults, writer.name) == ((), f"{other} (float32)")
    [[plain], [guided]] = writer.decoder.decode([Job([5, 6]), Job([5, 6], 1, guides({"joy": 2}, STRENGTHS), True)])
    assert plain.tokens != guided.tokens


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("steps =", "stpes =", r"stages\.judge\.stpes"),
        ('"gedi"', '"jedi"', "of kind jedi"),
        ("[bases]", "[bases", "line"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(train, recipe, old, new, cause):
    Path(recipe).write_text(Path(recipe).read_text().replace(old, new))
    with pytest.raises(EngineError, match=cause):
        train()
