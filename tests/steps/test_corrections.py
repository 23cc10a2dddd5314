"""The choice among copies, their labels, and what the user's corrections and lists can say."""

from pathlib import Path

import polars as pl
import pytest

from curation.core.errors import DataError
from curation.steps.split import corrections, lists
from tests.helpers import frame, pairs_of, pooled, used

NO_LABEL = {"age": None, "gender": None, "excluded": "no_label"}


def corrected(text):
    Path("corrections.csv").write_text(text)
    return {"corrected": corrections.read(Path("corrections.csv"))}


def band(low, high):
    return {"age": None, "age_min": low, "age_max": high}


@pytest.mark.parametrize("exclude_flags", ["", "grey"])
def test_a_clean_copy_is_kept_before_a_flagged_one(exclude_flags):
    rows = frame("a", *({"flags": ["grey"] * (number % 2)} for number in range(20)))
    pairs = pairs_of(*((f"a/{number}", f"a/{number + 1}") for number in range(0, 20, 2)))
    kept = used(pooled(rows, pairs=pairs, exclude_flags=exclude_flags))
    assert kept["flags"].to_list() == [[]] * 10


@pytest.mark.parametrize(
    ("copies", "expected"),
    [
        ([band(20, 29), band(18, 64)], {(20, 29, "female")}),
        ([band(0, 17), band(18, 64)], {(None, None, "female")}),
        ([band(20, 29), {"age": 24}], {(24, 24, "female")}),
        ([{"age": 5, "gender": None}, {"age": None}], {(5, 5, None), (None, None, "female")}),
    ],
)
def test_copies_are_not_blended_into_a_band_or_a_pair_that_none_has(copies, expected):
    kept = used(pooled(frame("a", *copies), pairs=pairs_of(("a/0", "a/1"))))
    assert kept.select("age_min", "age_max", "gender").row(0) in expected


def test_a_correction_reaches_the_photo_in_every_source(here):
    inputs = corrected("sample_id,exclude,age,Checked by\nb/0,yes,,me\nb/1,,77,\nb/0,,,later\n")
    pairs = pairs_of(("a/0", "b/0"), ("a/1", "b/1"))
    pool = pooled(frame("a", {}, {}), frame("b", {}, {}), pairs=pairs, inputs=inputs)
    assert pool["excluded"].gather([0, 2]).to_list() == ["correction", "correction"]
    assert pool["age"].gather([1, 3]).to_list() == [77, 77]


def test_a_label_revives_a_picture_that_was_read_and_no_other(here):
    rows = frame("a", NO_LABEL, {**NO_LABEL, "sha256": None}, NO_LABEL)
    pool = pooled(rows, inputs=corrected("sample_id,gender,exclude\na/0,m,\na/1,m,\na/2,,no\n"))
    assert pool["excluded"].to_list() == [None, "no_label", "no_label"]
    assert pool["split"].equals(pooled(rows)["split"])


def test_keeping_a_photo_brings_it_back_from_not_a_face(here):
    inputs = corrected("sample_id,exclude\na/1,no\n") | {"not_faces": ["a/0", "a/2"]}
    pool = pooled(frame("a", {}, {}, {}), pairs=pairs_of(("a/0", "a/1")), inputs=inputs)
    assert sorted(pool["excluded"].fill_null("used")) == ["duplicate", "not_a_face", "used"]


@pytest.mark.parametrize("column", ["agee", "Sex", "new age", "remove"])
def test_a_column_that_looks_like_a_decision_is_not_passed_over(here, column):
    with pytest.raises(DataError, match=f'column "{column}" is not read'):
        corrected(f"sample_id,{column}\na/0,1\n")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("2.jpg", ["a/2@1", "a/2@2"]),
        ("day1\\1.jpg", ["a/day1/1"]),
        ("/content/data/day2/1.jpg", ["a/day2/1"]),
        ("day2/1", ["a/day2/1"]),
        ("day3/1.jpg", [None]),
        ("gone.jpg", ["a/gone"]),
        ("1.jpg", "could be a/day1/1, a/day2/1"),
    ],
)
def test_a_split_list_names_files_unless_their_folders_contradict(here, typed, expected):
    paths = {"day1/1": "day1/1.jpg", "day2/1": "day2/1.jpg", "2@1": "2.jpg", "2@2": "2.jpg"}
    samples = frame("a", *({"key": key, "path": paths[key]} for key in paths), {"key": "gone"})
    path = Path("list.csv")
    pl.DataFrame({"File name": [typed], "Set": ["Test"]}).write_csv(path)
    if isinstance(expected, str):
        with pytest.raises(DataError, match=expected):
            lists.resolve(lists.read(path), samples, path)
    else:
        assert lists.resolve(lists.read(path), samples, path)["sample_id"].to_list() == expected
