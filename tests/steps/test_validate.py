import json
from pathlib import Path

import polars as pl
import pytest

from curation import workflow
from curation.core.errors import DataError
from curation.steps import expectations, validate
from tests.helpers import read, tamper, used

NAME = "per-range-12-oversample"


@pytest.fixture
def rows(utkface):
    workflow.balance(per_range=12, oversample=True)
    return used(read(NAME))


def put(changes):
    """New values by sample id."""

    def change(rows):
        for sample_id, values in changes.items():
            chosen = pl.when(pl.col("sample_id") == sample_id)
            rows = rows.with_columns(
                chosen.then(pl.lit(value)).otherwise(name).alias(name)
                for name, value in values.items()
            )
        return rows

    return change


def failures():
    return {check.name: check.rows for check in workflow.validate().checks if check.failures}


def test_a_fresh_manifest_passes(rows, curate):
    assert "passed all 38 checks" in curate("validate").stdout
    assert json.loads(Path(f"reports/{NAME}/validation.json").read_text())["passed"]


def test_every_expectation_fails_on_a_planted_fault(rows):
    faults = [
        *(
            {name: None}
            for name in ("source", "kind", "path", "sha256", "width", "height", "group_id", "split")
        ),
        *({name: "odd"} for name in ("kind", "gender", "split", "excluded", "sha256", "sample_id")),
        *({name: -1} for name in ("age", "age_min", "age_max", "width", "height")),
        {"sample_id": None},
        {"sample_id": rows["sample_id"][-1]},
    ]
    spoilt = put(dict(zip(rows["sample_id"], faults, strict=False)))(rows)
    checks = validate.column_checks(spoilt, "face")
    assert len(checks) == sum(map(len, expectations.suites("face").values()))
    assert [check.name for check in checks if not check.failures] == [
        "used rows: expect table row count to be within bounds"
    ]
    assert {check.name: check.rows for check in checks}[
        "every row: expect gender to be in set"
    ] == [rows["sample_id"][9]]
    empty = validate.column_checks(rows.with_columns(excluded=pl.lit("leak")), "face")
    assert [check.name for check in empty if check.failures] == [
        "used rows: expect table row count to be within bounds"
    ]


@pytest.mark.parametrize(
    ("column", "what"), [("subject_id", "subject"), ("group_id", "group"), ("sha256", "file")]
)
def test_a_planted_leak_names_its_rows(rows, column, what):
    leaking = [rows.filter(split=split)["sample_id"][0] for split in ("val", "test")]
    tamper(NAME, put({sample_id: {column: "0" * 64} for sample_id in leaking}))
    assert failures()[f"no {what} is used in two splits"] == sorted(leaking)


def test_a_near_copy_in_another_split_is_a_leak(rows):
    copy = read("duplicates/face").filter(match="copy").row(0)[:2]
    tamper(
        NAME,
        put(
            {
                x: {"excluded": None, "split": split, "group_id": x}
                for x, split in zip(copy, ("val", "test"), strict=True)
            }
        ),
    )
    assert set(copy) <= set(failures()["no near copy is used in two splits"])


def test_the_other_checks_fail_on_their_faults(rows):
    child, held_out = (
        rows.drop_nulls("parent_id")["sample_id"],
        rows.filter(split="val")["sample_id"],
    )
    capped = read(NAME).filter(excluded="over_cap")["sample_id"]
    unlabelled = dict.fromkeys(("age", "age_min", "age_max", "gender"))
    twin = {"parent_id": rows.drop_nulls("parent_id")["parent_id"][2]}
    tamper(
        NAME,
        put(
            {
                child[0]: {"split": "test"},
                child[1]: twin,
                capped[0]: {"excluded": None},
                held_out[0]: unlabelled,
            }
        ),
    )
    tamper(NAME, lambda rows: rows.filter(pl.col("sample_id") != capped[1]))
    found = failures()
    assert child[0] in found["every oversampled row is in train with its parent and its labels"]
    assert child[1] in found["no row has too many oversampled copies"]
    assert capped[0] in found["every train row is in a bin within its cap"]
    assert held_out[0] in found["val and test are the pool's"]
    assert found["every used row has a label"] == [held_out[0]]
    assert found["the rows are the ingested samples"] == [capped[1]]


def test_changed_and_gone_files_fail_and_shard_refuses(rows, utkface, curate):
    changed, gone = rows.filter(split="test").head(2).to_dicts()
    (utkface.parent / changed["path"]).write_bytes(b"other")
    (utkface.parent / gone["path"]).unlink()
    assert (
        f"gone since ingest: {changed['sample_id']}, {gone['sample_id']}"
        in curate("validate", status=1).stdout
    )
    assert "fails validation" in curate("shard", status=1).stderr
    assert not list(Path().glob("shards/*"))


def test_shard_repeats_a_validation_only_when_the_manifest_has_changed(rows, monkeypatch):
    workflow.validate()
    with monkeypatch.context() as patch:
        patch.delattr(expectations, "run")
        workflow.shard()
    tamper(NAME, put({rows["sample_id"][0]: {"gender": "odd"}}))
    with pytest.raises(DataError, match="gender to be in set"):
        workflow.shard()
