"""Reads weights of format 1: a flat folder in which each file describes itself, and any file may be absent."""

import json
from copy import deepcopy
from pathlib import Path
from typing import Any

from engine.models.files import JUDGE, LEXICON, SCREEN, load_part
from engine.types import EngineError

CALIBRATION = "calibration.json"
COMPANIONS = "format_1"
"""Among the shipped weights: the screen and the lexicon that such a folder's judge was served with, if it had none."""
UNRECORDED = dict.fromkeys(("recipe", "steps", "data", "dev_score"), "unrecorded")
# That format kept these in the code, or among its shipped weights.
_SCREEN_HEADS = ["ad_hominem", "hate", "threat", "self_harm", "sexual", "minor"]
_POSSIBLE_RISK = {"threat": -1.5, "self_harm": 0.0, "minor_sexual": -1.5}
_THRESHOLDS = {
    "ad_hominem": {"slope": 0.7156, "intercept": 0.6809, "thresholds": {"low": 2.386, "medium": 0.652, "high": -1.8}},
    "hate": {"slope": 0.9977, "intercept": -0.0377, "thresholds": {"low": 1.8, "medium": 0.272, "high": -0.891}},
    "gates": {"ad_hominem": -5.1, "hate": -2.8, "threat": -4.5, "self_harm": -5.0, "sexual": -3.5},
    "risks": {risk: {"clear": 2.5, "possible": bar} for risk, bar in _POSSIBLE_RISK.items()},
}


def manifest(name: str, folder: Path, fallback: dict[str, Any]) -> dict[str, Any]:
    """The `fallback` manifest of a model of one file, corrected for that file if `folder` holds it."""
    found = deepcopy(fallback)
    if (path := folder / f"{name}.safetensors").exists():
        about = load_part(path)[1]
        found |= {"base": about.get("base") or {"name": about["generator"]}, "stages": [UNRECORDED]}
        if "tones" in about:
            found["heads"] = about["tones"]
    return found


def detector_manifest(folder: Path) -> dict[str, Any]:
    """For a folder that holds a judge."""
    about, thresholds = load_part(folder / JUDGE)[1], deepcopy(_THRESHOLDS)
    if (path := folder / CALIBRATION).exists():
        try:
            stored = json.loads(path.read_bytes())
            thresholds |= {key: stored[key] for key in ("ad_hominem", "hate", "gates")}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise EngineError(f"Could not read {path}: {error}. Run `parley train calibration` again.") from error
    heads = {"judge": about["heads"], "screen": list(_SCREEN_HEADS)}
    return {"base": about["base"], "heads": heads, "thresholds": thresholds, "stages": [UNRECORDED]}


def orphans(folder: Path) -> tuple[str, ...]:
    """For a folder without a judge: a fault for each file that was made for the judge that shipped then."""
    return tuple(
        f"{file} in the weights folder was made for an earlier judge, so it is not used. Run `parley train {part}`."
        for file, part in ((CALIBRATION, "calibration"), (SCREEN, "detector"), (LEXICON, "detector"))
        if (folder / file).exists()
    )
