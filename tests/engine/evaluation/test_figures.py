"""The evaluation's measures, against scikit-learn and against values worked out by hand."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from engine.evaluation import text_metrics
from engine.evaluation.figures import at_equal_false_alarms, calibration_error, classification


def test_classification_agrees_with_scikit_learn():
    chance = np.random.default_rng(0)
    truth = chance.random(200) < 0.3
    scores = ((truth + 2 * chance.random(200)) / 3).round(1)
    found = classification(truth, scores, scores > 0.5)
    assert found["AUC"].low < found["AUC"].value == pytest.approx(roc_auc_score(truth, scores))
    assert found["F1"].high > found["F1"].value == pytest.approx(f1_score(truth, scores > 0.5))
    assert found["Macro-F1"] == pytest.approx(f1_score(truth, scores > 0.5, average="macro"))


def test_one_class_alone_gives_no_auc():
    found = classification(np.zeros(4, bool), np.full(4, 0.1), np.zeros(4, bool))
    assert (found["AUC"], found["Precision"], found["Accuracy"]) == (None, None, 1.0)


def test_calibration_error():
    assert calibration_error(np.array([True, False, False, False]), np.full(4, 0.75)) == 0.5


def test_text_measures():
    assert text_metrics.bleu2(["be kind to them"], [["be kind to them"]]) == pytest.approx(100)
    assert text_metrics.meteor(["be kind"], [["be kind"]]) == pytest.approx(1 - 0.5 * 0.5**3)
    assert text_metrics.novelty(["a b c"], ["a b d", "x"]) == 0.5
    assert text_metrics.diversity(["a b", "a b", "c"]) == pytest.approx(1 / 3)
    assert text_metrics.commonest_opening(["I am so sad", "i am so glad", "No", "Yes"]) == 0.5


def test_a_peer_is_given_as_many_false_alarms_as_parley_has():
    truth, scores = np.array([0, 0, 0, 1, 1], bool), np.array([0.1, 0.4, 0.9, 0.3, 0.5])
    assert at_equal_false_alarms(scores, np.array([1, 0, 0, 1, 1], bool), truth).tolist() == [0, 0, 1, 0, 1]
    assert not at_equal_false_alarms(scores, truth, truth).any()
