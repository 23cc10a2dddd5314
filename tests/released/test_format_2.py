"""What release 0.2.0 stored keeps its meaning. `write-v2` made the archive."""

import json
import shutil
import tarfile
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

from curation import workflow
from curation.demo.writing import write
from tests.helpers import photo, read

FATE = ("sha256", "age", "split", "excluded")


@pytest.fixture(autouse=True)
def released(here):
    with tarfile.open(Path(__file__).with_name("v2.tar.gz")) as archive:
        archive.extractall(filter="data")


def fates(*columns):
    return sorted(read("face").select(columns or FATE).rows(), key=str)


def ingest(name):
    return workflow.ingest("csv", f"data/{name}/labels.csv", name=name, framing="none")


def test_every_command_opens_it_and_its_lock_still_checks(curate):
    before = fates()
    shutil.copy("manifests/tiny.lock.json", "theirs.json")
    shutil.copytree("shards/tiny", "theirs")
    for line in ("explain office/eight", "export csv tiny -o tiny.csv", "report tiny --no-images"):
        curate(*line.split())
    assert "This is the dataset" in curate("build", "recipe.toml", "--check", "theirs.json").stdout
    assert fates() == before
    assert not any(workflow.diff("theirs", "shards/tiny").counts.values())


def test_splits_and_corrections_outlast_converting_and_renumbering_at_once():
    before = {row["path"]: row for row in read("sources/office").to_dicts()}
    pool = {row["sample_id"]: row for row in read("face").to_dicts()}
    assert [pool[f"office/{name}"]["age"] for name in (4, "eight")] == [77, 88]
    pictures = {path: Image.open(f"data/office/{path}").copy() for path in before}
    shutil.rmtree("data/office")
    lines = ["path,age,subject"]
    Path("data/office").mkdir()
    for number, (path, row) in enumerate(before.items(), 3):
        pictures[path].save(f"data/office/{number}.png")
        lines.append(f"{number}.png,{row['age']},{row['subject_id'].partition('/')[2]}")
    write(Path("data/office/labels.csv"), *lines)
    ingest("office")
    workflow.split()
    after = {row["sample_id"]: row for row in read("face").to_dicts()}
    for number, row in enumerate(before.values(), 3):
        for column in FATE[1:]:
            assert after[f"office/{number}"][column] == pool[row["sample_id"]][column]


def test_its_removals_still_bar_what_they_barred(curate):
    assert ingest("office").counts == {"samples left out as removed": 3}
    said = curate("ingest", "csv", "data/trial/labels.csv", "--name", "trial", status=2).stderr
    assert "trial was removed" in said
    shutil.copytree("data/trial", "data/later")
    Image.open("data/office/2.jpg").save("data/later/saved-again.png")
    for number in range(3):
        photo(number).save(f"data/later/new{number}.png")
    rows = ["0.jpg,30,", "saved-again.png,30,", "new0.png,30,visitor a", "new1.png,30,4"]
    write(Path("data/later/labels.csv"), "path,age,subject", *rows, "new2.png,30,")
    ingest("later")
    assert read("sources/later").filter(pl.col("sha256").is_not_null())["path"].to_list() == [
        "new2.png"
    ]


def test_its_run_scores_as_it_did_and_loses_its_sheet():
    stored = json.loads(Path("runs/tiny/metrics.json").read_text())
    workflow.build("recipe.toml")
    again = workflow.evaluate("tiny")
    assert again["samples"] == stored["samples"]
    assert again["age_mae"] == pytest.approx(stored["age_mae"], abs=0.01)
    assert not list(Path("runs").rglob("worst-errors.png"))


def test_its_run_knows_the_subjects_and_the_val_that_it_saw():
    pool = read("face").filter(pl.col("excluded").is_null())
    subject = pool.filter(source="office", split="train")["subject_id"][0].partition("/")[2]
    Path("data/later").mkdir()
    for number in range(2):
        photo(number).save(f"data/later/{number}.png")
    write(Path("data/later/labels.csv"), "path,age,subject", f"0.png,30,{subject}", "1.png,30,")
    ingest("later")
    workflow.split(ratios="0/0/100")
    workflow.shard("face", size="32x32")
    folder = workflow.evaluate("tiny", "face")["folder"]
    scored = set(pl.read_parquet(f"{folder}/predictions.parquet")["sha256"])
    assert scored == {*pool.filter(split="test")["sha256"], read("sources/later")["sha256"][1]}
