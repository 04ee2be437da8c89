"""Models on disk: their manifests and their heads."""

import shutil

import pytest
import torch

from engine import EngineError, Message
from engine.detection.detector import Detector
from engine.detection.outputs import INDEX, SERVED
from engine.models.files import JUDGE, save_part
from engine.models.folders import NOTHING, open_model, select_heads, write_manifest
from engine.models.linear import Precision
from engine.training.recipe import read_recipe
from tests.engine.conftest import CPU

MESSAGES = [Message("you are a stupid moron", "I like trains"), Message("I will break your legs."), Message("hello")]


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
    expected = tiny_detector.reader.reactions(MESSAGES).clone()
    expected[:, INDEX["threat"]] = NOTHING
    torch.testing.assert_close(changed.reader.reactions(MESSAGES), expected)
    assert [fault.split(",")[0] for fault in changed.faults] == ["The detector's weights have no head for threat"]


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
        name: open_model(name).base for name in ("detector", "intents", "second_opinion", "vetter", "generator")
    }
