"""Reads weights of format 1: a flat folder in which each file describes itself, and any file may be absent."""

import json
from copy import deepcopy
from pathlib import Path
from typing import Any

from engine.models.files import JUDGE, SCREEN, load_part
from engine.types import EngineError

CALIBRATION = "calibration.json"
UNRECORDED = dict.fromkeys(("recipe", "steps", "data", "dev_score"), "unrecorded")
# That format kept these in the code.
_SCREEN_HEADS = ["ad_hominem", "hate", "threat", "self_harm", "sexual", "minor"]
_POSSIBLE_RISK = {"threat": -1.5, "self_harm": 0.0, "minor_sexual": -1.5}
_CLEAR_RISK = 2.5


def manifest(name: str, folder: Path, fallback: dict[str, Any]) -> dict[str, Any]:
    """The `fallback` manifest, corrected for each of the model's files that `folder` holds."""
    found = deepcopy(fallback)
    if (path := folder / (JUDGE if name == "detector" else f"{name}.safetensors")).exists():
        about = load_part(path)[1]
        found |= {"base": about.get("base") or {"name": about["generator"]}, "stages": [UNRECORDED]}
        if name == "detector":
            found["heads"]["judge"] = about["heads"]
            risks = {risk: {"clear": _CLEAR_RISK, "possible": bar} for risk, bar in _POSSIBLE_RISK.items()}
            found["thresholds"]["risks"] = risks
        elif "tones" in about:
            found["heads"] = about["tones"]
    if name == "detector" and (folder / SCREEN).exists():
        found["heads"]["screen"] = _SCREEN_HEADS
    if name == "detector" and (path := folder / CALIBRATION).exists():
        try:
            stored = json.loads(path.read_bytes())
            found["thresholds"] |= {key: stored[key] for key in ("ad_hominem", "hate", "gates")}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise EngineError(f"Could not read {path}: {error}. Run `parley train calibration` again.") from error
    return found
