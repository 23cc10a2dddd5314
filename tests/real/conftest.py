"""Tests on real data. They run when CURATE_TEST_DATA names it (docs/development.md)."""

import os
import tarfile
from pathlib import Path

import pytest

DATA = os.environ.get("CURATE_TEST_DATA") and Path(os.environ["CURATE_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def data():
    return DATA or pytest.skip("set CURATE_TEST_DATA to run the tests on real data")


@pytest.fixture(autouse=True)
def models(data, monkeypatch):
    monkeypatch.setenv("CURATE_MODELS", str(data / "models"))


@pytest.fixture(scope="session")
def unpacked(data, tmp_path_factory):
    base = tmp_path_factory.mktemp("real")

    def unpacked(source):
        if not (base / source).exists():
            for path in data.glob(f"archives/{source}.*"):
                with tarfile.open(path) as archive:
                    archive.extractall(base / source, filter="data")
        return base / source

    return unpacked
