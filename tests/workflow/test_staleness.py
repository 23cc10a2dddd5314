import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from curation import workflow
from curation.core.errors import DataError, UsageError
from curation.demo import generate
from tests.helpers import by_id, contents, read, used


def test_stale_manifests_are_remade_with_their_last_settings_and_it_says_so(utkface, curate):
    curate("split", "--ratios", "50/25/25")
    curate("balance", "--per-range", 3, "--name", "small")
    generate("fgnet", Path("data/fgnet"), 40)
    curate("ingest", "fgnet")
    said = curate("validate").stderr
    assert all(f"Running {step}" in said for step in ("dedupe", "split", "balance"))
    assert "its input manifests/sources/fgnet.parquet changed" in said
    assert len(used(read("small")).filter(source="fgnet", split="test")) in (8, 12)
    assert "Running" not in curate("validate").stderr


def test_a_name_may_be_left_out_only_when_there_is_no_doubt(utkface):
    assert workflow.validate().name == "face"
    workflow.balance(per_range=3)
    assert workflow.validate().name == "per-range-3"
    workflow.balance(per_age=3)
    with pytest.raises(UsageError, match="per-age-3, per-range-3, face"):
        workflow.validate()
    with pytest.raises(UsageError, match='Did you mean "per-age-3"'):
        workflow.validate("per-age3")


def test_a_moved_source_is_pointed_at_again_and_nothing_else_is_stale(utkface, curate):
    workflow.balance(per_range=3)
    before = contents("manifests")
    shutil.move("data/utkface", "../elsewhere")
    workflow.ingest("utkface", "../elsewhere")
    assert "Running" not in curate("validate").stderr
    assert [name for name in before if before[name] != contents("manifests")[name]] == [
        "manifests/sources/utkface.parquet"
    ]


def test_a_damaged_manifest_is_named_and_its_command_mends_it(utkface):
    Path("manifests/face.parquet").write_bytes(b"PAR1 cut")
    with pytest.raises(DataError, match=r"face\.parquet is not a whole curate manifest"):
        workflow.balance(per_range=3)
    workflow.split()
    assert workflow.validate().passed


def test_a_manifest_of_a_later_format_is_refused(utkface):
    table = pq.read_table("manifests/face.parquet")
    about = table.schema.metadata[b"curate"].replace(b'_version": 3', b'_version": 99')
    pq.write_table(table.replace_schema_metadata({"curate": about}), "manifests/face.parquet")
    with pytest.raises(DataError, match="newer curate"):
        workflow.validate()


def test_bodies_are_balanced_by_gender_and_never_by_age(here):
    workflow.ingest("peta", generate("peta", here / "peta", 40))
    assert [each.after for each in workflow.balance(per_gender=5).bins] == [5, 5]
    with pytest.raises(UsageError, match="bands are too wide"):
        workflow.balance(per_range=5)


def test_corrections_change_labels_and_exclusions_but_move_no_sample(utkface):
    before = read("face")
    first, second = used(before)["sample_id"][:2]
    duplicate = before.filter(excluded="duplicate").row(0, named=True)
    lines = f"{first};yes;;;a statue", f"{second};;77;unknown;", f"{duplicate['sample_id']};;3;M;"
    Path("corrections.csv").write_text("Sample ID;Exclude;Age;Gender;Note\n" + "\n".join(lines))
    workflow.shard()
    after = by_id(read("face"))
    assert read("face")["split"].equals(before["split"])
    assert after[first]["excluded"] == "correction"
    assert [(after[x]["age"], after[x]["gender"]) for x in (second, duplicate["duplicate_of"])] == [
        (77, None),
        (3, "male"),
    ]
    assert '"count": 3' in Path("shards/face/README.md").read_text()
    assert workflow.explain(first).corrections[0]["note"] == "a statue"
    Path("corrections.csv").unlink()
    workflow.validate()
    assert read("face").equals(before)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "sample_id,exclude\nutkface/nobody,yes",
            'line 2: "utkface/nobody" matches no ingested sample',
        ),
        ("sample_id,agee\n{0},5", 'column "agee"'),
        ("sample_id,age\n{0},-", "write unknown to remove it"),
        ("sample_id,age\n{0},5\n{0},6", "lines 2 and 3"),
    ],
)
def test_a_faulty_correction_is_an_error(utkface, text, cause):
    Path("corrections.csv").write_text(text.format(read("face")["sample_id"][0]))
    with pytest.raises(DataError, match=cause):
        workflow.balance(per_range=3)


def test_explain_tells_a_duplicates_story(utkface, curate):
    workflow.balance(per_range=3)
    row = read("face").filter(excluded="duplicate").row(0, named=True)
    story = curate("explain", row["sample_id"]).stdout
    assert all(
        fact in story for fact in (row["path"], f"age {row['age']}", row["group_id"], row["split"])
    )
    assert (
        story.count(f"duplicate: another copy of the same photo is used ({row['duplicate_of']})")
        == 2
    )
    assert curate("explain", utkface.parent / row["path"]).stdout == story
    assert "No sample" in curate("explain", "utkface/nobody", status=2).stderr
