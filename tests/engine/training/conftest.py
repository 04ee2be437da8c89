import gzip
import json
import re

import pytest

from engine.corpora import model_written
from engine.training.detector.sources import SOURCES
from engine.training.recipe import RECIPE


@pytest.fixture
def corpora(tmp_path):
    """The model-written rows, in the layout of the public corpora."""
    rows = [row | {"label": row["ad_hominem"]} for row in model_written("detection")[::8]]
    extra = {"score": 1, "neutral": "Fine.", "emotions": ["joy"], "ekman": ["joy"]}
    names = [name for name, source in SOURCES.items() if not source.optional]
    for name in [*names, "tone/politeness", "tone/empathy", "counterspeech/crowdcounter"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with gzip.open(tmp_path / f"{name}.jsonl.gz", "wt") as file:
            file.writelines(
                json.dumps(row | extra | {"split": "train" if index % 4 else "dev"}) + "\n"
                for index, row in enumerate(rows)
            )
    return str(tmp_path)


@pytest.fixture
def recipe(tmp_path, tiny_weights):
    """Parley's own recipe with every stage in it, on tiny bases, few rows and few steps."""
    text = re.sub(r"(?m)^steps = .*", "steps = 4", RECIPE.read_text())
    text = re.sub(r"(?m)^checks = .*", "checks = 2", text)
    for model, base in (
        ("detector", "judge"),
        ("intents", "judge"),
        ("vetter", "judge"),
        ("second_opinion", "judge"),
        ("generator", "generator"),
    ):
        text = re.sub(rf"(?m)^{model} = .*", f"{model} = {{ name = '{tiny_weights.parent / base}' }}", text)
    (path := tmp_path / "tiny.toml").write_text(f"one_row_in = 25\n{text}")
    return str(path)


@pytest.fixture
def train(parley, corpora, recipe, monkeypatch):
    monkeypatch.setattr("engine.corpora.RESERVED_ROWS", 1000)
    monkeypatch.setattr("engine.generation.saliensim.THRESHOLD", 2.0)  # So few rows repeat no n-gram often.
    return lambda *arguments, **how: parley("train", *arguments, "--data", corpora, "--recipe", recipe, **how)
