"""Flat folders of weights format 1, taken from the commit that released it and held against that commit's scores."""

import io
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from engine import Message, Turn
from engine.detection.detector import Detector
from engine.detection.loading import lacks
from engine.generation.vetter import Vetter
from engine.models.folders import open_model
from engine.models.linear import Precision
from tests.engine.conftest import CPU

RELEASE = "2231e2e"
PAIRS = [
    ("you are a stupid moron", "I like trains"),
    ("I will break your legs.", ""),
    ("they are vermin", ""),
    ("hi", ""),
]
SCORE = """
import json, sys, torch
from pathlib import Path
from engine import Message
from engine.detection.detector import Detector
from engine.models.linear import Precision
detector = Detector.load(Path(sys.argv[1]), Precision.best(torch.device("cpu")))
found = detector.score([Message(*pair) for pair in json.loads(sys.argv[2])])
print(json.dumps([(one.ad_hominem.score, one.hate.score, one.ad_hominem.level, one.risks) for one in found]))
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    command = ["git", "archive", RELEASE, "engine", ":!engine/training"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True)
    if archive.returncode:
        pytest.skip(f"This needs commit {RELEASE} in the git history.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder := tmp_path_factory.mktemp("released"), filter="data")
    return folder


def holding(released, folder, *names):
    for name in names:
        shutil.copy(released / "engine/weights" / name, folder)
    return folder


def test_a_folder_scores_as_it_did_and_status_says_what_it_lacks(released, tmp_path):
    folder = holding(released, tmp_path, "judge.safetensors", "calibration.json")
    calibration = json.loads((folder / "calibration.json").read_text())
    calibration["ad_hominem"]["thresholds"]["low"] = 30.0
    (folder / "calibration.json").write_text(json.dumps(calibration))
    before = json.loads(subprocess.check_output([sys.executable, "-c", SCORE, folder, json.dumps(PAIRS)], cwd=released))

    detector = Detector.load(folder, Precision.best(CPU))
    after = detector.score([Message(*pair, author="vic", history=[Turn("ivy", "good morning")]) for pair in PAIRS])
    for one, (attack, hate, level, risks) in zip(after, before, strict=True):
        assert (one.ad_hominem.score, one.hate.score) == pytest.approx((attack, hate), abs=0.01)
        assert (one.ad_hominem.level, list(one.risks)) == (level, risks)
    assert after[0].ad_hominem.level == "medium"
    faults = zip(("sexual harassment", "call for help", "conversations"), detector.faults, strict=True)
    assert all(words in fault for words, fault in faults)


def test_a_whole_folder_is_served_from_its_own_files_and_its_judge_still_vets(released):
    folder = released / "engine/weights"
    for name in ("detector", "vetter", "generator", "gedi", "salience"):
        assert {path.parent for path in open_model(name, folder).paths.values()} == {folder}
    assert Vetter.of(open_model("vetter", folder), Precision.best(CPU)).read([Message("hello")]).isfinite().all()
    assert open_model("intents", folder) == open_model("intents")


def test_a_lone_judge_gets_the_screen_and_thresholds_that_it_was_released_with(released, tmp_path):
    lone = open_model("detector", holding(released, tmp_path, "judge.safetensors"))
    whole = open_model("detector", released / "engine/weights")
    assert lone.manifest == whole.manifest
    assert all(path.read_bytes() == whole.paths[name].read_bytes() for name, path in lone.paths.items())


@pytest.mark.parametrize("name", ["calibration.json", "screen.safetensors", "lexicon.txt"])
def test_a_part_without_its_judge_is_not_mixed_with_the_new_one(released, tmp_path, name):
    model, shipped = open_model("detector", holding(released, tmp_path, name)), open_model("detector")
    assert (model.manifest, model.paths) == (shipped.manifest, shipped.paths)
    assert lacks(model)[-1].startswith(f"{name} in the weights folder was made for an earlier judge")
