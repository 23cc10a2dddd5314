"""What every dataset must do. A loader is tested here once it has a miniature in the demo."""

import shutil
from collections import Counter

import polars as pl
import pytest

from curation import workflow
from curation.core.errors import DataError, UsageError
from curation.demo import MINIATURES, generate
from curation.sources import find, registry
from tests.helpers import contents, read, used


def ingest(name, *paths):
    return workflow.ingest(name, *paths, framing=MINIATURES[name].framing)


def test_the_demo_covers_every_source():
    assert MINIATURES.keys() == registry().keys()
    assert len(registry()) == 17


@pytest.mark.parametrize("name", registry())
def test_a_source_keeps_the_contract(name, here):
    folder = generate(name, here / "data" / name, 12)
    before = contents(folder)
    done, rows = ingest(name), read(f"sources/{name}")
    extra = 5 if name == "utkface" else 0
    assert (done.used, rows["sample_id"].n_unique()) == (12 + extra, len(rows))
    assert rows["path"].count() + sum(done.skipped.values()) == len(before), (
        "every file is accounted for"
    )
    assert rows["sample_id"].str.starts_with(f"{name}/").all()
    assert not rows["sample_id"].str.contains(r"(?i)\.(jpg|png|ppm)").any()
    assert all((folder / path).is_file() for path in rows["path"])
    assert set(rows["gender"].drop_nulls()) == (
        set() if name in ("fgnet", "cacd", "crowdhuman") else {"female", "male"}
    )
    assert set(rows["kind"]) == {registry()[name].kind}
    assert contents(folder) == before, "sources are only read"

    # Zipped, nested deeper and littered, it gives the same samples.
    shutil.copytree(folder, nested := here / "download/a b/c")
    (nested / ".DS_Store").touch()
    shutil.copytree(folder, nested / "__MACOSX")
    ingest(name, shutil.make_archive("as-downloaded", "zip", "download"))
    assert read(f"sources/{name}").drop("path").equals(rows.drop("path"))


@pytest.mark.parametrize("name", registry())
def test_a_wrong_folder_says_what_was_expected_and_what_was_found(name, here):
    (here / "holiday").mkdir()
    (here / "holiday/IMG.jpg").write_bytes(b"x")
    with pytest.raises(
        DataError, match=r'holiday has .* expected .*; found 1 \.jpg file.*"holiday/IMG.jpg"'
    ):
        workflow.ingest(name, "holiday")
    assert not (here / "manifests").exists()


@pytest.mark.parametrize("name", ["appa-real", "aafd", "afad", "adience", "pa100k", "crowdhuman"])
def test_a_partial_download_works_and_shows_against_the_published_count(name, here):
    generate(name, here / "data" / name, 12)
    ingest(name)
    gone = used(read(f"sources/{name}")).row(0, named=True)
    stem = gone["sample_id"].rpartition("/")[2]
    for path in (here / "data" / name).rglob(f"*{stem}*.jpg"):
        path.unlink()
    assert ingest(name).excluded == {"missing": 1}
    assert (
        read(f"sources/{name}").filter(pl.col("excluded") == "missing")["sample_id"].item()
        == gone["sample_id"]
    )
    status = next(source for source in workflow.sources() if source.name == name)
    assert (status.ingested, status.published > 7000) == (11, True)


@pytest.mark.parametrize(
    ("name", "side"), [("fgnet", 96), ("aafd", 96), ("adience", 96), ("fairface", 209)]
)
def test_the_owners_landmarks_or_padding_frame_the_drawn_face(name, side, here):
    folder = generate(name, here / "download", 4)
    # The points that mark nothing all lie in one place. Move them far away, so that any one shows.
    for path in [*folder.rglob("*.pts"), *folder.rglob("*.txt")]:
        lines = path.read_text().splitlines()
        ((unused, count),) = Counter(lines).most_common(1)
        if count > 30:
            path.write_text("\n".join("0 0" if line == unused else line for line in lines))
    ingest(name, folder)
    for row in read(f"sources/{name}").to_dicts():
        drawn = {"x": row["width"] / 2, "y": row["height"] / 2, "width": side, "height": side}
        assert row["crop"] == pytest.approx({**drawn, "angle": 0}, abs=2.5)


@pytest.mark.parametrize(
    ("typed", "name"),
    [("FG-NET", "fgnet"), ("PA-100K", "pa100k"), ("AAF", "aafd"), ("appa_real", "appa-real")],
)
def test_names_are_accepted_as_people_type_them(typed, name):
    assert find(typed).name == name


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(UsageError, match='Did you mean "utkface"'):
        find("utkfcae")
