"""Numbers in a table's column of ages that may be classes, and `--ages`."""

from pathlib import Path

import pytest

from curation import workflow
from curation.core.errors import DataError, UsageError
from tests.sources.test_tables import ingest, put, rows, write

pytestmark = pytest.mark.usefixtures("here")


def table(ages, column="age"):
    lines = [f"{number:02d}.jpg,{age}" for number, age in enumerate(ages)]
    put(*(line.partition(",")[0] for line in lines))
    return write("t.csv", f"path,{column}", *lines)


@pytest.mark.parametrize(
    "ages",
    [
        range(9),
        range(1, 18),
        [0, 1, 0, 1],
        [3, 4, 5, 3],
        ["0.0", "2.0", "", "7.0", "-1", "2.0"],
        [*range(9), 1, 2, 99],
        [*range(8), 1, 2, "70+"],
    ],
)
def test_ages_that_look_like_class_numbers_are_refused(ages):
    with pytest.raises(DataError, match=r"numbers of classes.*--ages 0=0-2.*--ages years"):
        ingest(table(ages))


def test_ages_that_are_scaled_to_one_are_refused():
    with pytest.raises(DataError, match="may be scaled"):
        ingest(table([0.21, 0.3, 0.45, 1]))


@pytest.mark.parametrize(
    ("ages", "column", "youngest"),
    [
        (range(20, 30), "age", 20),
        ([30] * 5, "age", 30),
        ([0, 1, 2, 3, 35], "age", 0),
        (range(6, 18), "age", 6),
        (["1 year", "2 years", "3 years", "4 years"], "age", 1),
        ([0.5, 1, 2, 3], "age", 0),
        (range(5), "age (years)", 0),
    ],
)
def test_ordinary_ages_are_years(ages, column, youngest):
    assert ingest(table(ages, column)).ages[0] == youngest


def test_small_children_can_be_confirmed_and_that_is_remembered(curate):
    curate("ingest", "csv", table(range(5)), "--name", "own", "--framing=none", "--ages", "Years")
    assert "--ages years" in curate("ingest", "own").output
    assert rows("age") == [(0,), (1,), (2,), (3,), (4,)]


def test_the_command_python_and_a_recipe_map_the_codes_alike(curate):
    name = table([0, "1.0", "02", "Old", 9, "25-32"])
    ages = '{ 0 = "0-2", 1 = "3-9", 2 = 15, old = "70+", 9 = "unknown" }'
    write("r.toml", "[sources.own]", 'table = "t.csv"', 'framing = "none"', f"ages = {ages}")
    codes = "0=0-2, 1=3 to 9, 2=15, old=70+, 9=unknown"
    curate("ingest", "csv", name, "--name", "own", "--framing", "none", "--ages", codes)
    expected = [(0, 2), (3, 9), (15, 15), (70, 120), (None, None), (25, 32)]
    assert rows("age_min", "age_max") == expected
    ingest(name, ages={0: "0-2", 1: "3-9", 2: "15", "old": "70+", 9: "unknown"}, defaults=True)
    assert rows("age_min", "age_max") == expected
    assert workflow.build("r.toml", dry_run=True).steps["ingest own"] is None


def test_a_number_that_the_option_leaves_out_is_not_taken_for_years():
    with pytest.raises(DataError, match='line 4: --ages does not say what "2" means'):
        ingest(table([0, 1, 2]), ages="0=0-2,1=3-9")


def test_a_code_for_unknown_leaves_the_other_numbers_years():
    ingest(table([999, 31]), ages="999=unknown")
    assert rows("age") == [(None,), (31,)]


@pytest.mark.parametrize("ages", ["0-2,3-9", "0=young", "0=9-3", "year"])
def test_a_senseless_option_is_refused(ages):
    with pytest.raises(UsageError, match="must mean an age"):
        ingest(table([0]), ages=ages)


@pytest.mark.parametrize(
    "text",
    [
        "sources = " + "[" * 5000 + "]" * 5000,
        "name = " + "{a=" * 5000,
        "name = " + "9" * 5000,
        "a." * 400_000 + "a = 1",
    ],
    ids=["lists", "tables", "number", "dots"],
)
def test_a_recipe_that_python_cannot_hold_is_refused(text):
    Path("r.toml").write_text(text)
    with pytest.raises(UsageError, match=r"r\.toml: "):
        workflow.build("r.toml")
