"""A path finds its own picture, and never a namesake."""

from pathlib import Path

import pytest

from curation.core.errors import DataError
from curation.sources.base import File
from curation.sources.tables.paths import Finder

TOP = "/no/such/place"


def find(typed, present, folders="", table="labels.csv", other_table=None):
    """The file of each typed path, with - for none. Each argument is a list parted by spaces."""
    files = [File(f"{TOP}/{name}", 1, "") for name in present.split()]
    tables = [Path(TOP, name) for name in (table, other_table) if name]
    finder = Finder(files, [Path(TOP, name) for name in folders.split()], tables)
    found = finder.find(typed.split(), tables[0])
    paths = [found[path].path if path in found else "-" for path in typed.split()]
    return " ".join(path.removeprefix(f"{TOP}/") for path in paths)


@pytest.mark.parametrize(
    ("typed", "present", "folders"),
    [
        ("PICS/1.JPG pics/2", "pics/1.jpg pics/2.png", ""),
        ("1.jpg 2.jpg", "a/pics/1.jpg a/pics/2.jpg", ""),
        ("ann_lee_01.jpg bo_chen_01.jpg", "ann/ann_lee_01.jpg bo/bo_chen_01.jpg", ""),
        ("cher_01.jpg sting_01.jpg", "cher/cher_01.jpg sting/sting_01.jpg", ""),
        ("../input/set/pics/1.jpg", "pics/1.jpg", ""),
        ("C:/me/photos/1.jpg C:/me/photos/a/1.jpg", "1.jpg a/1.jpg", ""),
        ("C:/ann/pics/1.jpg /home/bo/pics/2.jpg", "pics/1.jpg pics/2.jpg", ""),
        ("place/pics/1.jpg", "pics/1.jpg", ""),
        ("data/train/1.jpg data/val/1.jpg", "train/1.jpg val/1.jpg", ""),
        ("/c/train/x/1.jpg /c/val/x/1.jpg", "train/x/1.jpg val/x/1.jpg", "train val"),
        ("/home/me/photos/1.jpg", "p.zip-9/1.jpg", "p.zip-9"),
    ],
)
def test_a_path_that_was_written_otherwise_finds_its_picture(typed, present, folders):
    assert find(typed, present, folders) == present


@pytest.mark.parametrize(
    ("typed", "present", "folders", "expected"),
    [
        ("1.jpg 2.jpg", "other/1.jpg 2.jpg", "", "- 2.jpg"),
        ("1.jpg 2.jpg 3.jpg", "other/1.jpg p/2.jpg p/3.jpg", "", "- p/2.jpg p/3.jpg"),
        ("a/1.jpg a/2.jpg", "old/a/1.jpg a/2.jpg", "", "- a/2.jpg"),
        ("b/1.jpg", "a/1.jpg 1.jpg", "", "-"),
        ("shot_(1).jpg 2.jpg 3.jpg", "o/shot_(1).jpg p/2.jpg p/3.jpg", "", "- p/2.jpg p/3.jpg"),
        ("camera00000001 2 3", "o/camera00000001.jpg p/2.jpg p/3.jpg", "", "- p/2.jpg p/3.jpg"),
        ("/c/cam2/1.jpg", "cam1/1.jpg", "cam1", "-"),
        ("/c/cam2/1.jpg 2.jpg", "1.jpg 2.jpg", "", "- 2.jpg"),
        ("/c/cam2/1.jpg /c/2.jpg", "1.jpg 2.jpg", "", "- 2.jpg"),
        ("/c/cam2/x/1.jpg", "cam1/x/1.jpg", "", "-"),
        ("/c/val/x/1.jpg", "train/x/1.jpg", "train", "-"),
        ("/c/cam1/x/1.jpg /c/cam2/y/2.jpg", "cam1/x/1.jpg cam1/y/2.jpg", "cam1", "cam1/x/1.jpg -"),
        ("cam2/x/1.jpg x/2.jpg", "x/1.jpg x/2.jpg", "", "- x/2.jpg"),
    ],
)
def test_a_path_takes_no_namesake(typed, present, folders, expected):
    assert find(typed, present, folders) == expected


@pytest.mark.parametrize(
    ("typed", "present"),
    [
        ("1.jpg", "a/1.jpg b/1.jpg"),
        ("1", "1.jpg 1.png"),
        ("1.jpg 2.jpg", "a/1.jpg b/2.jpg"),
        ("/c/week1/x/1.jpg /c/week2/x/1.jpg", "x/1.jpg"),
        ("/c/week1/x/1.jpg /c/week2/x/2.jpg", "x/1.jpg x/2.jpg"),
    ],
)
def test_an_ambiguous_path_is_an_error(typed, present):
    with pytest.raises(DataError, match=r"could be|several folders"):
        find(typed, present)


@pytest.mark.parametrize("folders", ["", "train val"])
def test_a_table_named_for_a_split_takes_no_picture_of_another(folders):
    present = "train/1.jpg train/2.jpg val/1.jpg"
    assert find("1.jpg 2.jpg", present, folders, table="val.csv") == "val/1.jpg -"


def test_a_table_takes_no_picture_from_the_folder_of_another():
    assert find("1.jpg", "a/1.jpg", "a b", table="b/labels.csv", other_table="a/labels.csv") == "-"


def test_a_numbered_table_takes_no_picture_from_a_folder_of_another_number():
    present = "week1/1.jpg week1/2.jpg week02/1.jpg"
    assert find("1.jpg 2.jpg", present, table="week2.csv") == "week02/1.jpg -"
    assert find("week1/2.jpg", present, table="week2.csv") == "week1/2.jpg"
