import itertools
import json

import polars as pl
import pytest

from curation.core.pseudonyms import (
    origin_in_format_1,
    person_keys,
    sample_pseudonym,
    subject_pseudonym,
)
from curation.steps.frames import person
from curation.steps.sharing import origins, shareable
from tests.helpers import frame


def shared_id(source, key, subject=None):
    rows = frame(source, {"key": key, "subject_id": subject and f"{source}/{subject}"})
    return shareable(rows).rows["sample_id"][0]


@pytest.mark.parametrize(
    ("source", "key", "subject"),
    [
        ("own", "Ada_Example/0001", "ada example"),
        ("own", "ada-example-3", None),
        ("own", "李/1", None),
        ("own", "04711/2", "4711"),
        ("kanface", "Ada Example_35(2)", "adaexample"),
    ],
)
def test_an_id_that_may_name_somebody_is_replaced(source, key, subject):
    assert shared_id(source, key, subject) == sample_pseudonym(f"{source}/{key}")
    assert key not in shared_id(source, key, subject)


@pytest.mark.parametrize(
    ("source", "key", "subject"),
    [
        ("own", "cam2/IMG_0001", "ada example"),
        ("own", "25_0_0_20170116.jpg.chip", None),
        ("own", "3f2b8c1e-aaaa-4bbb-8ccc-0123456789ab", None),
        ("agedb", "1042", "adaexample"),
        ("fgnet", "001A02", "001"),
        ("peta", "CUHK/0001", None),
    ],
)
def test_any_other_id_still_joins_with_the_manifest(source, key, subject):
    assert shared_id(source, key, subject) == f"{source}/{key}"


def test_groups_and_parents_follow_their_samples_and_a_pseudonym_stays_as_it_is():
    person = {"subject_id": "own/ada", "group_id": "own/Ada/1"}
    rows = frame(
        "own", {"key": "Ada/1", **person}, {"key": "Ada/1#1", "parent_id": "own/Ada/1", **person}
    )
    parent, child = shareable(rows).rows.drop("sha256").to_dicts()
    assert "ada/" not in str([parent, child]).lower()
    assert child["parent_id"] == child["group_id"] == parent["sample_id"]
    assert child["sample_id"] == parent["sample_id"] + "#1"
    assert sample_pseudonym(child["sample_id"]) == child["sample_id"]
    assert subject_pseudonym(child["subject_id"]) == child["subject_id"] != "own/ada"


def table_with(source, name, values):
    rows = [
        {
            "subject_id": f"{source}/secret {number % 10}",
            "attributes": json.dumps({name: values[number % len(values)]}),
        }
        for number in range(60)
    ]
    return frame(source, *rows)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("camera", ["door", "till", "lift"]),
        ("CameraName", ["Front Door", "Back Door", "Lift"]),
        ("race", ["East Asian", "Black", "White"]),
        ("smiling", ["Yes", "No"]),
        ("customer type", ["new", "returning", "trade"]),
        ("rating", ["1", "2", "3"]),
    ],
)
def test_a_category_travels(name, values):
    rows = table_with("own", name, values)
    assert shareable(rows).rows["attributes"].equals(rows["attributes"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", ["a@example.com", "b@example.com", "c@example.com"]),
        ("x", ["Ada Example", "Bo Sample", "Cy Instance"]),
        ("x", ["Ada", "Bo", "Cy"]),
        ("x", ["ada.example", "bo.sample", "cy.instance"]),
        ("first name", ["ada", "bo", "cy"]),
        ("camera operator", ["ada", "bo", "cy"]),
        ("room", ["secret's", "hall", "lift"]),
        ("badge", [f"b{number}" for number in range(10)]),
        ("x", ["555 010 0100", "555 010 0101", "555 010 0102"]),
        ("x", ["came in with her two sons", "ok", "ok"]),
        ("x", [f"v{number}" for number in range(60)]),
    ],
)
def test_any_other_column_is_withheld_unless_it_is_named(name, values):
    rows = table_with("own", name, values)
    shared = shareable(rows)
    assert shared.withheld == {"own": [name]}
    assert shared.rows["attributes"].null_count() == len(rows)
    assert shareable(rows, [name.upper()]).rows["attributes"].equals(rows["attributes"])


def test_a_public_datasets_attributes_stay_unless_they_name_its_people():
    scores = [number / 7 for number in range(60)]
    assert not shareable(table_with("utkface", "score", scores)).withheld
    assert not shareable(table_with("imdb-wiki", "part", ["imdb", "wiki"])).withheld


@pytest.mark.parametrize("value", ["Secret 1", "a@example.com", "came in with her two sons"])
def test_a_table_for_a_dataset_of_public_figures_is_the_users_too(value):
    assert shareable(table_with("kanface", "x", [value])).withheld == {"kanface": ["x"]}


def test_oversampling_does_not_make_a_category_of_a_note():
    note = {"attributes": json.dumps({"x": "limps"})}
    children = [{"key": f"1#{number}", "parent_id": "own/1", **note} for number in (1, 2, 3)]
    assert shareable(frame("own", {"key": "1", **note}, *children)).withheld == {"own": ["x"]}


def test_a_column_that_names_the_subjects_of_another_source_is_withheld():
    others = frame("door", *[{"attributes": json.dumps({"with": "secret"})}] * 9)
    rows = pl.concat([table_with("own", "smiling", ["yes"]), others])
    assert shareable(rows).withheld == {"door": ["with"]}


def test_pseudonyms_are_one_person_exactly_where_split_says_so():
    subjects = ["agedb/ada", "kanface/ada", "fgnet/ada", "feret/ada", "a/ada", "b/ada", "c/c/ada"]
    subjects += ["d/d/ada", "a/bo"]
    rows = pl.concat(frame(each.partition("/")[0], {"subject_id": each}) for each in subjects)
    people = rows.select(person())["person"]
    origin = origins(rows["source"])
    keys = [
        set(person_keys(subject_id, origin[source]))
        for source, subject_id in shareable(rows).rows.select("source", "subject_id").rows()
    ]
    for a, b in itertools.combinations(range(len(rows)), 2):
        assert bool(keys[a] & keys[b]) == (people[a] == people[b]), (subjects[a], subjects[b])


def test_format_1_has_the_origins_that_its_datasets_have_today():
    names = "aafd adience afad agedb appa-real crowdhuman feret fgnet kanface pa100k peta utkface"
    sources = [*names.split(), "office"]
    assert {name: origin_in_format_1(name) for name in sources} == origins(sources)
