"""Models on disk: their manifests, their heads, and the flat folders of weights format 1."""

import json
import shutil

import pytest
import torch

from engine import EngineError, Message, Risk
from engine.detection.detector import Detector
from engine.detection.outputs import INDEX, SERVED
from engine.models.files import JUDGE, save_part
from engine.models.folders import NOTHING, open_model, select_heads, write_manifest
from engine.models.linear import Precision
from engine.training.recipe import read_recipe
from tests.engine.conftest import CPU

MESSAGES = [Message("you are a stupid moron", "I like trains"), Message("I will break your legs."), Message("hello")]
FORMAT_1_CALIBRATION = {
    "format": 1,
    "ad_hominem": {"slope": 1.0, "intercept": 0.0, "thresholds": {"low": 30.0, "medium": 20.0, "high": -30.0}},
    "hate": {"slope": 1.0, "intercept": 0.0, "thresholds": {"low": 2.0, "medium": 1.0, "high": 0.0}},
    "gates": {"ad_hominem": -5.0, "threat": -5.0},
}


def with_heads(source, target, heads):
    """A copy of a detector whose judge has these heads, in this order."""
    shutil.copytree(source / "detector", target / "detector")
    model = open_model("detector", target)
    save_part(model.paths[JUDGE], select_heads(model.tensors(JUDGE), "head", model.manifest["heads"]["judge"], heads))
    model.manifest["heads"]["judge"] = heads
    write_manifest(target / "detector", model.manifest)
    return Detector.load(target, Precision(CPU))


def test_heads_are_found_by_name_and_a_missing_one_is_a_fault(tiny_weights, tiny_detector, tmp_path):
    heads = ["novel", *(head for head in reversed(SERVED) if head != "threat")]
    changed = with_heads(tiny_weights, tmp_path, heads)
    expected = tiny_detector.read(MESSAGES).clone()
    expected[:, INDEX["threat"]] = NOTHING
    torch.testing.assert_close(changed.read(MESSAGES), expected)
    assert [fault.split(",")[0] for fault in changed.faults] == ["The detector's weights have no head for threat"]


def test_a_flat_folder_loads_whole_with_its_own_files(tmp_path, detector):
    """The shipped files of these four are still those of the first release, which described themselves."""
    for name in ("detector", "generator", "gedi", "salience"):
        for path in open_model(name).paths.values():
            shutil.copy(path, tmp_path)
    (tmp_path / "calibration.json").write_text(json.dumps(FORMAT_1_CALIBRATION))
    for name in ("detector", "generator", "gedi", "salience"):
        flat, shipped = open_model(name, tmp_path), open_model(name)
        assert {path.parent for path in flat.paths.values()} == {tmp_path}
        assert (flat.base.name, flat.manifest.get("heads")) == (shipped.base.name, shipped.manifest.get("heads"))

    loaded = Detector.load(tmp_path, Precision.best(CPU))
    torch.testing.assert_close(loaded.read(MESSAGES), detector.read(MESSAGES))
    insult, threat, _ = loaded.score(MESSAGES)
    assert (insult.ad_hominem.level, threat.risks, loaded.faults) == ("high", (Risk.THREAT,), ())


def test_a_flat_folder_takes_what_it_lacks_from_the_shipped_models(tmp_path):
    (tmp_path / "calibration.json").write_text(json.dumps(FORMAT_1_CALIBRATION))
    model = open_model("detector", tmp_path)
    assert (model.paths, model.manifest["thresholds"]["gates"]) == (
        open_model("detector").paths,
        FORMAT_1_CALIBRATION["gates"],
    )
    assert open_model("intents", tmp_path) == open_model("intents")


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format": 3}', "newer Parley"), ('{"format": 2}', "lacks base"), ("{", "Could not read")]
)
def test_a_newer_or_damaged_manifest_is_refused(tmp_path, text, cause):
    (tmp_path / "gedi").mkdir()
    (tmp_path / "gedi/manifest.json").write_text(text)
    with pytest.raises(EngineError, match=cause):
        open_model("gedi", tmp_path)


def test_the_recipe_pins_the_bases_of_the_shipped_models():
    assert read_recipe(None).bases == {
        name: open_model(name).base for name in ("detector", "intents", "second_opinion", "generator")
    }
