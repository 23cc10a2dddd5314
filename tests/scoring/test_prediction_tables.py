"""Someone else's predictions."""

import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from curation import workflow
from curation.core.errors import DataError
from curation.demo.writing import save, write
from curation.steps.sharing import shared_ids
from tests.helpers import face, read

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture
def table(tiny):
    """Every age is 2.5 years too high, and every gender is female."""
    return tiny.select("sample_id", "path", "sha256", age=pl.col("age") + 2.5, gender=pl.lit("F"))


def score(rows, **options):
    rows.write_csv("theirs.csv")
    return workflow.evaluate("theirs.csv", **options)


def figures(scores):
    return scores["samples"], scores["age_mae"], scores["gender_accuracy"]


KEYS = {
    "sample_id": pl.col("sample_id"),
    "id": pl.col("shared_id"),
    "sha256": pl.col("sha256"),
    "File Name": pl.col("path").str.split("/").list.last().str.to_uppercase(),
    "path": "C:\\Users\\me\\" + pl.col("path").str.replace_all("/", "\\", literal=True),
    "image": "/elsewhere/" + pl.col("path").str.replace(r"\..*", ".png"),
}


@pytest.mark.parametrize("key", KEYS)
def test_a_sample_is_found_by_its_id_its_file_or_its_hash(tiny, table, key):
    rows = (
        table.with_columns(shared_ids(tiny)).select(KEYS[key].alias(key), "age", "gender").reverse()
    )
    assert figures(score(rows)) == (12, 2.5, 0.5)


def test_any_format_of_table_gives_the_same(table):
    rows = table.drop("path", "sha256")
    rows.write_parquet("theirs.parquet")
    rows.write_excel("theirs.xlsx")
    text = rows.write_csv(separator=";", decimal_comma=True, float_precision=3)
    Path("theirs.csv").write_text(f"My model\n\n{text}", "utf-8-sig", newline="\r\n")
    for suffix in ("parquet", "xlsx", "csv"):
        assert figures(workflow.evaluate(f"theirs.{suffix}")) == (12, 2.5, 0.5)


def test_labels_beside_the_estimates_are_not_scored(tiny):
    rows = tiny.select("sample_id", "age", "gender", pred_age=pl.col("age") + 1)
    assert figures(score(rows)) == (12, 1, None)
    with pytest.raises(DataError, match="could be in age, gender or in prediction"):
        score(rows.rename({"pred_age": "prediction"}))


def test_a_probability_and_an_interval_are_read(table):
    rows = table.select("sample_id", "age", p_female=0.7, age_low=0, age_high=30)
    scores = score(rows)
    assert (scores["gender_accuracy"], scores["age_interval_width"]) == (0.5, 30)
    assert scores["age_interval_coverage"] == 9 / 12


def test_every_row_is_accounted_for(table, curate):
    everything = read("tiny").filter(pl.col("parent_id").is_null())["sample_id"]
    lines = [f"{each},30" for each in everything if each not in table["sample_id"][:2]]
    write(Path("theirs.csv"), "sample_id,age", *lines, f"{table['sample_id'][0]},", "nobody.jpg,9")
    refused = curate("evaluate", "theirs.csv", status=1).output
    assert f'1 row(s) about unknown samples: "nobody.jpg" (line {len(lines) + 3})' in refused
    assert "lacks 1 sample(s) of the test split" in refused
    said = curate("evaluate", "theirs.csv", "--partial").stdout
    outside = len(everything) - 12
    assert f"10 scored + 1 with no estimate + {outside} outside the split + 1 unknown" in said
    assert "covers 10 of the split's 12" in said


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: pl.concat([rows, rows.head(1)]), "line 14: it repeats .* of line 2"),
        (lambda rows: rows.with_columns(age=1990), "line 2: age is 1990, which is no age"),
        (lambda rows: rows.with_columns(age=pl.lit("25-32")), "not a number"),
        (lambda rows: rows.with_columns(gender=1), "Write female or male"),
        (lambda rows: rows.select("sample_id", female=70), "not a probability"),
        (lambda rows: rows.with_columns(age=None, gender=None), "cells are empty"),
        (lambda rows: rows.drop("age", "gender"), "has no estimates"),
        (lambda rows: rows.select("age", "gender"), "no header line"),
        (lambda rows: rows.clear(), "no rows"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(table, change, message):
    with pytest.raises(DataError, match=message):
        score(change(table), partial=True)
    assert not Path("reports/evaluations").exists()


def test_a_file_is_not_taken_for_its_namesake(here):
    paths = ["monday/1.jpg", "tuesday/1.jpg", "tuesday/2.jpg"]
    for seed, path in enumerate(paths):
        save(Path("own", path), face(seed))
    lines = [f"{path},{10 * number}" for number, path in enumerate(paths, 1)]
    write(Path("own/labels.csv"), "path,age", *lines)
    workflow.ingest("csv", "own/labels.csv", name="shop", framing="none")
    workflow.split(ratios="0/0/100")
    workflow.shard()
    rows = pl.DataFrame(
        {"path": ["monday/1.jpg", "/x/tuesday/1.jpg", "2.jpg"], "age": [11, 21, 31]}
    )
    assert score(rows)["age_mae"] == 1
    with pytest.raises(DataError, match=r'"1\.jpg" could be shop/'):
        score(rows.with_columns(path=pl.lit("1.jpg")))


def test_tables_are_scored_and_compared_with_shards_alone_and_without_torch(table):
    shutil.rmtree("manifests")
    table.select("path", "age").write_csv("first.csv")
    table.select("sample_id", pl.col("age") + 1).write_csv("second.csv")
    code = """
import sys
sys.modules["torch"] = None
from curation import workflow
print(workflow.evaluate("first.csv", images=False)["age_mae"])
print(workflow.compare("first.csv", "second.csv")["scores"]["age_mae"]["difference"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["2.5", "1.0"], done.stderr


def test_a_table_of_the_labels_themselves_is_noticed_despite_empty_cells(tiny, caplog):
    ages = [None, *tiny["age"][1:]]
    score(tiny.select("sample_id", "gender", age=pl.Series(ages)))
    assert "Are these the labels" in caplog.text
