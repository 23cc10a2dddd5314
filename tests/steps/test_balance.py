from collections import Counter

import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from curation.core.errors import UsageError
from curation.steps.balance.bins import with_bins
from curation.steps.balance.run import balance
from curation.steps.balance.settings import BalanceSettings
from tests.helpers import frame, pairs_of, pooled, sources, used

CAPS = st.sampled_from(["per_range", "per_age", "per_gender"])


def train(pool, **settings):
    return used(balance(pool, BalanceSettings(**settings))).filter(split="train")


def all_train(*frames):
    return pooled(*frames, ratios="100/0/0")


def pools():
    def has_ages(pool):
        return pool.filter(split="train")["age"].count() > 0

    return st.builds(pooled, sources("a"), sources("b")).filter(has_ages)


@given(pools(), CAPS, st.integers(1, 12), st.integers(1, 3))
def test_balancing_keeps_its_caps_and_touches_train_alone(pool, cap, limit, copies):
    settings = BalanceSettings(**{cap: limit}, oversample=True, max_copies=copies)
    rows = balance(pool, settings)
    assert rows.filter(pl.col("split") != "train").equals(pool.filter(pl.col("split") != "train"))
    assert rows.filter(pl.col("parent_id").is_null())["sample_id"].equals(pool["sample_id"])
    before, after = (
        Counter(with_bins(used(x).filter(split="train"), settings)["bin"].drop_nulls())
        for x in (pool, rows)
    )
    assert after == {name: min(limit, count * (1 + copies)) for name, count in before.items()}


@given(pools(), CAPS, st.integers(1, 9), st.integers(1, 9))
def test_a_smaller_caps_rows_are_a_subset_of_a_larger_ones(pool, cap, small, large):
    assume(small < large)
    assert set(train(pool, **{cap: small})["sample_id"]) <= set(
        train(pool, **{cap: large})["sample_id"]
    )


@given(pools(), st.integers(1, 40))
def test_oversampled_rows_never_leave_train(pool, limit):
    rows = balance(pool, BalanceSettings(per_range=limit, oversample=True, max_copies=5))
    copies = rows.drop_nulls("parent_id")
    assert set(copies["split"]) <= {"train"}
    assert set(copies["parent_id"]) <= set(used(pool).filter(split="train")["sample_id"])
    assert copies["seed"].n_unique() == len(copies)


def test_copies_are_spread_evenly_over_parents():
    rows = train(all_train(frame("a", *[{}] * 4)), per_range=14, oversample=True, max_copies=9)
    assert sorted(Counter(rows["parent_id"].drop_nulls()).values()) == [2, 2, 3, 3]


def test_in_one_source_a_cap_thins_the_crowded_ages_genders_and_subjects_first():
    crowd = [{"age": 26, "subject_id": "a/star"}] * 40 + [{"age": 26}] * 3
    rare = [{"age": 26, "gender": "male"}] * 2 + [{"age": 33}] * 4
    rows = train(all_train(frame("a", *crowd, *rare)), per_range=10)
    assert Counter(rows.select("age", "gender", "subject_id").rows()) == {
        (33, "female", None): 4,
        (26, "male", None): 2,
        (26, "female", None): 3,
        (26, "female", "a/star"): 1,
    }


def test_a_row_that_fits_no_bin_says_so():
    rows = [{"age": 100}, {"age": None}, {"age": 99, "gender": None}]
    pool = all_train(frame("a", *rows), frame("b", {}))

    def reasons(**settings):
        return balance(pool, BalanceSettings(**settings))["excluded"].to_list()

    assert reasons(per_range=9, max_age=99) == ["no_age_bin", None, None, None]
    assert reasons(per_range=9, ranges="0-98") == ["no_age_bin", None, "no_age_bin", None]
    assert reasons(per_gender=9, max_age=99) == ["no_age_bin", None, "no_gender", None]
    assert reasons(per_gender=9, sources="a") == [None, None, "no_gender", "other_source"]
    assert reasons(per_gender=9, weights=True) == [None] * 4


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"per_range": 5000}, "per-range-5000"),
        ({"per_age": 1500, "max_age": 99}, "per-age-1500-max-age-99"),
        ({"per_range": 9, "oversample": True, "preset": "thesis"}, "per-range-9-oversample-thesis"),
        (
            {"per_range": 9, "ranges": "0-17,18+", "sources": "b,a", "seed": 1},
            "per-range-9-ranges-0-17_18+-sources-a+b-seed-1",
        ),
        ({"per_range": 9, "weights": True}, "per-range-9-weights"),
        ({"per_gender": 9, "kind": "body"}, "per-gender-9-body"),
    ],
)
def test_the_default_name_tells_every_option(settings, name):
    assert BalanceSettings(**settings).name() == name


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "one of"),
        ({"per_age": 1, "per_range": 1}, "one of"),
        ({"per_age": 0}, "cannot be 0"),
        ({"per_range": 1, "kind": "body"}, "bands are too wide"),
        ({"weights": True, "sources": "a"}, "one of"),
        ({"per_age": 1, "weights": True, "oversample": True}, "not both"),
        ({"per_age": 1, "weights": True, "preset": "thesis"}, "Add --oversample"),
        ({"per_age": 1, "max_copies": 2}, "Add --oversample or --weights"),
    ],
)
def test_senseless_settings_are_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        BalanceSettings(**settings)


@pytest.mark.parametrize("source", ["a", "b"])
def test_a_source_trained_on_alone_keeps_the_photos_that_it_shares_with_another(source):
    pairs = pairs_of(*((f"a/{number}", f"b/{number}") for number in range(9)))
    pool = pooled(frame("a", *[{}] * 9), frame("b", *[{}] * 9), pairs=pairs, ratios="100/0/0")
    assert train(pool, per_range=99, sources=source)["source"].to_list() == [source] * 9
