"""The scenes of one fixed camera share a split."""

from pathlib import Path

import numpy as np
import polars as pl

from curation import workflow
from curation.demo.drawing import street
from curation.demo.writing import save, write
from tests.helpers import read, used


def frame(camera, moment):
    """The camera's room, in another light and with a fifth of it hidden by other people."""
    random = np.random.default_rng([camera, moment, 1])
    room, _ = street(np.random.default_rng(camera), 6)
    people, _ = street(random, 4)
    left = random.integers(0, 256)
    room[:, left : left + 64] = people[:, left : left + 64]
    return (room * random.uniform(0.5, 1)).astype(np.uint8)


def label(path, pixels):
    save(Path(f"{path}.jpg"), pixels, 90)
    write(Path(f"{path}.txt"), "0 0.5 0.5 0.1 0.1")


def film(folder, camera, moments):
    for moment in moments:
        label(f"{folder}/camera{camera}-{moment}", frame(camera, moment))


def ingest(folder):
    workflow.ingest("yolo", folder, name=folder, classes="0=head")


def of_camera(camera):
    return read("scene").filter(pl.col("sample_id").str.contains(f"camera{camera}-"))


def test_each_camera_is_one_group_and_other_photos_are_in_none(here):
    for camera in range(3):
        film("rooms", camera, range(12))
    for number in range(20):
        label(f"rooms/photo{number}", street(np.random.default_rng(100 + number), 3)[0])
    ingest("rooms")
    workflow.split()
    assert len(used(read("scene"))) == 56
    assert read("scene")["group_id"].n_unique() == 3 + 20
    for camera in range(3):
        assert of_camera(camera).select("group_id", "split").n_unique() == 1

    before = read("scene").select("sample_id", "split")
    for camera in range(3):
        film("later", camera, range(12, 16))
    ingest("later")
    workflow.split()
    assert before.join(read("scene"), on=["sample_id", "split"], how="anti").is_empty()
    for camera in range(3):
        assert of_camera(camera).select("group_id", "split").n_unique() == 1


def test_a_camera_in_two_given_splits_leaks_unless_the_user_means_it(here, caplog):
    film("shop/train", 0, range(8))
    film("shop/val", 0, range(8, 12))
    ingest("shop")
    workflow.split()
    assert set(used(read("scene"))["split"]) == {"val"}
    assert "8 scenes are excluded as leaks" in caplog.text
    assert "--no-cameras" in caplog.text

    workflow.split(cameras=False)
    assert len(used(read("scene"))) == 12
    shards = workflow.shard("scene", size="64x64").folder
    assert "not linked by their camera" in (shards / "README.md").read_text()


def test_a_source_of_one_camera_is_told_why_it_has_no_test(here, caplog):
    film("shop", 0, range(20))
    ingest("shop")
    workflow.split()
    assert "frames of one camera" in caplog.text
    assert "--no-cameras" in caplog.text
