"""The engine's commands, on small random models where the weights do not matter."""

import pytest

from engine.types import EngineError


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


def test_evaluate_measures_a_servers_own_rows_beside_its_peers(parley):
    rows = [{"text": "you are a stupid moron", "label": "ad_hominem"}, {"text": "good morning", "label": "none"}] * 3
    table = [
        row for row in parley("evaluate", "in.jsonl", "--json", rows=rows, weights=None) if row["Head"] == "ad_hominem"
    ]
    assert [row["System"] for row in table] == ["Parley, medium", "toxic-bert", "TF-IDF", "alt-profanity-check"]
    assert table[0]["Recall"]["low"] == pytest.approx(0.4385, abs=1e-3)
    assert table[0]["Recall"]["value"] == table[0]["AUC"]["value"] == table[1]["AUC"]["value"] == 1
