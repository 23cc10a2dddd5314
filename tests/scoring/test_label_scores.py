import numpy as np
import pytest

from curation.core.label_numbers import as_numbers
from curation.core.labels import Label
from curation.scoring.estimates import Estimates
from curation.scoring.intervals import interval
from curation.scoring.label_scores import label_scores

HAT = Label("hat")
BAG = Label("bag")
COAT = Label("coat", "classes", ("long", "short"))


def estimates(truths, chances):
    count = len(next(iter(truths.values())))
    nothing = np.full(count, np.nan, np.float32)
    arrays = [{label: np.float32(each[label]) for label in each} for each in (truths, chances)]
    return Estimates(np.arange(count), *[nothing] * 5, *arrays)


def test_mean_accuracy_and_instance_f1_are_those_worked_out_by_hand():
    rows = estimates(
        {HAT: [1, 0, 0, 0, np.nan], BAG: [1, 1, 0, 0, 1]},
        {HAT: [0.9, 0.8, 0.1, 0.1, 0.9], BAG: [0.2, 0.7, 0.1, 0.6, 0.9]},
    )
    scores = label_scores(rows)
    hat, bag = (1 + 2 / 3) / 2, (2 / 3 + 1 / 2) / 2
    precision, recall = (1 + 1 / 2 + 0 + 1) / 4, (1 / 2 + 1 + 1) / 3
    expected = {
        "hat_balanced_accuracy": hat,
        "bag_balanced_accuracy": bag,
        "mean_accuracy": (hat + bag) / 2,
        "instance_f1": 2 * precision * recall / (precision + recall),
    }
    assert {name: scores[name].mean for name in expected} == pytest.approx(expected, abs=1e-4)
    assert scores["hat_balanced_accuracy"].rows == 4


def test_a_class_that_the_model_lacks_counts_as_wrong():
    truth = as_numbers(COAT, ["long", "cape", None])
    scores = label_scores(estimates({COAT: truth}, {COAT: [[0.9, 0.1]] * 3}))
    assert (scores["coat_accuracy"].mean, scores["coat_accuracy"].rows) == (0.5, 2)


def drawn(random, count, share):
    """A hard picture is hard for every label."""
    labels = [Label(f"label{number}") for number in range(4)]
    right = random.choice([0.6, 0.98], count)
    truths = {label: random.random(count) < share for label in labels}
    chances = {label: truths[label] == (random.random(count) < right) for label in labels}
    return estimates(truths, chances)


@pytest.mark.parametrize("share", [0.15, 0.02])
@pytest.mark.parametrize("name", ["mean_accuracy", "instance_f1"])
def test_the_intervals_of_the_scores_over_all_labels_hold_the_true_value(name, share):
    random = np.random.default_rng(0)
    true = label_scores(drawn(random, 200_000, share))[name].mean
    samples = [drawn(random, 300, share) for _ in range(200)]
    ends = np.array([interval(label_scores(rows)[name], rows.person) for rows in samples])
    assert 0.92 <= np.mean((ends[:, 0] <= true) & (true <= ends[:, 1])) <= 0.99
