"""Shards and their card name nobody, and say what they hold."""

from pathlib import Path

import polars as pl
import pytest

from curation import workflow
from curation.demo.writing import save, write
from curation.steps.sharing import shareable_settings
from tests.helpers import contents, face, own_source, photo, read

ODD_COLUMN = "x`|<b>[y](z)"


def ingest_visitors(workspace):
    lines = [f"path,age,subject,camera,email,{ODD_COLUMN}"]
    for number in range(40):
        name = f"Secret{'abcdefghijklmnopqrst'[number // 2]}"
        path = f"{name}/{number}.jpg" if number % 2 else f"{number}.jpg"
        save(workspace / "p" / path, face(number, 48))
        lines.append(f"{path},{number},{name},cam{number % 2},v{number % 3}@example.com,{number}")
    write(workspace / "p/labels.csv", *lines)
    workflow.ingest(
        "csv", workspace / "p/labels.csv", name="own", framing="none", workspace=workspace
    )


@pytest.fixture
def visitors(here):
    ingest_visitors(here)


def stored(name="face"):
    return pl.read_parquet(f"shards/{name}/*.parquet")


def test_no_name_note_or_address_is_in_the_shards_or_beside_them(visitors):
    write(Path("corrections.csv"), "sample_id,age,note", "own/0,33,Secret note")
    name = workflow.balance(per_range=12, oversample=True).name
    folder = workflow.shard(name).folder
    assert stored(name)["parent_id"].is_not_null().any()
    texts = [(folder / file).read_text() for file in ("README.md", "shards.json")]
    everything = "".join([*texts, str(stored(name).drop("image", "descriptor").rows())]).lower()
    assert "secret" not in everything
    assert "example.com" not in everything
    assert stored(name)["attributes"].count() == 0
    assert "email" not in everything


def test_no_file_name_travels_and_another_workspace_gets_the_same_bytes(visitors, tmp_path):
    workflow.shard()
    assert len(stored().join(read("face"), on="sample_id")) == 0
    assert len(stored().join(read("face"), on="sha256")) == len(stored())
    assert stored()["subject_id"].n_unique() == 20
    ingest_visitors(tmp_path / "elsewhere")
    workflow.shard(workspace=tmp_path / "elsewhere")
    assert contents("shards", base=tmp_path / "elsewhere") == contents("shards")


def test_pseudonyms_come_from_the_pictures_and_outlast_new_ones(here):
    def shard(numbers, subjects, workspace):
        own_source("own", map(photo, numbers), subjects, workspace=workspace)
        workflow.split(people=False, ratios="100/0/0", workspace=workspace)
        folder = workflow.shard(size="16x16", workspace=workspace).folder
        return pl.read_parquet(folder / "*.parquet").select("sample_id", "subject_id", "group_id")

    first = shard(range(4), ["ada", "ada", "bo", "7"], "a")
    assert shard(reversed(range(4)), ["cy", "di", "9", "9"], "renamed").equals(first)
    guessed = shard(range(4, 7), ["ada", "bo", "7"], "guessed")
    assert not set(first["subject_id"]) & set(guessed["subject_id"])
    grown = shard(range(12), ["ada", "ada", "bo", "7", *["ada", "bo"] * 4], "a")
    assert set(first.rows()) < set(grown.rows())
    assert grown["subject_id"].n_unique() == 3


def test_explain_finds_a_sample_by_its_id_in_the_shards(visitors):
    workflow.shard()
    row = stored().filter(age=7).row(0, named=True)
    assert workflow.explain(row["sample_id"]).sample_id == "own/Secretd/7" != row["sample_id"]


def test_the_card_counts_corrections_and_says_if_people_were_not_linked(visitors):
    workflow.split()
    first = {split: read("face").filter(split=split)["sample_id"][0] for split in ("train", "test")}
    write(Path("corrections.csv"), "sample_id,age", *(f"{each},77" for each in first.values()))
    card = workflow.shard().folder / "README.md"
    assert "2 from `corrections.csv`, of which 1 of test rows" in card.read_text()
    assert "not linked" not in card.read_text()
    workflow.split(people=False)
    workflow.shard()
    assert "People were not linked" in card.read_text()


def test_a_named_column_travels_and_a_misspelt_one_is_pointed_out(visitors, curate):
    assert '"email"' in curate("shard").output
    assert 'names "emial"' in curate("shard", "--keep-columns", "Email,emial").output
    assert stored()["attributes"].str.contains("example.com").all()


def test_a_columns_name_stays_text_in_the_card(visitors):
    for keep in ([], [ODD_COLUMN]):
        workflow.shard(keep_columns=keep)
        card = Path("shards/face/README.md").read_text()
        assert "<b>" not in card
        assert "x`" not in card
    assert r"x\u0060\u007c\u003cb\u003e[y](z)" in card


def test_datasets_passes_over_other_files_in_the_folder(visitors):
    import datasets

    done = workflow.shard()
    stored().head(3).write_parquet(done.folder / "train-mine.parquet")
    loaded = datasets.load_dataset(str(done.folder), cache_dir="cache")
    assert loaded.num_rows == done.splits


def test_recorded_paths_ids_and_addresses_are_withheld():
    kept = {"ratios": "80/10/10", "columns": {"gender": "sex (m/f)"}, "seed": 1}
    private = {"table": "/home/ada/t.csv", "ids": ["own/ada"], "own/ada": 1, "by": "a@example.com"}
    shared = shareable_settings({"step": kept | private})
    assert kept.items() <= shared["step"].items()
    assert "ada" not in str(shared) and "example" not in str(shared)
