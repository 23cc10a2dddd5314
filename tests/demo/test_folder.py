"""A second run of the demo replaces its own drawings and nothing else."""

import shutil
from pathlib import Path

import pytest

from curation import workflow
from curation.core.errors import UsageError
from curation.demo import MINIATURES, generate
from curation.demo.folder import install, require_empty_or_demo
from tests.helpers import contents

DEMO = Path("demo")


@pytest.fixture
def drawn(here):
    for name in ("fgnet", "pa100k"):
        generate(name, here / "drawn" / name, 6)
    install(here / "drawn", DEMO)
    return here / "drawn"


def test_a_second_run_restores_what_is_gone_and_leaves_other_things(drawn):
    (DEMO / "notes.txt").write_text("mine")
    workflow.ingest("fgnet", workspace=DEMO)
    before = contents(DEMO)
    shutil.rmtree(DEMO / "data/fgnet/FGNET/points")
    require_empty_or_demo(DEMO, MINIATURES)
    install(drawn, DEMO)
    assert contents(DEMO) == before


@pytest.mark.parametrize("name", ["images/001A00.JPG", "images/099A30.JPG", "points/001a00.pts"])
def test_a_real_file_among_the_drawings_stops_the_demo(drawn, name):
    (DEMO / "data/fgnet/FGNET" / name).write_text("real")
    before = contents(DEMO)
    with pytest.raises(UsageError, match=name):
        install(drawn, DEMO)
    assert contents(DEMO) == before


def test_a_source_that_the_user_ingested_stops_the_demo(drawn, curate):
    workflow.ingest("fgnet", generate("fgnet", Path("real"), 4, seed=1), workspace=DEMO)
    before = contents(DEMO)
    assert "data that you ingested (fgnet)" in curate("demo", DEMO, status=2).stderr
    assert contents(DEMO) == before
