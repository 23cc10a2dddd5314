"""A workspace whose files change keeps its test set, until the user asks for another."""

import shutil
import tarfile
from pathlib import Path

import polars as pl
import pytest

from curation import workflow
from curation.core.errors import DamagedError, UsageError
from curation.demo import generate
from tests.helpers import contents, own_source, photo, read, used

RELEASED = Path(__file__).parents[1] / "released/v1.tar.gz"
LEDGER = Path("manifests/splits/face.parquet")


def files_in(split):
    return set(used(read("face")).filter(split=split)["sha256"])


def test_splits_and_corrections_follow_files_that_go_return_and_are_renamed(utkface, tmp_path):
    test = files_in("test")
    alone = used(read("face").filter(pl.col("group_id").is_unique(), split="test"))
    renamed, away = (utkface.parent / path for path in alone["path"][:2])
    Path("corrections.csv").write_text(
        "sample_id,age\n" + ",99\n".join([*alone["sample_id"][:2], ""])
    )
    renamed.rename(renamed.with_name("30_0_0_20300101000000000.jpg.chip.jpg"))
    shutil.move(away, tmp_path / "away")
    workflow.ingest("utkface")
    workflow.split()
    assert len(test - files_in("test")) == 1

    shutil.move(tmp_path / "away", away)
    workflow.ingest("utkface")
    workflow.split()
    assert files_in("test") == test
    assert set(read("face").filter(age=99)["sha256"]) >= set(alone["sha256"][:2])
    story = workflow.explain("utkface/30_0_0_20300101000000000")
    assert story.former_ids == [alone["sample_id"][0]]


def test_options_and_splits_outlast_a_deleted_pool_or_ledger(utkface):
    workflow.split(seed=3, ratios="50/25/25")
    before = contents("manifests")
    for path in (Path("manifests/face.parquet"), LEDGER):
        path.unlink()
        workflow.split()
        assert contents("manifests") == before
    data = bytearray(LEDGER.read_bytes())
    data[100] ^= 1
    LEDGER.write_bytes(data)
    with pytest.raises(DamagedError, match="ledger"):
        workflow.split()


def test_a_new_draw_keeps_the_earlier_ledger_to_go_back_to(utkface, curate):
    first = read("face")["split"]
    assert "splits/earlier/face-1.parquet" in curate("split", "--seed", 1).stderr
    second = read("face")["split"]
    curate("split", "--import", "manifests/splits/earlier/face-1.parquet")
    assert read("face")["split"].equals(first)
    curate("split", "--redraw")
    assert read("face")["split"].equals(second)


@pytest.mark.parametrize("draw", [{"seed": 3, "ratios": "50/25/25"}, {"folds": 4, "fold": 2}])
def test_forgetting_the_options_moves_no_sample(utkface, draw):
    workflow.split(**draw, exclude_flags="grey", holdout="utkface", unlisted="exclude")
    before = read("face")["split"]
    for _ in range(2):
        workflow.split(defaults=True)
        assert read("face")["split"].equals(before)
    (done,) = workflow.split(defaults=True, redraw=True)
    assert done.splits["train"] == pytest.approx(0.8 * done.used, abs=2)


def test_going_back_to_an_earlier_ledger_follows_renumbered_pictures(here):
    own_source("own", map(photo, range(20)))
    workflow.split(people=False, ratios="40/30/30")
    test = files_in("test")
    workflow.split(seed=1)
    own_source("own", map(photo, reversed(range(20))))
    workflow.split(import_from="manifests/splits/earlier/face-1.parquet")
    assert files_in("test") == test


def test_a_list_may_name_absent_samples_and_leave_others_out(utkface, curate):
    listed = used(read("face")).head(10)
    lines = [f"{sample_id},test\n" for sample_id in [*listed["sample_id"], "fgnet/001A02"]]
    Path("list.csv").write_text("sample_id,split\n" + "".join(lines))
    assert "fgnet/001A02" in curate("split", "--import", "list.csv").stderr
    assert set(listed["sha256"]) < files_in("test")
    assert pl.read_parquet(LEDGER).filter(sample_id="fgnet/001A02")["split"].item() == "test"
    curate("split", "--unlisted", "exclude")
    assert used(read("face"))["sample_id"].equals(listed["sample_id"])


def test_a_held_out_source_is_wholly_in_test_and_moves_no_other(utkface):
    before = read("face")["split"]
    workflow.ingest("fgnet", generate("fgnet", Path("data/fgnet"), 20))
    workflow.split()
    (done,) = workflow.split(holdout="FG-NET")
    assert done.sources["fgnet"].method == "holdout"
    assert set(read("face").filter(source="fgnet")["split"]) == {"test"}
    assert read("face").filter(source="utkface")["split"].equals(before)


def test_a_recipe_with_another_split_is_refused_with_the_way_out(utkface):
    workflow.split(seed=5, export_to="pinned.csv")
    workflow.split(seed=0)
    before = contents("manifests")
    recipe = Path("recipe.toml")
    for setting, way_out in (
        (
            "seed = 5",
            r'write seed = 0 under \[split\].*"curate split --defaults --seed 5 --redraw"',
        ),
        ('import_from = "pinned.csv"', "curate split --import"),
        ("redraw = true", "cannot redraw"),
    ):
        recipe.write_text(f'sources = ["utkface"]\n[split]\n{setting}\n')
        with pytest.raises(UsageError, match=way_out):
            workflow.build(recipe)
    assert contents("manifests") == before

    shutil.rmtree("manifests")
    recipe.write_text('sources = ["utkface"]\n[split]\nimport_from = "pinned.csv"\n')
    workflow.build(recipe)
    assert read("face").select("sample_id", "split").equals(pl.read_csv("pinned.csv"))
    assert not any(workflow.build(recipe, dry_run=True).steps.values())


def test_a_workspace_of_the_first_release_keeps_every_split(here):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(filter="data")
    Path("shards/tiny/README.md").unlink()
    before = read("face")
    test = files_in("test")
    gone = before.filter(source="utkface", split="train")["path"][0]
    Path("data/utkface", gone).unlink()
    workflow.build("recipe.toml")
    both = before.join(read("face"), on="sample_id")
    assert len(both) == len(before) - 1
    assert both["split"].to_list() == both["split_right"].to_list()
    assert files_in("test") == test


def test_explain_changes_no_manifest_and_says_when_the_pool_is_stale(utkface, curate):
    sample_id = read("face").filter(excluded="duplicate")["sample_id"][0]
    assert "joined by 1 pair of" in curate("explain", sample_id).stdout
    Path("manifests/face.parquet").unlink()
    before = contents("manifests")
    assert "not up to date" in curate("explain", sample_id).stdout
    assert contents("manifests") == before
