"""Exported scenes open in other tools, and in curate again."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from curation import workflow
from curation.core.formats.shards import Shards
from curation.core.scenes import labelled_classes
from curation.demo import generate
from curation.demo.drawing import street
from curation.demo.writing import write
from curation.steps.scenes import clipped_boxes
from tests.helpers import read, used

FORMS = {"plain": ".jpg", "turned": ".jpg", "phone": ".avif"}


def upright(source, stem):
    return street(np.random.default_rng(list(f"{source}{stem}".encode())), 1)[0]


@pytest.fixture
def scenes(here):
    """A crowd, and two heads-only sources whose files have the same names."""
    workflow.ingest("crowdhuman", generate("crowdhuman", here / "crowd", 4))
    for source in ("a", "b"):
        for stem, suffix in FORMS.items():
            write(Path(source, f"{stem}.txt"), "0 0.25 0.5 0.1 0.2")
            image = Image.fromarray(upright(source, stem))
            exif = Image.Exif()
            if stem == "turned":
                image = image.rotate(90, expand=True)
                exif[0x0112] = 6
            image.save(Path(source, stem + suffix), exif=exif, quality=90)
        workflow.ingest("yolo", source, name=source, classes="0=head")
    workflow.split(ratios="100/0/0")
    return used(read("scene"))


def test_yoloxs_own_dataset_opens_the_coco_export_and_no_picture_needs_a_turn(scenes):
    from yolox.data import CocoDataset

    workflow.export("coco", output="out")
    data = CocoDataset("out", img_size=(240, 320))
    assert len(data) == len(list(Path("out/train2017").iterdir())) == 3 + 6
    for index, image in enumerate(data.coco.dataset["images"]):
        source, stem = image["sample_id"].split("/")
        if source == "crowdhuman":
            continue
        path = Path("out/train2017", image["file_name"])
        stored = cv2.imread(path, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
        assert path.read_bytes().startswith(b"\xff\xd8")
        assert cv2.absdiff(stored, upright(source, stem)).mean() < 6
        assert data.pull_item(index)[1].round().tolist() == [[64, 96, 96, 144, 1]]


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_an_export_ingested_again_gives_the_same_boxes_and_classes(scenes, format):
    def content(rows, split):
        boxes = clipped_boxes(rows, "full")
        if format == "yolo":
            boxes = boxes.filter(ignore=False).drop("person")
        found = []
        for row in rows.to_dicts():
            own = boxes.filter(sample_id=row["sample_id"]).drop("sample_id").rows()
            own = [[round(x, 2) if isinstance(x, float) else x for x in box] for box in own]
            found.append((row[split], labelled_classes(row["attributes"]), own))
        return sorted(found, key=json.dumps)

    done = workflow.export(format, output="out")
    assert "6 of 10 pictures do not label the class person" in done.limits[-1]
    again = workflow.ingest(format, "out", name="again", workspace="other")
    rows = read(f"../{again.manifest}".removesuffix(".parquet"))
    assert content(rows, "official_split") == content(scenes, "split")


def test_which_classes_are_labelled_reaches_the_shards(scenes):
    from curation.training.rows import SplitRows

    shards = Shards.open(workflow.shard("scene", size="64x64").folder)
    labels = SplitRows(shards, "train").labels.to_pylist()
    assert {(row["source"], labelled_classes(row["attributes"])) for row in labels} == {
        ("a", ("head",)),
        ("b", ("head",)),
        ("crowdhuman", ("person", "head")),
    }
