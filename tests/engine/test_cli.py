"""The engine's commands, on small random models where the weights do not matter."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from transformers import GPT2Config, GPT2LMHeadModel
from typer.testing import CliRunner

from bot.cli import app
from engine.detection.outputs import FIT, SERVED
from engine.generation.decoder import Job
from engine.generation.steering import guides
from engine.generation.writer import Writer, open_generator
from engine.models import files
from engine.models.hub import Base
from engine.models.linear import Precision
from engine.training.corpora import written
from engine.training.examples import ATTACK, HATEFUL, HEADS
from engine.training.loop import Schedule
from engine.training.tunable import TunableEncoder
from engine.training.vetting import VETTING_HEADS
from engine.types import EngineError
from tests.engine.conftest import CPU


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


@pytest.fixture
def few_written_rows(monkeypatch):
    for module in ("calibration", "examples", "generator", "intents", "parts", "reply_examples", "tones"):
        monkeypatch.setattr(f"engine.training.{module}.written", lambda *at, **name: written(*at, **name)[::30])


@pytest.fixture
def corpora(tmp_path, few_written_rows):
    """The model-written rows, in the layout of the public corpora."""
    rows = [row | {"label": row["ad_hominem"]} for row in written("detection")[::100]]
    extra = {"score": 1, "neutral": "Fine.", "emotions": ["joy"], "ekman": ["joy"]}
    names = {
        "attack": ATTACK,
        "hate": HATEFUL,
        "chat": ("ubuntu_irc", "topical_chat"),
        "tone": ("politeness", "paradetox", "goemotions", "empathy"),
        "counterspeech": ("crowdcounter",),
    }
    for folder, members in names.items():
        (tmp_path / folder).mkdir()
        for name in members:
            with gzip.open(tmp_path / folder / f"{name}.jsonl.gz", "wt") as file:
                file.writelines(
                    json.dumps(row | extra | {"split": "train" if index % 4 else "dev"}) + "\n"
                    for index, row in enumerate(rows)
                )
    return str(tmp_path)


def test_score_prints_a_line_for_each_row_in_order(parley):
    rows = [{"text": "you are a stupid moron", "post": "I like trains"}, {"text": ""}, {"text": "good morning"}]
    attack, empty, calm = parley("score", "in.jsonl", "--json", "--sensitivity", "low", rows=rows, weights=None)
    assert attack["ad_hominem"]["flagged"] and attack["ad_hominem"]["types"][0] == "stupidity"
    assert attack["ad_hominem"]["score"] > 0.9 > 0.1 > calm["ad_hominem"]["score"]
    for row in (empty, calm):
        assert (row["ad_hominem"]["flagged"], row["ad_hominem"]["types"]) == (False, [])
        assert (row["hate"]["flagged"], row["hate"]["targets"]) == (False, [])


def test_a_table_shows_markup_as_text(parley):
    assert "[red]hello[/red]" in parley("score", "in.jsonl", rows=[{"text": "[red]hello[/red]"}])


def test_reply_is_repeatable_and_records_a_fallback(parley):
    rows = [{"text": "hello"}, {"text": ""}]

    def raw(seed):
        return parley("reply", "in.jsonl", "--json", "--raw", "--tone", "Joy,polite=0.5", "--seed", seed, rows=rows)

    assert raw("1") == raw("1") != raw("2")
    vetted = parley("reply", "in.jsonl", "--json", "--kind", "hate", "--tone", "none", "--no-saliensim", rows=rows)
    assert [row["fallback"] for row in vetted] == [True, True]
    assert vetted[0]["reply"] != vetted[1]["reply"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("reply", "in.jsonl", "--tone", "smug"), 'no tone "smug"'),
        (("score", "absent.csv"), "Could not read absent.csv"),
        (("train", "gedi"), "needs the public corpora"),
        (("train", "--rows", "in.jsonl"), "needs at least 20"),
    ],
)
def test_a_mistake_gets_its_cause(parley, arguments, cause):
    with pytest.raises(EngineError, match=cause):
        parley(*arguments)


def test_evaluate_measures_a_servers_own_rows_beside_the_baselines(parley):
    rows = [{"text": "you are a stupid moron", "label": "ad_hominem"}, {"text": "good morning", "label": "none"}] * 3
    table = [
        row for row in parley("evaluate", "in.jsonl", "--json", rows=rows, weights=None) if row["Head"] == "ad_hominem"
    ]
    assert [row["System"] for row in table] == ["Parley, medium", "TF-IDF", "alt-profanity-check"]
    assert table[0]["Recall"]["low"] == pytest.approx(0.4385, abs=1e-3)
    assert table[0]["Recall"]["value"] == table[0]["AUC"]["value"] == 1


def test_train_goes_on_from_the_current_detector_with_a_servers_own_rows(
    parley, tmp_path, tiny_weights, few_written_rows
):
    start = shutil.copytree(tiny_weights, tmp_path / "start")
    about = files.load_part(start / files.JUDGE)[1]
    judge = TunableEncoder(Path(about["base"]["name"]), CPU, len(HEADS), None)
    files.save_part(start / files.JUDGE, judge.adapter(), about)
    rows = [{"text": f"you turnip number {number}", "ad_hominem": "yes"} for number in range(20)]
    parley("train", "--rows", "in.jsonl", "--out", "own", rows=rows, weights=start)
    before, after = (files.load_part(folder / files.JUDGE)[0] for folder in (start, tmp_path / "own"))
    assert 0 < (after["head.weight"] - before["head.weight"]).abs().max() < 0.005
    assert len(parley("score", "in.jsonl", "--json", rows=rows, weights="own")) == len(rows)


def test_train_makes_a_calibrated_detector_from_the_start(parley, corpora, tmp_path, tiny_weights, monkeypatch):
    monkeypatch.setattr("engine.training.parts.ROBERTA", Base(str(tiny_weights.parent / "judge")))
    monkeypatch.setattr("engine.training.corpora.RESERVED_ROWS", 60)
    monkeypatch.setattr("engine.training.parts._STANCE_ROWS", 200)
    parley("train", "detector", "--data", corpora, "--minutes", "0.02")
    made = {path.name for path in (tmp_path / "weights").iterdir()}
    assert made == {files.LEXICON, files.JUDGE, files.SCREEN, files.CALIBRATION}
    [scored] = parley("score", "in.jsonl", "--json", rows=[{"text": "good morning"}], weights="weights")
    assert 0 < scored["hate"]["score"] < 1


def test_refitting_the_vetting_heads_moves_no_other_weight(parley, corpora, tmp_path, tiny_weights, monkeypatch):
    monkeypatch.setattr("engine.training.parts._STANCE_ROWS", 200)
    parley("train", "vetting", "--data", corpora)
    before, after = (files.load_part(folder / files.JUDGE)[0] for folder in (tiny_weights, tmp_path / "weights"))
    assert {name for name in before if not before[name].equal(after[name])} == {"head.weight", "head.bias"}
    moved = {SERVED[row] for row in (before["head.weight"] != after["head.weight"]).any(1).nonzero()[:, 0]}
    assert {FIT, "tone:joy"} <= moved <= set(VETTING_HEADS)


def test_another_generator_has_no_tones_until_its_gedi_is_trained(parley, corpora, tmp_path, tiny_weights):
    other = tmp_path / "gpt2"
    GPT2LMHeadModel(GPT2Config(vocab_size=600, n_embd=256, n_layer=1, n_head=4, eos_token_id=2)).save_pretrained(other)
    shutil.copy(open_generator(tiny_weights)[1].folder / "tokenizer.json", other)
    assert len(Writer.load(tiny_weights, str(other), Precision(CPU)).faults) == 2

    parley("train", "generator", "gedi", "salience", "--generator", str(other), "--data", corpora, "--minutes", "0.02")
    writer = Writer.load(tmp_path / "weights", "", Precision(CPU))
    assert (writer.faults, writer.name) == ((), f"{other} (float32)")
    [[plain], [guided]] = writer.decoder.decode([Job([5, 6]), Job([5, 6], 1, guides({"joy": 2}), True)])
    assert plain.tokens != guided.tokens


def test_the_intent_model_trains_and_is_then_the_one_that_serves(parley, corpora, tiny_weights, tmp_path, monkeypatch):
    monkeypatch.setattr("engine.training.parts.INTENT_BASE", Base(str(tiny_weights.parent / "judge")))
    monkeypatch.setattr("engine.training.parts.INTENT_SCHEDULE", Schedule(1, 1e-2))
    shutil.copytree(tiny_weights, tmp_path / "out")
    parley("train", "intents", "--data", corpora, "--out", "out")
    study = ("evaluate", "--subject", "mentions", "--limit", "30", "--json")

    def generated(weights):
        return sum(row["Generated"]["value"] for row in parley(*study, weights=weights) if row["table"] == "Mentions")

    assert generated(tmp_path / "out") == 0 < generated(tiny_weights)  # Untrained, it takes all for small talk.
