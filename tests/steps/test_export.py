import csv
import json
from pathlib import Path

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from curation import workflow
from curation.core.errors import UsageError
from curation.demo import generate
from curation.demo.writing import save, write
from tests.helpers import face, tamper


@pytest.fixture
def scenes(here):
    folder = generate("crowdhuman", here / "data/crowdhuman", 8)
    boxes = [
        {
            "tag": "person",
            "fbox": [-43, 10, 105, 211],
            "vbox": [0, 10, 50, 60],
            "hbox": [-14, 10, 44, 20],
        },
        {"tag": "person", "fbox": [5, 5, 20, 40], "hbox": [-12, 5, 12, 12]},
        {
            "tag": "person",
            "fbox": [6, 6, 20, 40],
            "hbox": [6, 6, 20, 40],
            "head_attr": {"ignore": 1},
        },
        {"tag": "person", "fbox": [7, 7, 20, 40], "hbox": [7, 7, 9, 9], "extra": {"ignore": 1}},
        {"tag": "mask", "fbox": [70, 70, 9, 9], "hbox": [70, 70, 9, 9]},
    ]
    save(folder / "Images/odd.jpg", face(0, 100))
    write(folder / "annotation_val.odgt", json.dumps({"ID": "odd", "gtboxes": boxes}))
    workflow.ingest("crowdhuman")


def test_coco_boxes_are_clipped_never_shifted_and_ignored_ones_are_crowds(scenes):
    assert workflow.export("coco", "scene", output="out").counts["dropped_as_empty"] == 1
    annotations = COCO("out/annotations/instances_val2017.json").dataset["annotations"]
    assert [(x["category_id"], x["bbox"], x["iscrowd"]) for x in annotations] == [
        (1, [0, 10, 62, 90], 0),
        (2, [0, 10, 30, 20], 0),
        (1, [5, 5, 20, 40], 0),
        (1, [6, 6, 20, 40], 0),
        (2, [6, 6, 20, 40], 1),
        (1, [7, 7, 20, 40], 1),
        (2, [7, 7, 9, 9], 1),
        (1, [70, 70, 9, 9], 1),
        (2, [70, 70, 9, 9], 1),
    ]
    assert (annotations[1]["body_id"], annotations[4]["body_id"]) == (
        annotations[0]["id"],
        annotations[3]["id"],
    )
    workflow.export("coco", output="out", body_box="visible")
    assert COCO("out/annotations/instances_val2017.json").dataset["annotations"][0]["bbox"] == [
        0,
        10,
        50,
        60,
    ]


def test_the_truth_scored_against_itself_has_ap_one(scenes):
    workflow.export("coco", output="out")
    truth = COCO("out/annotations/instances_train2017.json")
    assert [category["name"] for category in truth.cats.values()] == ["person", "head"]
    assert all(Path("out/train2017", image["file_name"]).is_file() for image in truth.imgs.values())
    scoring = COCOeval(
        truth,
        truth.loadRes([{**x, "score": 1} for x in truth.anns.values() if not x["iscrowd"]]),
        "bbox",
    )
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_yolo_labels_are_centres_and_sizes_as_shares(scenes):
    workflow.export("yolo", output="out")
    lines = Path("out/labels/val/odd.txt").read_text().splitlines()
    assert (lines[:2], len(lines)) == (["0 0.31 0.55 0.62 0.9", "1 0.15 0.2 0.3 0.2"], 4)
    assert Path("out/images/val/odd.jpg").is_file()


def test_an_export_never_replaces_the_users_files(scenes):
    workflow.export("coco", output="out")
    Path("out/notes.txt").write_text("mine")
    with pytest.raises(UsageError, match=r"notes\.txt"):
        workflow.export("yolo", output="out")
    assert Path("out/notes.txt").read_text() == "mine"


def test_csv_has_the_used_rows_and_no_cell_that_a_spreadsheet_would_run(utkface):
    tamper(
        "face", lambda rows: rows.with_columns(subject_id=rows["source"].replace("utkface", "=1+1"))
    )
    assert workflow.export("csv", output="all.csv", all_rows=True).counts == {"rows": 126}
    workflow.export("csv", output="used.csv")
    rows = list(csv.DictReader(Path("used.csv").read_text().splitlines()))
    assert (len(rows), {row["subject_id"] for row in rows}) == (121, {"'=1+1"})
    assert all(Path(row["path"]).is_file() for row in rows)
    Path("labels.csv").write_text("path,age\n")
    with pytest.raises(UsageError, match=r"did not write labels\.csv"):
        workflow.export("csv", output="labels.csv")
