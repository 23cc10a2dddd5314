"""What release 0.1.0 stored still opens with every command. `write-v1` made the archive."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import polars as pl
import pytest

from curation.core.formats.shards import Shards
from tests.helpers import read, used

LOCK = "manifests/tiny.lock.json"
HELD_OUT = pl.col("split") != "train"


@pytest.fixture(autouse=True)
def released(here):
    with tarfile.open(Path(__file__).with_name("v1.tar.gz")) as archive:
        archive.extractall(filter="data")
    # The changelog's upgrade step.
    shutil.rmtree("reports")
    Path("shards/tiny/README.md").unlink()


def labels_and_splits(name):
    return read(name).select("sample_id", "age", "gender", "subject_id", "split", "excluded")


def test_every_command_opens_it_and_the_pool_stays_the_same(curate):
    before = labels_and_splits("tiny")
    pool = labels_and_splits("face")
    sample = used(before)["sample_id"][0]
    for line in (
        "sources",
        f"explain {sample}",
        "export csv tiny -o tiny.csv",
        "plot-distribution",
        "report tiny",
        "ingest utkface",
        "ingest csv data/office/labels.csv --name office",
        "dedupe",
        "split",
        "balance --per-range 3",
        "validate tiny",
        "shard tiny",
    ):
        curate(*line.split())
    assert labels_and_splits("face").equals(pool)
    assert labels_and_splits("tiny").filter(HELD_OUT).equals(before.filter(HELD_OUT))
    assert Shards.open("shards/tiny").preprocessing.height == 32


def forget_outputs():
    shutil.rmtree("manifests")
    shutil.rmtree("shards")


@pytest.mark.parametrize(
    ("name", "from_nothing"), [("uncapped", False), ("uncapped", True), ("one-source", True)]
)
def test_its_locks_still_check(curate, name, from_nothing):
    if from_nothing:
        forget_outputs()
    said = curate("build", f"{name}.toml", "--check", f"{name}.lock.json").stdout
    assert "This is the dataset" in said


@pytest.mark.parametrize("from_nothing", [False, True])
def test_its_cap_on_two_sources_keeps_val_and_test_and_says_what_differs(curate, from_nothing):
    """That release let the sources take turns, which tied source to age."""
    before = labels_and_splits("tiny")
    shutil.copy(LOCK, "theirs.json")
    if from_nothing:
        forget_outputs()
    said = curate("build", "recipe.toml", "--check", "theirs.json", status=1).stdout
    assert re.search("(office|utkface) differs in .*splits", said)
    assert labels_and_splits("tiny").filter(HELD_OUT).equals(before.filter(HELD_OUT))


def test_its_manifests_open_without_the_downloads(curate):
    shutil.rmtree("data")
    rows = len(read("tiny"))
    curate("plot-distribution")
    curate("export", "csv", "tiny", "--all", "-o", "tiny.csv")
    assert len(pl.read_csv("tiny.csv")) == rows


def test_its_run_scores_as_it_did_and_its_shards_can_be_trained_on(curate):
    stored = json.loads(Path("runs/tiny/metrics.json").read_text())
    again = json.loads(curate("evaluate", "runs/tiny", "--json").stdout)
    assert again["samples"] == stored["samples"]
    assert again["age_mae"] == pytest.approx(stored["age_mae"], abs=0.01)
    options = ["--model", "compact", "--kernels", "3,3", "--head", 4, "--epochs", 1]
    assert "finished already" in curate("train", "shards/tiny", *options, "--name", "tiny").stderr
    curate("train", "shards/tiny", *options, "--name", "tiny", "--restart")
