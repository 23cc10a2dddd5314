"""What detectors, trackers and labelling tools write besides plain boxes of people."""

import json
from pathlib import Path

import pytest

from curation import workflow
from curation.core.errors import DataError, UsageError
from curation.demo.writing import write
from curation.sources.base import Download
from curation.sources.scenes.classes import label_of
from tests.helpers import by_id, read
from tests.sources.test_scenes import BOX, boxes, coco, ingested, picture, voc

pytestmark = pytest.mark.usefixtures("here")

AT = "0.3 0.5 0.4 0.5"  # BOX, as YOLO has it
POINTS = ["0.2 0.4", "0.4 0.4", "0.31 0.52", "0.22 0.65", "0.38 0.65"]
OUTLINE = "0.1 0.25 0.5 0.3 0.45 0.6 0.2 0.75"


def yolo(*lines, described=("names: [person]",)):
    picture("set/a.jpg")
    write(Path("set/a.txt"), *lines)
    write(Path("set/data.yaml"), *described)


def change_coco(path, change):
    content = json.loads(Path(path).read_text())
    change(content)
    Path(path).write_text(json.dumps(content))


@pytest.mark.parametrize(
    "numbers",
    [
        f"{AT} 0.93",
        f"{AT} 17",
        f"{AT} 0.93 1",
        f"{AT} 17 0.93",
        f"0.93 {AT}",
        f"0 {AT}",
        f"17 {AT}",
        f"1 {AT} 0.93",
        f"{AT} {' '.join(POINTS)}",
        f"{AT} {' '.join(POINTS)} 0.93",
        f"{AT} {' 2 '.join(POINTS)} 2",
        f"{AT} {' 0.9 '.join(POINTS)} 0.9 0.93 4",
        AT + " -1" * 10,
        AT + " 0" * 51,
        OUTLINE,
        f"{OUTLINE} 0.93",
        f"{OUTLINE} 0.93 1",
        "0.1 0.25 0.5 0.25 0.5 0.75 0.1 0.75",
        "0.5 0.75 0.5 0.25 0.1 0.25 0.1 0.75 0.5 0.75",
    ],
)
def test_a_yolo_line_gives_its_box_whatever_else_it_holds(numbers):
    yolo(f"0 {numbers}", f"0 {numbers}")
    assert boxes(ingested("yolo")["own/a"]) == [("person", BOX, False)] * 2


def test_long_lines_of_one_length_need_a_word_in_the_description():
    lines = [f"0 {x} 0.5 0.1 0.2 0.9 {x} 0.4 {x} 0.5 {x} 0.6" for x in (0.3, 0.5, 0.7)]
    yolo(*lines)
    with pytest.raises(DataError, match=r'all have 11 numbers.*"task: detect"'):
        ingested("yolo")
    yolo(*lines, described=("names: [person]", "task: detect"))
    found = boxes(ingested("yolo")["own/a"])
    yolo(*(" ".join(line.split()[:5]) for line in lines))
    assert found == boxes(ingested("yolo")["own/a"])


def test_six_numbers_on_every_line_need_a_word_in_the_description():
    lines = ["0 0.1 0.25 0.5 0.3 0.2 0.75"] * 2
    yolo(*lines)
    with pytest.raises(DataError, match="could be triangles, or boxes"):
        ingested("yolo")
    yolo(*lines, described=["names: [person]", "task: segment"])
    assert boxes(ingested("yolo")["own/a"]) == [("person", BOX, False)] * 2


@pytest.mark.parametrize(
    ("described", "expected"),
    [
        ("train: a/images|val: b/images|test: test/images", "train val test"),
        ("train: ../a/images|val: ../b/images|test: ../gone/images", "train val test"),
        ("path: /content/x|train: [a/images, b/images]|val: test/images", "train train val"),
        ("train: C:\\x\\a\\images|val: b", "train val test"),
        ("train: lists/most.txt|val: lists/few.txt", "val train train"),
        ("train: a/images|val: b/images|test: b/images", "train test test"),
        ("train: a/images|val: a/images", "train None test"),
    ],
)
def test_the_description_gives_the_splits(described, expected):
    for folder in ("a", "b", "test"):
        picture(f"set/{folder}/images/1.jpg")
        write(Path(f"set/{folder}/labels/1.txt"), f"0 {AT}")
    write(Path("set/lists/most.txt"), "./b/images/1.jpg", "/home/x/test/images/1.jpg", "")
    write(Path("set/lists/few.txt"), "a\\images\\1.jpg")
    write(Path("set/mall.yaml"), "names: [person]", *described.split("|"))
    assert [str(row["official_split"]) for row in ingested("yolo").values()] == expected.split()


@pytest.mark.parametrize(
    ("names", "label"),
    [
        ("adult,Boy,women,Children,kids,ladies,old man,youngAdult,male_20-29,60+", "person"),
        ("person_sitting,Full Body,human body,cyclist,Staff,person1", "person"),
        ("Heads,human head,person_head", "head"),
        ("ignored regions,crowd,person group", "ignore"),
        ("car,baby carriage,pedestrian crossing,person-like,non-person,human face", None),
        ("upper body,shower head,m,3,group", None),
    ],
)
def test_a_class_goes_by_its_last_word(names, label):
    labels = {name: label_of(name, Download([], [])) for name in names.split(",")}
    assert labels == dict.fromkeys(labels, label)


def test_the_people_of_scut_head_are_heads():
    picture("set/PartA_00001.jpg")
    voc("set/PartA_00001.xml", ("person", BOX))
    assert boxes(ingested("voc")["own/PartA_00001"]) == [("head", BOX, False)]


def test_a_mask_from_cvat_is_no_crowd_and_crowds_alone_are_refused():
    picture("set/a.jpg")
    coco("set/a.json", {"a.jpg": BOX})
    mask = {"iscrowd": 1, "segmentation": {"counts": [8000], "size": [80, 100]}}
    change_coco("set/a.json", lambda content: content["annotations"][0].update(mask))
    with pytest.raises(DataError, match="iscrowd"):
        ingested("coco")
    cvat = {"attributes": {"occluded": False}}
    change_coco("set/a.json", lambda content: content["annotations"][0].update(cvat))
    assert boxes(ingested("coco")["own/a"]) == [("person", BOX, False)]


def test_panoptic_and_stuff_files_give_way_to_the_instances():
    picture("set/val2017/a.jpg")
    coco("set/annotations/panoptic_val2017.json", {"a.jpg": [1, 2, 30, 40]})
    change_coco(
        "set/annotations/panoptic_val2017.json",
        lambda content: content.update(
            annotations=[{"image_id": "a.jpg", "segments_info": content["annotations"]}]
        ),
    )
    assert boxes(ingested("coco")["own/a"]) == [("person", [1, 2, 30, 40], False)]
    coco("set/annotations/instances_val2017.json", {"a.jpg": BOX})
    coco("set/annotations/stuff_val2017.json", {"a.jpg": BOX}, "grass")
    assert boxes(ingested("coco")["own/a"]) == [("person", BOX, False)]


@pytest.mark.parametrize(
    "empty", ["<object/>", "<object><name/><bndbox> <xmin/></bndbox></object>"]
)
def test_an_empty_object_is_nobody(empty):
    picture("set/a.jpg")
    picture("set/b.jpg")
    voc("set/a.xml", ("person", BOX))
    write(Path("set/b.xml"), f"<annotation>{empty}</annotation>")
    row = ingested("voc")["own/b"]
    assert (row["boxes"], row["excluded"]) == ([], None)


@pytest.mark.parametrize(("size", "cause"), [((80, 100), "EXIF"), ((200, 160), "scale the labels")])
def test_a_set_whose_pictures_all_have_another_size_names_the_cause(size, cause):
    picture("set/a.jpg")
    voc("set/a.xml", ("person", BOX), size=size)
    with pytest.raises(DataError, match=f"a.jpg is 100x80, but .*{cause}"):
        ingested("voc")


@pytest.mark.parametrize("layout", ["coco", "voc", "yolo"])
@pytest.mark.parametrize(
    ("name", "text", "tool"),
    [
        ("all.xml", '<annotations><image name="a.jpg"><box/></image></annotations>', "CVAT"),
        ("a.json", '{"version": "5", "shapes": [], "imagePath": "a.jpg"}', "LabelMe"),
        (
            "a.xml",
            "<annotation><object><polygon><pt><x>1</x></pt></polygon></object></annotation>",
            "LabelMe",
        ),
        ("all.json", '[{"annotations": [{"result": [{"from_name": "a"}]}]}]', "Label Studio"),
    ],
)
def test_a_format_without_a_reader_is_named_with_the_way_out(layout, name, text, tool):
    picture("set/a.jpg")
    write(Path("set", name), text)
    with pytest.raises(DataError, match=f"{name} is in {tool}'s .*COCO"):
        ingested(layout)


def people(layout, **options):
    rows = ingested(layout, framing="none", **options).values()
    return [(row["sample_id"], row["age_min"], row["gender"], row["excluded"]) for row in rows]


def test_boxes_whose_classes_are_labels_become_samples():
    other = "0.75 0.5 0.3 0.5"
    lines = [f"0 {AT}", f"1 {AT}", f"2 {other}", f"3 {other}"]
    yolo(*lines, described=["names: [Female, 20-29, boy, dog]"])
    assert people("yolo", kind="body", ages="boy=0-17") == [
        ("own/a@10_20_50_60", 20, "female", None),
        ("own/a@60_20_90_60", 0, "male", None),
    ]
    crop = read("sources/own")["crop"][0]
    assert (crop["x"], crop["y"], crop["width"], crop["height"]) == (30, 40, 40, 40)


@pytest.mark.parametrize("kind", ["face", "body"])
def test_the_kind_is_remembered_and_a_recipe_agrees(kind):
    yolo(f"0 {AT}", described=["names: [woman]"])
    people("yolo", kind=kind)
    assert workflow.ingest("own").kind == kind
    settings = ['layout = "yolo"', 'paths = ["set"]', f'kind = "{kind}"', 'framing = "none"']
    write(Path("r.toml"), "[sources.own]", *settings)
    assert workflow.build("r.toml", dry_run=True).steps["ingest own"] is None


def test_numbered_classes_need_their_meanings():
    yolo(f"1 {AT}", described=[""])
    with pytest.raises(DataError, match=r"--ages .*--genders"):
        people("yolo", kind="face")
    assert people("yolo", kind="face", genders="0=m,1=f") == [("own/a", None, "female", None)]


@pytest.mark.parametrize(
    "more",
    [
        "<age>31</age><gender>F</gender>",
        "<attributes><attribute><name>Age</name><value>31.0</value></attribute>"
        "<attribute><name>sex</name><value>female</value></attribute></attributes>",
    ],
)
def test_attributes_label_the_boxes_of_the_kind_that_is_asked_for(more):
    picture("set/a.jpg")
    voc("set/a.xml", ("face", [20, 22, 40, 42], more), ("person", BOX, more))
    for kind, width in (("face", 20), ("body", 40)):
        workflow.ingest("voc", "set", name=f"{kind}-boxes", kind=kind, framing="none")
        (row,) = by_id(read(f"sources/{kind}-boxes")).values()
        assert (row["age"], row["gender"], row["crop"]["width"]) == (31, "female", width)


def test_an_attribute_of_another_name_is_read_once_it_is_named():
    picture("set/a.jpg")
    coco("set/a.json", {"a.jpg": BOX})
    cvat = {"attributes": {"Alter": 31, "occluded": False}}
    change_coco("set/a.json", lambda content: content["annotations"][0].update(cvat))
    with pytest.raises(DataError, match="No box carries an age or a gender"):
        people("coco", kind="body")
    assert people("coco", kind="body", columns={"age": "alter"}) == [("own/a", 31, None, None)]


def test_an_option_for_people_is_refused_for_whole_scenes():
    yolo(f"0 {AT}")
    with pytest.raises(UsageError, match="add --kind face or --kind body"):
        ingested("yolo", ages="years")
