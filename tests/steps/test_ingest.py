import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from curation import workflow
from curation.core.errors import DataError
from curation.core.images import decode, encode
from curation.core.vision.framing import Crop, cut, resize
from curation.demo import generate
from curation.demo.drawing import Person, portrait
from curation.steps.ingest import inspect
from tests.helpers import by_id, contents, face, read, used


def test_bad_files_become_excluded_rows_and_the_run_goes_on(utkface):
    (utkface / "1_0_0_empty.jpg").touch()
    (utkface / "1_0_0_huge.jpg").write_bytes(b"P5 20000 20000 255 ")
    (utkface / "1_0_0_link.jpg").symlink_to("nowhere")
    (utkface / "holiday.JPG").write_bytes(encode(face(1)))
    done = workflow.ingest("utkface")
    assert done.excluded == {"unreadable": 3, "bad_name": 1, "oversized": 1}
    assert (done.rows, done.used, done.skipped) == (130, 125, {"litter": 1})


def test_a_second_run_reads_only_what_changed(utkface):
    workflow.ingest("utkface")
    assert workflow.ingest("utkface").read == 0
    path = min(utkface.glob("*.jpg"))
    before, data = path.stat(), path.read_bytes()
    path.write_bytes(bytes(len(data)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # the same size, and the same date
    again = workflow.ingest("utkface")
    assert (again.read, again.excluded) == (1, {"unreadable": 2})


def test_repeated_folders_are_counted_and_the_whole_copy_is_taken(utkface):
    before = read("sources/utkface")
    shutil.copytree(utkface, utkface.parent / "utkface_aligned_cropped/UTKFace")
    (utkface.parent / "loop").symlink_to(".")
    min(utkface.glob("*.jpg")).write_bytes(b"cut")
    assert workflow.ingest("utkface").skipped == {"litter": 2, "repeat": 126}
    assert read("sources/utkface").drop("path").equals(before.drop("path"))


def test_an_empty_folder_is_an_error_and_the_previous_manifest_stays(utkface):
    before = contents("manifests")
    Path("empty").mkdir()
    with pytest.raises(DataError, match="found no files"):
        workflow.ingest("utkface", "empty")
    assert contents("manifests") == before


def test_a_name_in_another_code_page_can_be_read_back(here):
    folder = generate("agedb", here / "data/agedb", 12) / "AgeDB"
    (folder / os.fsdecode(b"99_St\x82phane_22_f.jpg")).write_bytes(encode(face(5)))
    workflow.ingest("agedb", framing="none")
    assert by_id(read("sources/agedb"))["agedb/99"]["path"] == r"AgeDB/99_St\x82phane_22_f.jpg"
    assert workflow.validate().passed


@pytest.mark.parametrize("source", ["fgnet", "aafd", "appa-real", "adience"])
def test_landmarks_and_margins_frame_the_face_that_was_drawn(source, here):
    generate(source, here / "data" / source, 6)
    workflow.ingest(source)
    _, landmarks = portrait(Person(30, "male"), np.random.default_rng(0), side=96)
    for row in read(f"sources/{source}").to_dicts():
        middle = np.array([row["width"], row["height"]]) / 2
        drawn = Crop.from_landmarks(landmarks + middle - 48)
        if source == "appa-real":
            drawn = Crop(*middle, 96, 96)
        assert Crop(**row["crop"]) == pytest.approx(drawn, abs=0.6)


def test_a_face_that_the_detector_misses_stays_whole_and_is_flagged(here, monkeypatch):
    class Blind:
        def __init__(self, model): ...
        def main_face(self, pixels): ...

    monkeypatch.setattr(inspect, "model_path", lambda *_, **__: here.resolve())
    monkeypatch.setattr(inspect, "FaceDetector", Blind)
    generate("agedb", here / "data/agedb", 3)
    assert workflow.ingest("agedb").flags["no_face"] == 3
    assert used(read("sources/agedb"))["crop"].to_list() == [None] * 3


@pytest.mark.parametrize(
    ("pixels", "flags"),
    [
        (face(0), []),
        (face(0) // 8, ["dark"]),
        (np.dstack([face(0)[..., 1]] * 3), ["grey"]),
        (resize(face(0), 30, 30), ["tiny"]),
        (resize(resize(face(0), 5, 5), 96, 96), ["blurred"]),
    ],
)
def test_poor_pictures_are_flagged_and_still_used(here, pixels, flags):
    Path("30_1_0_1.jpg.chip.png").write_bytes(encode(pixels, "png"))
    assert workflow.ingest("utkface", ".").used == 1
    row = read("sources/utkface").row(0, named=True)
    assert row["flags"] == flags
    assert np.array_equal(cut(decode(Path(row["path"]).read_bytes()), Crop(**row["crop"])), pixels)
