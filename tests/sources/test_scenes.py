"""The user's own scenes, in the layouts that labelling tools write."""

import json
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from curation import workflow
from curation.core.errors import CurateError, DataError
from curation.demo.drawing import street
from curation.demo.writing import save, write
from tests.helpers import by_id, read

BOX = [10, 20, 50, 60]


def picture(path):
    """100 wide and 80 high, and like no other."""
    random = np.random.default_rng(list(str(path).encode()))
    return save(Path(path), street(random, 0, height=80, width=100)[0])


def voc(path, *objects, size=(100, 80)):
    """An object is a name, a box as the other formats mean it, and perhaps more elements."""
    entries = [
        f"<object><name>{name}</name>{''.join(more)}<bndbox><xmin>{left + 1}</xmin>"
        f"<ymin>{top + 1}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
        for name, (left, top, right, bottom), *more in objects
    ]
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size)
    write(Path(path), "<annotation><filename>old.jpg</filename>", stated, *entries, "</annotation>")


def coco(path, boxes_by_name, category="person"):
    annotations = [
        {"image_id": name, "category_id": 7, "bbox": [left, top, right - left, bottom - top]}
        for name, (left, top, right, bottom) in boxes_by_name.items()
    ]
    content = {
        "categories": [{"id": 7, "name": category}],
        "images": [{"id": x, "file_name": x, "width": 100, "height": 80} for x in boxes_by_name],
        "annotations": annotations,
    }
    write(Path(path), json.dumps(content))


def ingested(layout, **options):
    workflow.ingest(layout, "set", name="own", **options)
    return by_id(read("sources/own"))


def boxes(row):
    return [(x["label"], np.round(x["xyxy"], 2).tolist(), x["ignore"]) for x in row["boxes"]]


@pytest.mark.parametrize("layout", ["coco", "voc", "yolo"])
@pytest.mark.parametrize(
    ("pictures", "labels"),
    [("images/{}", "labels/{}"), ("{}/images", "{}/labels"), ("{}", "{}")],
)
def test_each_split_has_a_picture_of_one_name_and_each_gets_its_own_box(
    here, layout, pictures, labels
):
    for split, left in (("train", 10), ("valid", 30)):
        picture(f"set/{pictures.format(split)}/1.jpg")
        folder = Path("set", labels.format(split))
        box = [left, 20, left + 40, 60]
        coco(folder / "_annotations.coco.json", {"1.jpg": box}, "Person")
        voc(folder / "1.xml", (" PERSON ", box))
        write(folder / "1.txt", f"0 {(left + 20) / 100} 0.5 0.4 0.5\r", "")
    write(Path("set/data.yaml"), "names:", "  0: Pedestrian.")
    rows = ingested(layout).values()
    assert [(row["path"], row["official_split"], boxes(row)) for row in rows] == [
        (f"{pictures.format('train')}/1.jpg", "train", [("person", BOX, False)]),
        (f"{pictures.format('valid')}/1.jpg", "val", [("person", [30, 20, 70, 60], False)]),
    ]
    assert {row["attributes"] for row in rows} == {'{"labelled_classes": "person"}'}


@pytest.mark.parametrize("layout", ["coco", "voc", "yolo"])
def test_a_label_whose_picture_is_gone_never_takes_its_namesake(here, layout):
    for name in ("train/1", "train/2", "val/2"):
        picture(f"set/images/{name}.jpg")
    for split, stems in (("train", "2"), ("val", "12")):
        coco(f"set/labels/{split}.json", {f"{stem}.jpg": BOX for stem in stems})
        for stem in stems:
            voc(f"set/labels/{split}/{stem}.xml", ("person", BOX))
            write(Path(f"set/labels/{split}/{stem}.txt"), "0 0.3 0.5 0.4 0.5")
    write(Path("set/classes.txt"), "person")
    assert {row["path"]: row["excluded"] for row in ingested(layout).values()} == {
        "images/train/1.jpg": "no_label",
        "images/train/2.jpg": None,
        "images/val/2.jpg": None,
        None: "missing",
    }


def test_voc_faults_are_counted_and_classes_can_be_renamed(here, curate):
    for name in "abcd":
        picture(f"set/JPEGImages/{name}.jpg")
    picture("set/SegmentationClass/a.png")
    voc(
        "set/Annotations/a.xml",
        ("person", BOX),
        ("person", BOX, "<difficult>1</difficult>"),
        ("personnn", BOX),
        ("person", [9, 9, 10, 30]),
        ("person", [200, 9, 220, 30]),
        size=(0, 0),
    )
    voc("set/Annotations/b.xml")
    voc("set/Annotations/c.xml", ("person", BOX), size=(200, 160))
    write(Path("set/ImageSets/Main/test.txt"), "a")
    command = ("ingest", "voc", "set", "--name", "own", "--classes")
    said = curate(*command, "Person=head,personnn=none").output
    for fact in ('"person" as head', '"personnn" (1)', "without area", "outside their picture"):
        assert fact in said
    a, b, c, d = by_id(read("sources/own")).values()
    assert boxes(a) == [("head", BOX, False), ("head", BOX, True)]
    assert (a["official_split"], b["official_split"]) == ("test", None)
    assert (b["boxes"], b["excluded"]) == ([], None), "a picture may show nobody"
    assert (c["excluded"], d["excluded"]) == ("bad_label", "no_label")


def test_yolo_shares_are_of_the_picture_as_displayed_and_a_polygon_gives_its_box(here):
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = BytesIO()
    Image.open(picture("upright.jpg")).rotate(90, expand=True).save(turned, "jpeg", exif=exif)
    write(Path("set/a.jpg"), turned.getvalue())
    lines = ["0 0.3 0.5 0.4 0.5 0.93", "1 0.1 0.25 0.5 0.3 0.2 0.75", "2 0.5 0.5 0.1 0.1"]
    write(Path("set/a.txt"), *lines)
    row = ingested("yolo", classes="0=person,1=head,2=none")["own/a"]
    assert boxes(row) == [("person", BOX, False), ("head", BOX, False)]
    assert row["attributes"] is None


@pytest.mark.parametrize(
    ("layout", "name", "text", "cause"),
    [
        ("yolo", "a.txt", "0 30 40 40 40", r"a\.txt, line 1: .* not pixels"),
        ("yolo", "a.txt", "\n0 0,3 0,5 0,4 0,5", r"a\.txt, line 2: expected a class and four"),
        ("yolo", "a.txt", "0 0.3 0.5 0.4 0.5", r'The classes are "0"\. .*--classes'),
        ("voc", "a.xml", "<annotation>", r"a\.xml is not well-formed"),
        ("voc", "a.xml", "<annotation><object><name>a</name></object></annotation>", "xmin"),
        ("coco", "a.json", '{"images": [', r"a\.json is not whole JSON"),
        ("coco", "a.json", '{"images": [{}], "categories": [], "annotations": []}', "lacks 'id'"),
        ("coco", "a.json", "[]", "has no JSON file with images"),
    ],
)
def test_a_faulty_label_file_is_named_with_its_cause(here, layout, name, text, cause):
    picture("set/a.jpg")
    write(Path("set", name), text)
    with pytest.raises(DataError, match=cause):
        ingested(layout)


def test_two_coco_files_may_not_disagree_on_a_picture(here):
    picture("set/a.jpg")
    coco("set/instances.json", {"a.jpg": BOX})
    coco("set/person_keypoints.json", {"a.jpg": BOX})
    assert boxes(ingested("coco")["own/a"]) == [("person", BOX, False)]
    coco("set/instances.json", {"a.jpg": [1, 2, 30, 40]})
    with pytest.raises(DataError, match="labelled twice"):
        ingested("coco")


def test_a_misspelt_class_in_the_option_is_refused(here):
    picture("set/a.jpg")
    voc("set/a.xml", ("person", BOX))
    with pytest.raises(CurateError, match='Did you mean "person"'):
        ingested("voc", classes="persn=head")


@pytest.mark.parametrize(
    ("labels", "pictures"),
    [
        ("Annotations/1 Annotations/2", "JPEGImages/2.jpg SegmentationClass/1.png"),
        ("a/labels/1 a/labels/2", "a/images/2.jpg b/images/1.jpg b/images/2.jpg"),
        ("cam1/1 cam2/2", "cam2/2.jpg cam2/1.jpg"),
    ],
)
def test_a_label_file_whose_picture_is_gone_takes_no_namesake(here, labels, pictures):
    for name in labels.split():
        voc(f"set/{name}.xml", ("person", BOX))
    for name in pictures.split():
        picture(f"set/{name}")
    rows = ingested("voc").values()
    assert [row["path"] for row in rows if not row["excluded"]] == pictures.split()[:1]
    assert [row["excluded"] for row in rows].count("missing") == 1


def test_split_lists_tell_two_pictures_of_one_name_apart(here):
    for camera, split in (("a", "train"), ("b", "val")):
        picture(f"set/images/{camera}/1.jpg")
        write(Path(f"set/labels/{camera}/1.txt"), "0 0.5 0.5 0.2 0.4")
        write(Path(f"set/{split}.txt"), f"./images/{camera}/1.jpg")
    rows = ingested("yolo", classes="0=person").values()
    splits = {row["path"]: row["official_split"] for row in rows}
    assert splits == {"images/a/1.jpg": "train", "images/b/1.jpg": "val"}


def test_one_stray_person_among_heads_does_not_make_all_bodies_background(here):
    for number in range(22):
        picture(f"set/{number}.jpg")
        voc(f"set/{number}.xml", ("head" if number else "person", BOX))
    attributes = [row["attributes"] for row in ingested("voc").values()]
    assert attributes == [None] + ['{"labelled_classes": "head"}'] * 21


@pytest.mark.parametrize("name", ["guard", "personnn", "man on bike", "7"])
def test_a_class_that_may_be_people_is_never_left_out_unasked(here, name):
    picture("set/a.jpg")
    voc("set/a.xml", ("person", BOX), (name, [50, 10, 70, 40]), ("Traffic lights", BOX))
    with pytest.raises(DataError, match=f'class "{name}" is.*--classes "{name}=person"'):
        ingested("voc")
    assert len(ingested("voc", classes=f"{name}=person")["own/a"]["boxes"]) == 2
    for classes in (f"{name}=none", "*=none"):
        assert boxes(ingested("voc", classes=classes)["own/a"]) == [("person", BOX, False)]


def test_an_attribute_of_boxes_can_be_a_label(here):
    picture("set/a.jpg")
    attribute = "<attributes><attribute><name>vest</name><value>{}</value></attribute></attributes>"
    objects = [("person", BOX, attribute.format(True)), ("x", [60, 9, 90, 70], attribute.format(0))]
    voc("set/a.xml", *objects)
    rows = ingested("voc", kind="body", labels="vest").values()
    assert [row["labels"] for row in rows] == ['{"vest": "yes"}', '{"vest": "no"}']
