import shutil
from pathlib import Path

import pytest

from curation import workflow
from curation.demo.writing import save, write
from tests.helpers import face

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="session")
def _reviewable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reviewable")
    lines = ["path,age,gender,subject"]
    for number in range(70):
        # Four photos a person, of which the first is labelled with the wrong gender.
        gender = "male" if number % 4 == 0 and number < 32 else "female"
        lines.append(f"{number:02}.jpg,{20 + number // 4},{gender},p{number // 4}")
        save(folder / f"own/{number:02}.jpg", face(number, 48))
    for name, seed, labels in ((HOSTILE, 100, ","), ("a", 101, "5,male"), ("b", 101, "75,male")):
        lines.append(f"{name}.jpg,{labels},")
        save(folder / f"own/{name}.jpg", face(seed, 48))
    write(folder / "own/labels.csv", *lines)
    workflow.ingest("csv", folder / "own/labels.csv", name="own", framing="none", workspace=folder)
    workflow.split(workspace=folder, people=False)
    workflow.audit(workspace=folder)
    return folder


@pytest.fixture
def reviewable(_reviewable, here):
    """Eight wrong genders, two copies with different ages, and an unlabelled, hostile name."""
    shutil.copytree(_reviewable, Path(), dirs_exist_ok=True)


@pytest.fixture
def server(reviewable):
    with workflow.review() as running:
        yield running
