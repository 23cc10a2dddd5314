"""The tutorial and the guides run as they are printed, one after another in one workspace.

A block that opens with "# Needs" is left out here. `test_docs.py` parses those too.
"""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest

from curation.core.downloads import YOLOX_NANO, YUNET
from curation.demo import generate
from curation.demo.drawing import Person, pedestrian, street
from curation.demo.writing import save, write
from tests.cli.test_docs import ROOT, blocks_in, commands_of
from tests.helpers import face, read, used
from tests.pipeline.drawn import DrawnFaceNetwork, blank, film, with_face
from tests.pipeline.models import save_detector

# The README's table of pages gives the order: all that come before the guarantees.
_TABLE = (ROOT / "README.md").read_text().partition("## Manual")[2].partition("guarantees.md")[0]
GUIDES = [ROOT / link for link in re.findall(r"\((docs/[\w-]+\.md)\)", _TABLE)]
GENDERS = ("female", "male")


@pytest.fixture
def models(tmp_path, monkeypatch):
    """The stand-in embedder, with detectors that find one drawn person and their face."""
    folder = shutil.copytree(os.environ["CURATE_MODELS"], tmp_path / "models")
    save_detector(folder / YOLOX_NANO.name, [(20, 20, 120, 400)], columns=85)
    real_session = onnxruntime.InferenceSession

    def session(model, *settings, **options):
        if model == folder / YUNET.name:
            return DrawnFaceNetwork()
        return real_session(model, *settings, **options)

    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setenv("CURATE_MODELS", str(folder))


def draw_downloads():
    generate("utkface", Path("data/utkface"), 60)
    generate("peta", Path("data/peta"), 40)
    shutil.make_archive("downloads/FGNET", "zip", generate("fgnet", Path("../fgnet"), 8))


def draw_own_faces():
    lines = ["path,age,gender,subject,camera"]
    for number in range(1, 9):
        gender = GENDERS[number % 2]
        save(Path(f"office/monday/{number:04}.jpg"), face(number, gender=gender))
        lines.append(f"monday/{number:04}.jpg,{20 + number},{gender},visitor {number},door")
        save(Path(f"kaggle/{gender}_20-29/{number}.jpg"), face(100 + number, gender=gender))
    write(Path("office/labels.csv"), *lines)


def draw_own_bodies(random):
    lines = ["path,gender,backpack,uniform"]
    for number in range(30):
        gender = GENDERS[number % 2]
        save(Path(f"staff/{number}.jpg"), pedestrian(Person(30, gender), random))
        backpack = ("yes", "no", "no")[number % 3]
        uniform = ("nurse", "guard", "cook", "")[number % 4]
        lines.append(f"{number}.jpg,{gender},{backpack},{uniform}")
    write(Path("staff/labels.csv"), *lines)


def draw_yolo_scenes(folder, count, random):
    """Each scene has one person, whose body is class 0 and whose head is class 1."""
    for number in range(count):
        pixels, [boxes] = street(random, people=1)
        size = np.array(pixels.shape[1::-1] * 2)
        lines = []
        for label, (left, top, width, height) in enumerate(boxes):
            shares = (left + width / 2, top + height / 2, width, height) / size
            lines.append(f"{label} {' '.join(map(str, shares))}")
        save(folder / f"images/{number}.jpg", pixels)
        write(folder / f"labels/{number}.txt", *lines)
    return folder


def draw_footage():
    picture = with_face(blank(), 70, 50, 50)
    save(Path("street.jpg"), picture)
    film("street.mp4", [picture] * 12)
    film("monday.mp4", [picture] * 14)


@pytest.fixture
def readers_files(here):
    """What the guides take their reader to have."""
    random = np.random.default_rng(0)
    draw_downloads()
    draw_own_faces()
    draw_own_bodies(random)
    shutil.make_archive("shop", "zip", draw_yolo_scenes(Path("../shop"), 8, random))
    write(draw_yolo_scenes(Path("shoppers"), 4, random) / "classes.txt", "female", "head")
    draw_footage()
    [recipe] = blocks_in(ROOT / "docs/maintain-a-dataset.md", "toml")
    Path("recipe.toml").write_text(recipe)


def write_their_predictions():
    rows = used(read("face")).filter(split="test")
    rows.select("sample_id", age=30, gender=pl.lit("female")).write_csv("theirs.csv")


def made_tiny(command):
    """One step of the smallest network, under the name that the run would have had."""
    tiny = [*command, "--epochs", "1", "--limit", "16"]
    if "--model" not in command and "--from" not in command:
        tiny += ["--model", "compact"]
    if "--name" not in command:
        tiny += ["--name", Path(command[1]).name]
    return tiny


def commands_to_run(page):
    blocks = [block for block in blocks_in(page, "sh") if not block.startswith("# Needs")]
    return [command for block in blocks for command in commands_of(block)]


def test_each_guide_has_commands_that_run():
    assert len(GUIDES) == 8
    assert all(commands_to_run(page) for page in GUIDES)


def test_the_guides_run_as_printed(readers_files, models, curate):
    for page in GUIDES:
        for command in commands_to_run(page):
            if "theirs.csv" in command:
                write_their_predictions()
            curate(*(made_tiny(command) if command[0] == "train" else command))

    records = map(json.loads, Path("out/predictions.jsonl").read_text().splitlines())
    [person] = [record for record in records if record["input"] == "street.jpg"]
    assert None not in (person["age"], person["head_gender"], person["body_gender"])
    assert Path("film/people.jsonl").read_text().count("\n") == 1
    assert Path("reports/face/index.html").is_file()

    faces = read("face")
    assert set(faces["source"]) == {"utkface", "fgnet", "office", "footage"}
    assert set(faces.filter(source="fgnet")["split"]) == {"test"}
    assert used(faces).filter(source="office").height == 6, "two of the eight were erased"
