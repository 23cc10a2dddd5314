import tarfile
from pathlib import Path

import pytest

from curation.report import scores, worst_errors
from tests.helpers import read, used


@pytest.fixture
def tiny(here):
    """The workspace of release 0.1.0, with its run and shards `tiny`. These are the test rows."""
    with tarfile.open(Path(__file__).parents[1] / "released/v1.tar.gz") as archive:
        archive.extractall(here, filter="data")
    return used(read("tiny")).filter(split="test")


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes longer than all the rest."""
    monkeypatch.setattr(scores, "evaluation_png", lambda *_: b"plot")
    monkeypatch.setattr(worst_errors, "worst_errors_png", lambda *_: b"sheet")
