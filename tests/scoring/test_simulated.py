"""How often intervals hold a truth that is known, and equal models get a winner."""

import numpy as np
import pytest
from scipy.stats import binomtest

from curation.core.ages import AgeRanges
from curation.scoring import comparison
from curation.scoring.intervals import Score, interval
from curation.scoring.paired_test import p_values
from tests.scoring.made_up import predictions

RANGES = AgeRanges.parse()
PICTURES = {
    "one each": lambda _: np.ones(100, int),
    "a dozen each": lambda _: np.full(40, 12),
    "as in LFW": lambda random: random.zipf(2.3, 100).clip(max=530),
    "three have most": lambda _: [200] * 3 + [1] * 60,
}


def of_person(values, people):
    return values(people[-1] + 1)[people]


def hits(random, people, share):
    """A person's pictures are often all right or all wrong."""
    chances = of_person(lambda count: random.beta(share, 1 - share, count), people)
    return (random.random(len(people)) < chances).astype(float)


def errors(random, people, mean):
    difficulty = of_person(lambda count: random.lognormal(-0.125, 0.5, count), people)
    return difficulty * random.exponential(mean, len(people))


def genders(random, people):
    return of_person(lambda count: random.binomial(1, 0.3, count), people)


SCORES = {
    "share": (0.9, lambda *draw: Score(hits(*draw, 0.9), is_share=True)),
    "high share": (0.97, lambda *draw: Score(hits(*draw, 0.97), is_share=True)),
    "balanced": (0.9, lambda *draw: Score(hits(*draw, 0.9), genders(*draw), is_share=True)),
    "MAE": (5, lambda *draw: Score(errors(*draw, 5))),
    "MAE over classes": (5, lambda *draw: Score(errors(*draw, 5), genders(*draw))),
    "difference of MAEs": (
        1,
        lambda *draw: Score(errors(*draw, 5) - errors(*draw, 4), is_difference=True),
    ),
    "difference of shares": (
        0.05,
        lambda *draw: Score(hits(*draw, 0.95) - hits(*draw, 0.9), None, True, is_difference=True),
    ),
}


def coverage(score, pictures, draws):
    random = np.random.default_rng(0)
    truth, draw = SCORES[score]
    held = 0
    for _ in range(draws):
        counts = PICTURES[pictures](random)
        people = np.repeat(np.arange(len(counts)), counts)
        low, high = interval(draw(random, people), people)
        held += low <= truth <= high
    return held / draws


@pytest.mark.parametrize("pictures", PICTURES)
@pytest.mark.parametrize("score", SCORES)
def test_an_interval_holds_the_truth(score, pictures):
    assert coverage(score, pictures, draws=600) >= 0.93


def compared(random, counts, maes=(5, 5)):
    people = np.repeat(np.arange(len(counts)), counts)
    female = genders(random, people)
    labels = {
        "age_min": of_person(lambda count: random.integers(1, 80, count), people),
        "gender": np.where(female, "female", "male"),
        "group_id": people.astype(str),
    }
    tables = [
        predictions(
            **labels,
            estimated_age=labels["age_min"] + errors(random, people, mae),
            estimated_female=(female == hits(random, people, 0.85)).astype(float),
        )
        for mae in maes
    ]
    done = comparison.report(*tables, RANGES)
    return {name: score["better"] for name, score in done["scores"].items() if score["better"]}


def false_winners(pictures, draws):
    random = np.random.default_rng(0)
    return np.mean([bool(compared(random, PICTURES[pictures](random))) for _ in range(draws)])


def test_equal_models_seldom_get_a_winner_on_any_line():
    assert np.mean([false_winners(pictures, draws=50) for pictures in PICTURES]) <= 0.06


def test_a_better_model_is_named():
    random = np.random.default_rng(0)
    assert compared(random, [2] * 300, maes=(6, 4))["age_mae"] == "second"
    assert compared(random, [2] * 300, maes=(4, 6))["age_mae"] == "first"


@pytest.mark.parametrize(("wins", "losses"), [(4, 0), (6, 0), (9, 3), (5, 5), (30, 15)])
def test_for_one_share_the_test_is_mcnemars(wins, losses):
    differences = np.array([[1.0] * wins + [-1.0] * losses + [0.0] * 50])
    expected = binomtest(wins, wins + losses).pvalue
    assert p_values(differences)[0] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("wrong", "people", "better"),
    [(4, 4, None), (5, 5, None), (6, 6, "second"), (20, 2, None), (0, 1, None)],
)
def test_a_winner_needs_enough_people_on_whom_the_models_differ(wrong, people, better):
    groups = [f"differ {row % people}" if row < wrong else str(row) for row in range(100)]
    labels = {"gender": ["female"] * 100, "group_id": groups}
    first = predictions(**labels, estimated_female=[0] * wrong + [1] * (100 - wrong))
    second = predictions(**labels, estimated_female=[1] * 100)
    score = comparison.report(first, second, RANGES)["scores"]["gender_accuracy"]
    assert score["better"] == better
    assert (score["ci95"][0] > 0) == bool(better)
