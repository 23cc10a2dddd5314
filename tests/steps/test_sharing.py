import json

import polars as pl
import pytest

from curation.steps.sharing import shareable, subject_pseudonyms
from curation.steps.split import ledger
from tests.helpers import frame


@pytest.mark.parametrize("source", ["own", "agedb", "kanface"])
def test_the_ids_of_private_and_named_people_depend_on_the_picture_alone(source):
    def shared(name):
        row = {"key": name, "subject_id": f"{source}/{name}", "group_id": f"{source}/{name}"}
        rows = shareable(frame(source, {**row, "sha256": "file"}))
        return rows.select("sample_id", "subject_id", "group_id").row(0)

    assert shared("ada") == shared("0001")
    assert all(each.startswith(f"{source}/~") for each in shared("ada"))


def test_a_public_datasets_ids_and_attributes_stay():
    row = {"key": "001A02", "group_id": "fgnet/001A02", "attributes": '{"pose": "left"}'}
    rows = frame("fgnet", row)
    columns = ("sample_id", "group_id", "attributes")
    assert shareable(rows).select(columns).equals(rows.select(columns))


def test_a_child_follows_its_parent():
    person = {"subject_id": "own/ada", "group_id": "own/Ada/1", "sha256": "file"}
    rows = frame(
        "own", {"key": "Ada/1", **person}, {"key": "Ada/1#1", "parent_id": "own/Ada/1", **person}
    )
    parent, child = shareable(rows).to_dicts()
    assert "ada/" not in str([parent, child]).lower()
    assert child["parent_id"] == parent["sample_id"]
    assert child["sample_id"] == parent["sample_id"] + "#1"
    assert child["group_id"] == parent["group_id"]


@pytest.mark.parametrize("source", ["own", "kanface"])
def test_a_users_column_travels_only_if_it_is_named(source):
    rows = frame(source, *[{"attributes": json.dumps({"Camera": "door", "tag": "ada"})}] * 9)
    assert shareable(rows)["attributes"].count() == 0
    assert set(shareable(rows, ["camera"])["attributes"]) == {'{"Camera": "door"}'}


def test_two_subjects_share_a_pseudonym_exactly_where_split_takes_them_for_one():
    subjects = ["agedb/ada", "kanface/ada", "a/ada", "b/ada", "c/c/ada", "a/bo"]
    rows = pl.concat(
        frame(each.partition("/")[0], {"subject_id": each, "sha256": "one file"})
        for each in subjects
    )
    pseudonyms = subject_pseudonyms(rows, ledger.EMPTY).to_list()
    assert [pseudonyms.index(each) for each in pseudonyms] == [0, 0, 2, 2, 4, 5]
