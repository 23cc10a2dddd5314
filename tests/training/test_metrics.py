import numpy as np
import pytest

from curation.core.ages import AgeRanges
from curation.training import metrics

NAN = np.nan


def report(rows, groups=None):
    columns = [np.array(column, np.float32) for column in zip(*rows, strict=True)]
    estimates = metrics.Estimates(
        *columns, np.arange(len(rows)) if groups is None else np.array(groups)
    )
    labels = {
        "source": ["a"] * 2 + ["b"] * (len(rows) - 2),
        "gender": [None] * len(rows),
        "attributes": ['{"hat": true}'] + [None] * (len(rows) - 1),
    }
    return metrics.report(estimates, AgeRanges.parse(), {"age": 30, "gender": "male"}, labels)


def test_the_scores_are_those_worked_out_by_hand():
    # Lowest and highest age, female, and the two estimates.
    scores = report(
        [
            (9, 9, 1, 9.4, 0.9),
            (30, 30, 0, 36, 0.2),
            (30, 30, 0, 50, 0.6),
            (8, 12, NAN, 15, 0.5),
            (NAN, NAN, 0, 20, 0.1),
        ]
    )
    expected = {
        "age_mae": (0.4 + 6 + 20) / 3,
        "age_mae_mean_over_ranges": (0.4 + 13) / 2,
        "age_years_outside_band": 3,
        "range_accuracy": 1 / 3,
        "range_one_off_accuracy": 2 / 3,
        "decade_accuracy": 2 / 3,
        "gender_accuracy": 3 / 4,
        "gender_balanced_accuracy": (1 + 2 / 3) / 2,
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert (
        scores["constant_guess"]["age_mae"],
        scores["constant_guess"]["gender_balanced_accuracy"],
    ) == (7, 0.5)
    assert scores["scored"] == {
        **dict.fromkeys(expected, 3),
        "age_years_outside_band": 1,
        "gender_accuracy": 4,
        "gender_balanced_accuracy": 4,
    }
    assert scores["confusion"][3] == [0, 0, 0, 0, 1, 1, 0, 0]
    assert scores["per_age"]["30"] == {"samples": 2, "mae": 13}
    assert scores["by_source"]["a"]["age_mae"] == pytest.approx(3.2)
    assert scores["by_attribute"]["hat"]["True"]["samples"] == 1


def test_the_interval_is_over_groups_so_repeats_of_a_person_do_not_narrow_it():
    rows = [(30, 30, 0, 30 + error, 0) for error in range(20)]
    low, high = report(rows)["age_mae_ci95"]
    assert (low, high) == pytest.approx((9.5 - 2.5, 9.5 + 2.5), abs=0.4)  # 1.96 standard errors
    assert report(rows * 25, groups=list(range(20)) * 25)["age_mae_ci95"] == [low, high]
