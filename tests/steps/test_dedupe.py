import json
from pathlib import Path

import numpy as np
import pytest

from curation import workflow
from curation.core.images import encode
from curation.core.vision.framing import resize
from curation.demo.drawing import street
from curation.demo.writing import save, write
from curation.steps.dedupe import pairs as dedupe
from curation.steps.frames import connected
from tests.helpers import face, read, used

CHANGES = {
    "reencoded": lambda pixels: pixels,
    "halved": lambda pixels: resize(pixels, 64, 64),
    "mirrored": lambda pixels: pixels[:, ::-1],
    "darker": lambda pixels: (pixels * 0.6).astype(np.uint8),
    "grey": lambda pixels: np.dstack([pixels.mean(axis=2).astype(np.uint8)] * 3),
    "cropped": lambda pixels: pixels[3:-3, 3:-3],
}


def photo(key, pixels, quality=90):
    save(Path(f"data/utkface/30_1_0_{key}.jpg.chip.jpg"), pixels, quality)


def found():
    workflow.ingest("utkface")
    workflow.dedupe()
    return read("duplicates/face")


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_is_found_among_lookalikes(here, change):
    for seed in range(20):
        photo(seed, face(seed, 128))
    photo("copy", CHANGES[change](face(7, 128)), quality=60)
    assert found().drop("score").rows() == [("utkface/30_1_0_7", "utkface/30_1_0_copy", "copy")]


def test_two_clusters_of_one_photo_are_joined_although_each_fills_its_own_neighbours(here):
    for quality in range(90, 96):
        photo(f"whole{quality}", face(0, 128), quality)
        photo(f"cropped{quality}", face(0, 128)[3:-3, 3:-3], quality)
    pairs = found()
    assert connected(read("sources/utkface"), pairs).n_unique() == 1


def test_many_files_with_the_same_bytes_cost_one_pair_each(here):
    data = encode(face(0))
    for number in range(300):
        write(Path(f"data/utkface/30_1_0_{number}.jpg.chip.jpg"), data)
    assert found()["match"].to_list() == ["exact"] * 299
    workflow.split()
    assert len(used(read("face"))) == 1


def test_blank_pictures_are_not_copies_of_each_other(here):
    photo("face", face(0))
    for number, grey in enumerate((0, 0, 100, 200)):
        photo(number, np.full((64, 64, 3), grey, np.uint8))
    assert found().is_empty()


def test_a_copy_in_another_source_is_found_through_its_looser_framing(here):
    photo("chip", face(0))
    save(
        Path("data/appa-real/train/000000.jpg_face.jpg"),
        np.pad(face(0), ((38, 38), (38, 38), (0, 0)), "reflect"),
    )
    write(
        Path("data/appa-real/gt_avg_train.csv"),
        "file_name,apparent_age_avg,real_age",
        "000000.jpg,30,30",
    )
    workflow.ingest("appa-real")
    assert found().drop("score").rows() == [("appa-real/000000", "utkface/30_1_0_chip", "copy")]


def test_two_frames_of_a_still_camera_are_not_copies(here):
    scene, _ = street(np.random.default_rng(0), 3)
    other = scene.copy()
    other[150:200, 250:268] = 255 - other[150:200, 250:268]  # someone else walks in
    for name, pixels, quality in (("a", scene, 90), ("b", other, 90), ("c", scene, 60)):
        save(Path(f"data/crowdhuman/{name}.jpg"), pixels, quality)
    write(
        Path("data/crowdhuman/annotation_val.odgt"),
        *(f'{{"ID": "{name}", "gtboxes": []}}' for name in "abc"),
    )
    workflow.ingest("crowdhuman")
    workflow.dedupe()
    copies = read("duplicates/scene").filter(dedupe.SAME_PHOTO)
    assert copies.select("sample_a", "sample_b").rows() == [("crowdhuman/a", "crowdhuman/c")]


def test_frames_that_differ_by_one_small_labelled_head_are_both_used(here):
    scene, _ = street(np.random.default_rng(0), 3)
    head = [40, 50, 8, 8]
    frames = {
        "first": (scene, [head]),
        "mirrored": (scene[:, ::-1], [[scene.shape[1] - 48, 50, 8, 8]]),
        "moved": (scene, [[60, 50, 8, 8]]),
        "one_more": (scene, [head, [90, 50, 8, 8]]),
    }
    lines = []
    for quality, (name, (pixels, heads)) in enumerate(frames.items(), 85):
        save(Path(f"data/crowdhuman/{name}.jpg"), pixels, quality)
        boxes = [{"tag": "person", "hbox": box, "fbox": box, "vbox": box} for box in heads]
        lines.append(json.dumps({"ID": name, "gtboxes": boxes}))
    write(Path("data/crowdhuman/annotation_val.odgt"), *lines)
    workflow.ingest("crowdhuman")
    workflow.split()
    copies = read("duplicates/scene").filter(dedupe.SAME_PHOTO).select("sample_a", "sample_b")
    assert copies.rows() == [("crowdhuman/first", "crowdhuman/mirrored")]
    assert len(used(read("scene"))) == 3
    assert read("scene")["group_id"].n_unique() == 1
