"""`split --holdout SOURCE/FOLDER`."""

from pathlib import Path

import polars as pl
import pytest
from PIL import Image

from curation import workflow
from curation.core.errors import UsageError
from tests.helpers import face, read

AT_THE_GATE = pl.col("sample_id").str.starts_with("own/gate/")


@pytest.fixture(autouse=True)
def cameras(here):
    lines = ["path,age"]
    for number, folder in enumerate(["gate", "gateway"] * 10):
        path = Path(folder, f"{number}.png")
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(face(number)).save(path)
        lines.append(f"{path},30")
    Path("labels.csv").write_text("\n".join(lines))
    workflow.ingest("csv", "labels.csv", name="own", framing="none")


@pytest.mark.parametrize("split_before", [False, True])
def test_the_folder_is_in_test_and_the_rest_is_drawn(split_before):
    if split_before:
        workflow.split()
    workflow.split(holdout="own/gate")
    assert read("face").filter(AT_THE_GATE)["split"].to_list() == ["test"] * 10
    assert {"train", "val"} <= set(read("face").filter(~AT_THE_GATE)["split"])


def test_a_mistyped_folder_is_refused():
    with pytest.raises(UsageError, match="no folder of the ids of own"):
        workflow.split(holdout="own/gat")
