"""`diff`, and `build --check`, which uses it."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

from curation import workflow
from curation.core.errors import UsageError
from curation.steps.diff import changes
from tests.helpers import contents, face, frame, read, used


def test_each_change_is_named_with_its_values():
    same = [{"key": key, "split": "train"} for key in ("age", "moved", "out", "back", "edit")]
    before = frame("a", *same, {"key": "gone", "split": "val"}, {"key": "old", "sha256": "1"})
    before = before.update(
        pl.DataFrame({"sample_id": ["a/back"], "excluded": ["leak"]}), "sample_id"
    )
    after = frame(
        "a",
        {**same[0], "age": 31},
        {**same[1], "split": "test"},
        {**same[2], "excluded": "correction"},
        same[3],
        {**same[4], "sha256": "2"},
        {"key": "come", "split": "test"},
        {"key": "new", "sha256": "1"},
    )
    assert changes(before, after).drop("split").rows() == [
        ("added", "a/come", None, "test"),
        ("removed", "a/gone", "val", None),
        ("relabelled", "a/age", "age 30, female", "age 31, female"),
        ("moved", "a/moved", "train", "test"),
        ("newly_excluded", "a/out", "train", "correction"),
        ("newly_used", "a/back", "leak", "train"),
        ("renamed", "a/new", "a/old", "a/new"),
        ("file_changed", "a/edit", "a/edit", "2"),
    ]
    assert changes(after, after).is_empty()


def test_manifests_shards_and_locks_tell_the_same_changes(utkface, curate):
    Path("recipe.toml").write_text('sources = ["utkface"]\n[shard]\nsize = "16x16"\n')
    workflow.build("recipe.toml")
    shutil.copy("manifests/face.parquet", "old.parquet")
    shutil.copy("manifests/face.lock.json", "old.json")
    shutil.copytree("shards/face", "old")
    alone = used(read("face").filter(pl.col("group_id").is_unique()))
    first, second = alone["sample_id"][:2]
    Path("corrections.csv").write_text(f"sample_id,exclude,age\n{first},yes,\n{second},,117\n")
    Image.fromarray(face(1000)).save(utkface / "30_1_0_20200101000000000.jpg.chip.jpg")

    said = curate("build", "recipe.toml", "--check", "old.json", status=1).stdout

    assert all(fact in said for fact in ("1 added", "1 relabelled", "1 newly excluded", second))
    stored = contents("manifests")

    def counted(*sides):
        return {change: n for change, n in workflow.diff(*sides).counts.items() if n}

    expected = {"added": 1, "relabelled": 1, "newly_excluded": 1}
    assert counted("old.parquet", "face") == expected
    assert counted("old.json", "manifests/face.lock.json") == expected
    assert counted("old", "shards/face") == {"added": 1, "relabelled": 1, "removed": 1}
    assert counted("face", "shards/face") == {}
    curate("diff", "old.parquet", "face", "-o", "changes.csv")
    assert pl.read_csv("changes.csv")["sample_id"].to_list()[1:] == [second, first]

    shutil.rmtree(".curate")
    said = curate("diff", "old.json", "manifests/face.lock.json").stdout
    assert "utkface differs in rows (126, then 127)" in said
    with pytest.raises(UsageError, match="only digests"):
        workflow.diff("old.json", "face")
    assert "is no manifest" in curate("diff", "recipe.toml", "face", status=2).stderr
    assert contents("manifests") == stored
