"""A balancing keeps each bin's mix, counts bands, and can weight rows in place of dropping them."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from curation.core.ages import AgeRanges
from curation.report.distribution import Panel, plot
from curation.steps.balance.bins import with_bins
from curation.steps.balance.run import balance
from curation.steps.balance.settings import BalanceSettings
from curation.steps.validate import balance_checks
from tests.helpers import frame, used

BANDS = [(0, 2), (3, 9), (10, 19), (20, 29), (20, 29), (20, 29), (30, 39), (30, 39), (70, 120)]


def band(low, high, **others):
    return {"age": None, "age_min": low, "age_max": high, **others}


def as_train(*frames):
    return pl.concat(frames).with_columns(split=pl.lit("train")).sort("sample_id")


def train(pool, **options):
    settings = BalanceSettings(**options)
    return with_bins(used(balance(pool, settings)), settings)


@pytest.fixture(scope="module")
def pool():
    """Exact ages, mostly of men; bands, mostly of women; and a small source of children."""
    random = np.random.default_rng(0)

    def gender(female):
        return "female" if random.random() < female else "male"

    ages = random.gamma(5, 6, 3000).clip(0, 100).astype(int).tolist()
    return as_train(
        frame("exact", *({"age": age, "gender": gender(0.25)} for age in ages)),
        frame("banded", *(band(*each, gender=gender(0.7)) for each in BANDS * 300)),
        frame("school", *({"age": 8 + n % 12, "gender": gender(0.5)} for n in range(150))),
    )


@pytest.mark.parametrize("column", ["source", "gender"])
@pytest.mark.parametrize(
    "options",
    [
        {"per_range": 100},
        {"per_range": 500, "oversample": True},
        {"per_age": 40},
        {"per_gender": 800},
    ],
)
def test_each_bin_keeps_its_mix_to_within_a_few_rows(pool, options, column):
    before = with_bins(pool, BalanceSettings(**options))
    after = train(pool, **options)
    kept = Counter(after.select("bin", column).rows())
    sizes_before = Counter(before["bin"])
    sizes_after = Counter(after["bin"])
    for (name, value), count in Counter(before.select("bin", column).rows()).items():
        assert abs(kept[name, value] - count * sizes_after[name] / sizes_before[name]) < 3


def test_a_cap_on_gender_leaves_each_gender_its_ages(pool):
    def mean_ages(rows):
        return dict(rows.group_by("gender").agg(pl.col("age_min").mean()).rows())

    assert mean_ages(train(pool, per_gender=1000)) == pytest.approx(mean_ages(pool), abs=1)


def test_one_source_of_mostly_men_is_not_evened_where_the_cap_bites_alone():
    genders = ["female", "male", "male", "male", "male"]
    ages = [30] * 80 + [5] * 20 + [70] * 10
    rows = ({"age": age, "gender": gender} for age in ages for gender in genders)
    after = train(as_train(frame("a", *rows)), per_range=100)
    assert Counter(after.filter(gender="female")["bin"]) == {"25-34": 20, "0-9": 20, "65+": 10}


def test_a_band_counts_in_the_bins_that_it_overlaps_and_keeps_its_label():
    pool = as_train(frame("a", *[band(20, 29)] * 600, *[band(70, 120)] * 100))
    after = train(pool, per_range=200)
    assert Counter(after["bin"]) == {"15-24": 200, "25-34": 200, "65+": 100}
    assert set(after.select("age", "age_min", "age_max").rows()) == {
        (None, 20, 29),
        (None, 70, 120),
    }
    assert set(train(pool, per_age=99, max_age=99)["year"]) == {*range(20, 30), *range(70, 90)}


@pytest.mark.parametrize("options", [{}, {"oversample": True}, {"weights": True}])
def test_rows_with_a_gender_and_no_age_stay_outside_the_caps(options):
    pool = as_train(frame("ageless", *[{"age": None}] * 9), frame("b", *[{}] * 9))
    ageless = train(pool, per_range=20 if options else 2, **options).filter(source="ageless")
    assert ageless["weight"].fill_null(1).to_list() == [1] * 9


def test_a_smaller_cap_and_a_smaller_dataset_choose_much_the_same_rows(pool):
    chosen = set(train(pool, per_range=300)["sample_id"])
    assert set(train(pool, per_range=299)["sample_id"]) < chosen
    earlier = pool.sample(fraction=0.98, seed=0)
    assert len(set(train(earlier, per_range=300)["sample_id"]) - chosen) < 0.04 * len(chosen)
    assert set(train(pool.reverse(), per_range=300)["sample_id"]) == chosen


@pytest.mark.parametrize("extra", [1, 3])
def test_weights_keep_every_row_and_fill_each_bin_within_the_limit(pool, extra):
    after = train(pool, per_range=600, weights=True, max_copies=extra)
    assert after["sample_id"].equals(pool["sample_id"])
    for _, rows in after.group_by("bin"):
        assert rows["weight"].n_unique() == 1
        assert rows["weight"].sum() == pytest.approx(min(600, len(rows) * (1 + extra)))


@pytest.mark.parametrize("options", [{"oversample": True}, {"weights": True}])
def test_validation_passes_a_balancing_and_fails_it_under_a_lower_cap(pool, options):
    settings = BalanceSettings(per_range=600, **options)
    rows = balance(pool, settings)
    assert not any(check.failures for check in balance_checks(rows, pool, settings))
    lower = BalanceSettings(per_range=599, **options)
    assert any(check.failures for check in balance_checks(rows, pool, lower))


@pytest.mark.parametrize("weight", [None, 0.0, 2.5, float("nan")])
def test_validation_names_a_row_with_a_wrong_weight(pool, weight):
    settings = BalanceSettings(per_range=600, weights=True)
    rows = balance(pool, settings)
    rows[0, "weight"] = weight
    (check,) = (each for each in balance_checks(rows, pool, settings) if "weight" in each.name)
    assert check.rows == [rows["sample_id"][0]]


@pytest.mark.parametrize("options", [{"oversample": True}, {"weights": True}])
def test_the_plot_counts_bands_and_weights_as_the_balancing_does(pool, options):
    after = used(balance(pool, BalanceSettings(per_range=100, seed=3, **options)))
    panel = Panel("capped", "face", after, AgeRanges.parse(), pool, seed=3)
    assert set(panel.histogram().values()) == {100}
    assert b"age bands" in plot([panel], "svg")
