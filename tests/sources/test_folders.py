import zipfile
from pathlib import Path

import pytest

from curation import workflow
from curation.core.errors import DataError
from curation.core.images import encode
from curation.sources import folders
from curation.sources.ages import AgeCodes
from curation.sources.base import Download, File, TableOptions
from tests.helpers import face, read


def labels(*names, given=("",), **options):
    files = [File(f"/set/{name}/1.jpg", 1, "") for name in names]
    download = Download(files, [Path("/set", each) for each in given], TableOptions(**options))
    samples = folders.load(download)
    found = [(each.official_split, each.gender, each.band, each.subject) for each in samples]
    return [tuple(filter(None, each)) for each in found]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Training/women/025", ("train", "female", (25, 25))),
        ("archive (1)/men-women/Male Faces", ("male",)),
        ("valid_images/F_20-29", ("val", "female", (20, 29))),
        ("20-50/test/age_25", ("test", (25, 25))),
        ("more than 70", ((70, 120),)),
        ("20_29", ((20, 29),)),
        ("train_test/part 3/images_2/Iron Man/2024", ()),
    ],
)
def test_how_a_name_is_read(name, expected):
    assert labels(name) == [expected]


def test_a_name_is_read_among_its_neighbours():
    assert labels("17", "400") == [(), ()]
    assert labels("a", "f", "m") == [(), (), ()]
    assert labels("0_male", "1_female") == [("male",), ("female",)]
    assert labels("male", "female", given=("male", "female")) == [("male",), ("female",)]


def test_numbers_that_may_be_classes_need_an_option():
    with pytest.raises(DataError, match=r"--genders .*--levels"):
        labels("0", "1")
    assert labels("0", "1", genders={"0": "male", "1": "female"}) == [("male",), ("female",)]
    assert labels("x/Ann/1", levels=("subject", "age")) == [((1, 1), "ann")]


@pytest.mark.parametrize(
    "names",
    [
        " ".join(map(str, range(1, 31))),
        "031 032 035",
        "101 102 103",
        "2 3 4 5",
        "age_0 age_1 age_2 age_3",
        "male_1 male_2 female_3 female_4",
        "2024/11 2024/12",
        "March/15 March/16",
        "03-15 04-20",
        "3-15 3-16",
        "15.03 16.03",
        "11_20 12_05",
    ],
)
def test_numbers_of_classes_people_or_days_are_not_taken_for_ages(names):
    with pytest.raises(DataError, match="--ages years"):
        labels(*names.split())


@pytest.mark.parametrize(
    ("names", "bands"),
    [
        ("20 21 22 23", [(20, 20), (21, 21), (22, 22), (23, 23)]),
        ("3-9 10-19", [(3, 9), (10, 19)]),
        ("00-09 10-19", [(0, 9), (10, 19)]),
        ("age_1 age_45", [(1, 1), (45, 45)]),
    ],
)
def test_ordinary_ages_need_no_option(names, bands):
    assert labels(*names.split()) == [(band,) for band in bands]


def test_the_user_says_what_numbered_folders_mean():
    codes = AgeCodes({"0": (0, 2), "1": (3, 9), "adult": (18, 120)})
    assert labels("0", "01", "Adult", ages=codes) == [((0, 2),), ((3, 9),), ((18, 120),)]
    assert labels("001", "002", ages=AgeCodes(are_years=True)) == [((1, 1),), ((2, 2),)]
    both = {"ages": codes, "genders": {"0": "male", "1": "female"}}
    assert labels("1/0", levels=("gender", "age"), **both) == [("female", (0, 2))]
    with pytest.raises(DataError, match='does not say what "2" means'):
        labels("0", "1", "2", ages=codes)
    with pytest.raises(DataError, match="numbers of classes"):
        labels("0", "1", "2", "3", levels=("age",))


def test_names_that_disagree_are_an_error():
    with pytest.raises(DataError, match="disagree on the age"):
        labels("22/111")


def test_the_summary_shows_each_reading_and_a_recipe_agrees(here, curate):
    for seed, folder in enumerate(["train/men/20s", "train/women/20s", "test/misc/31"]):
        Path("set", folder).mkdir(parents=True)
        Path("set", folder, "1.jpg").write_bytes(encode(face(seed)))
    summary = curate("ingest", "folders", "set", "--name", "own", "--framing", "none").stdout
    for reading in ('"men" = male (1)', '"20s" = 20-29 (2)', 'as nothing: "misc" (1)'):
        assert reading in summary
    assert read("sources/own").select("sample_id", "age_min", "gender").rows() == [
        ("own/test/misc/31/1", 31, None),
        ("own/train/men/20s/1", 20, "male"),
        ("own/train/women/20s/1", 20, "female"),
    ]
    recipe = '[sources.own]\nlayout = "folders"\npaths = ["set"]\nframing = "none"\n'
    Path("recipe.toml").write_text(recipe)
    assert workflow.build("recipe.toml", dry_run=True).steps["ingest own"] is None


def test_the_names_of_archives_are_read_like_those_of_folders(here):
    for seed, name in enumerate(("male", "female")):
        with zipfile.ZipFile(f"{name}.zip", "w") as archive:
            archive.writestr(f"{seed}.jpg", encode(face(seed)))
    workflow.ingest("folders", "male.zip", "female.zip", name="own", framing="none")
    genders = read("sources/own").select("sample_id", "gender").rows()
    assert genders == [("own/0", "male"), ("own/1", "female")]
