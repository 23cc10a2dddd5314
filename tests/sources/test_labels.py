"""Each dataset's own coding and faults, on the names and lines that its real files have."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from curation.core.errors import DataError
from curation.sources import find
from curation.sources.base import TIGHT, Download, File, Margin
from curation.steps.ingest import manifest as ingest


@pytest.fixture
def load(tmp_path):
    def load(source, *names, **texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        files = [File(f"{tmp_path}/{name}", 1, "") for name in (*names, *texts)]
        return {
            sample.key: sample
            for sample in ingest.load(find(source), Download(files, [tmp_path]), "it").samples
        }

    return load


@pytest.mark.parametrize(
    ("name", "age", "gender"),
    [
        ("26_0_0_20170116234741431.jpg.chip.jpg", 26, "male"),
        ("116_1_3_20170120134744096.JPG.chip.JPG", 116, "female"),
        ("39_1_20170116174525125.jpg.chip.jpg", 39, None),
        ("24_0_1_20170116220224657 .jpg.chip.jpg", 24, "male"),
        ("55_0_0_20170116232725357jpg.chip.jpg", 55, "male"),
        ("14_0_0_2017011022340900.jpg.chip.jpg", 14, "male"),
        ("part2/53__0_20170116184028385.jpg", 53, None),
    ],
)
def test_utkface_names(load, name, age, gender):
    ((key, sample),) = load("utkface", name).items()
    assert (sample.age, sample.gender, key[-1].isdigit()) == (age, gender, True)
    assert sample.framing == (None if name.startswith("part") else TIGHT)


def test_kaggles_repeated_folders_add_no_utkface_sample(load):
    main, renamed = "61_1_20170109150557335.jpg.chip.jpg", "61_3_20170109150557335.jpg.chip.jpg"
    names = (
        f"UTKFace/{main}",
        f"crop_part1/{renamed}",
        f"again/UTKFace/{main}",
        f"again/crop_part1/{renamed}",
    )
    assert list(load("utkface", *names)) == ["61_1_20170109150557335"]


def test_fgnet_has_age_zero_and_no_gender(load):
    samples = load("fgnet", "080A00.JPG", "001A43a.JPG", "001a43b.jpg")
    assert [(key, x.age, x.subject, x.gender) for key, x in samples.items()] == [
        ("001A43a", 43, "001", None),
        ("001A43b", 43, "001", None),
        ("080A00", 0, "080", None),
    ]


def test_an_agedb_person_is_one_subject_however_the_name_was_garbled(load):
    names = "1_St\u0412phaneA_22_f.jpg", "2_St\udc82phaneA_23_f.jpg", "3_St#U0412phaneA _24_m.jpg"
    assert [(key, x.subject, x.gender) for key, x in load("agedb", *names).items()] == [
        ("1", "stphanea", "female"),
        ("2", "stphanea", "female"),
        ("3", "stphanea", "male"),
    ]


def test_aaf_gender_follows_the_serial_unless_the_list_contradicts_it(load):
    samples = load(
        "aaf", "07380A80.jpg", "07381A02.jpg", "00001A02.jpg", **{"val.txt": "00001A02.jpg 1\r\n"}
    )
    assert [x.gender for x in samples.values()] == [None, "female", "male"]


def test_afad_keeps_equal_base_names_apart_and_in_one_group(load):
    samples = load(
        "afad",
        "AFAD-Full/22/111/475-0.jpg",
        "AFAD-Full/22/112/475-0.jpg",
        "AFAD-Lite/22/111/475-0.jpg",
    )
    assert {key: (x.gender, x.subject) for key, x in samples.items()} == {
        "22/111/475-0": ("male", "475"),
        "22/112/475-0": ("female", "475"),
    }


def test_appa_takes_the_real_age_and_the_face_crop_and_never_a_voters_gender(load):
    texts = {
        "gt_avg_valid.csv": "file_name,num_ratings,apparent_age_avg,apparent_age_std,real_age\n"
        "007385.jpg,9,43.7,5,4\n",
        "gt_valid.csv": "file_name,real_age,apparent_age,worker_age,worker_gender\n"
        "007385.jpg,4,40,30,male\n",
    }
    (sample,) = load("appa-real", "valid/007385.jpg", "valid/007385.jpg_face.jpg", **texts).values()
    assert (sample.band, sample.attributes["apparent_age"], sample.gender) == ((4, 4), 43.7, None)
    assert (sample.official_split, sample.framing, sample.file.name) == (
        "val",
        Margin(0.4),
        "007385.jpg_face.jpg",
    )


@pytest.mark.parametrize(
    ("age", "gender", "expected"),
    [
        ("(8, 12)", "f", ((8, 12), "female")),
        ("35", "u", ((35, 35), None)),
        ("None", "m", (None, "male")),
        ("(25, 23)", "", (None, None)),
    ],
)
def test_adience_labels(load, age, gender, expected):
    fold = f"user_id\toriginal_image\tface_id\tage\tgender\n1@N0\t9_o.jpg\t7\t{age}\t{gender}"
    (sample,) = load(
        "adience", "aligned/1@N0/landmark_aligned_face.7.9_o.jpg", **{"fold_3_data.txt": fold}
    ).values()
    assert (sample.band, sample.gender) == expected
    assert (sample.subject, sample.attributes["fold"], sample.file is not None) == ("1@N0", 3, True)


def test_feret_takes_the_largest_size_and_skips_the_grey_set(load):
    names = [
        f"data/{size}/00001/00001_930831_fa_a.ppm.bz2"
        for size in ("thumbnails", "images", "smaller")
    ]
    person = {"name_value/00001/00001.txt": "id=cfrS00001\ngender=Male\nyob=1943\n"}
    (sample,) = load("feret", *names, "gray_feret_cd1/00117hl010_931230.jpg", **person).values()
    assert (sample.age, sample.gender, sample.file.folders[1]) == (50, "male", "images")


def test_kanface_reads_names_alone_and_gives_no_gender(load):
    samples = load("kanface", "static_db/Ann_35.png", "static_db/Ann_35(2).png")
    assert [(x.band, x.subject, x.gender) for x in samples.values()] == [
        ((35, 35), "ann", None)
    ] * 2


def test_petas_not_male_is_not_female_and_two_ages_are_none(load):
    texts = {
        "PRID/archive/Label.txt": "0298 carryingBabyBuggy\r\n"
        "0312 personalLess30 personalLess45 personalMale\r\n",
        "CUHK/archive/Label.txt": "0002.png personalFemale personalLarger60\r\n"
        "0000.png personalMale\r\n",
    }
    samples = load(
        "peta",
        "PRID/archive/0298_a.png",
        "PRID/archive/0312_b.png",
        "CUHK/archive/0002.png",
        **texts,
    )
    assert {
        key: (x.gender, x.band, x.subject, x.file is not None) for key, x in samples.items()
    } == {
        "CUHK/0000": ("male", None, "CUHK/0000", False),
        "CUHK/0002": ("female", (61, 120), "CUHK/0002", True),
        "PRID/0298_a": (None, None, "PRID/0298", True),
        "PRID/0312_b": ("male", None, "PRID/0312", True),
    }


def test_pa100k_columns_are_found_by_name(load, tmp_path):
    attributes = np.array([["AgeLess18"], ["AgeOver60"], ["Female"]], object)
    names, labels = np.array([["090001.jpg"]], object), np.array([[0, 1, 1]], np.uint8)
    savemat(
        tmp_path / "annotation.mat",
        {"attributes": attributes, "test_images_name": names, "test_label": labels},
    )
    (sample,) = load("pa100k", "annotation.mat", "data/090001.jpg").values()
    assert (sample.gender, sample.band, sample.official_split) == ("female", (61, 120), "test")


def test_crowdhuman_masks_have_no_head_and_an_ignored_head_keeps_its_person(load):
    box = {"fbox": [-43, 477, 105, 211], "vbox": [0, 477, 62, 200], "hbox": [1, 2, 3, 4]}
    line = {
        "ID": "1,a",
        "gtboxes": [{"tag": "person", **box, "head_attr": {"ignore": 1}}, {"tag": "mask", **box}],
    }
    (sample,) = load(
        "crowdhuman", "val/Images/1,a.jpg", **{"annotation_val.odgt": json.dumps(line)}
    ).values()
    assert [(x["label"], x["ignore"]) for x in sample.boxes] == [
        ("person", False),
        ("head", True),
        ("ignore", True),
    ]
    assert sample.boxes[0]["xyxy"] == [-43, 477, 62, 688]


@pytest.mark.parametrize(
    ("source", "name", "text", "cause"),
    [
        ("crowdhuman", "annotation_val.odgt", '{"ID": "a", "gtboxes": []}\n{"ID": ', "line 2"),
        ("crowdhuman", "annotation_val.odgt", "x" * 2**21, "longer than the limit"),
        ("pa100k", "annotation.mat", "<html>", "not a whole MATLAB"),
        ("feret", "subjects.xml", "<Subjects>", "not well-formed"),
        ("appa-real", "gt_avg_test.csv", "file_name,age\n", "no header line with"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_label_file_is_named_with_its_fault(load, source, name, text, cause):
    with pytest.raises(DataError, match=f"{Path(name).stem}.*{cause}"):
        load(source, **{name: text})


def test_petas_attributes_are_no_only_where_their_family_was_judged(load):
    lines = [
        "1 personalMale carryingBackpack accessoryHat lowerBodyHotPants upperBodyShortSleeve "
        "upperBodyCasual",
        "2 personalMale carryingNothing lowerBodyShorts upperBodyVNeck",
        "3 carryingBabyBuggy",
    ]
    names = [f"MIT/archive/{number}_a.jpg" for number in (1, 2, 3)]
    samples = load("peta", *names, **{"MIT/archive/Label.txt": "\n".join(lines)})
    first, second, pushchair = (sample.labels for sample in samples.values())
    shared = ("backpack", "hat", "shorts", "short_sleeves", "upper_body_vneck", "glasses")
    assert list(map(first.get, shared)) == ["yes", "yes", "yes", "yes", "no", None]
    assert list(map(second.get, shared)) == ["no", None, "yes", None, "yes", None]
    assert pushchair is None


def test_markets_codes_give_the_shared_labels(load, tmp_path):
    common = {"gender": 1, "backpack": 2, "bag": 1, "upgray": 2, "up": 2, "down": 2}
    train = {**common, "clothes": 2, "image_index": "0001"}
    test = {**common, "clothes": 1, "image_index": "0002"}
    savemat(tmp_path / "market_attribute.mat", {"market_attribute": {"train": train, "test": test}})
    names = ("market_attribute.mat", "0001_c1s1_1_0.jpg", "0002_c1s1_1_0.jpg")
    in_shorts, in_a_dress = load("market1501", *names).values()
    assert in_shorts.labels == {
        **dict.fromkeys(("backpack", "upper_body_grey", "short_sleeves", "shorts"), "yes"),
        **dict.fromkeys(("shoulder_bag", "long_sleeves", "skirt", "trousers"), "no"),
    }
    assert in_a_dress.labels == {**in_shorts.labels, "shorts": "no", "skirt": "yes"}
