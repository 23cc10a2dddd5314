"""What `evaluate` stores, and what `compare` and `remove` do with it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest
from matplotlib.axes import Axes
from onnx import numpy_helper

from curation import workflow
from curation.core.errors import DamagedError, UsageError
from curation.core.formats import runs
from curation.core.formats.predictions import Predictions
from curation.core.formats.shards import Shards
from curation.core.images import decode
from curation.core.networks import Estimator
from curation.scoring import evaluate

RUN = Path("runs/tiny")


@pytest.fixture
def other(tiny):
    """A run with other weights, which was also trained on the test's office pictures."""
    folder = shutil.copytree(RUN, Path("runs/other"))
    change_weights(folder)
    split = pl.when(pl.col("sample_id").str.starts_with("office")).then(pl.lit("train"))
    samples = pl.read_parquet(folder / runs.SAMPLES).with_columns(split=split.otherwise("split"))
    samples.write_parquet(folder / runs.SAMPLES)
    return folder


@pytest.fixture
def predicted(monkeypatch):
    """The names of the runs whose models have been run."""
    names = []
    predict = evaluate.predict

    def counted(run, *arguments):
        names.append(run.folder.name)
        return predict(run, *arguments)

    monkeypatch.setattr(evaluate, "predict", counted)
    return names


def change_weights(folder):
    """Of the file that ships alone. That of release 0.1.0 has no checksum."""
    model = onnx.load(folder / runs.MODEL)
    for tensor in model.graph.initializer:
        if tensor.name == "output.bias":
            bias = numpy_helper.to_array(tensor).copy()
            bias[:20] += 1
            tensor.CopyFrom(numpy_helper.from_array(bias, tensor.name))
    onnx.save(model, folder / runs.MODEL)


def test_an_evaluation_stores_its_rows_and_pictures_and_names_nobody(tiny, curate, monkeypatch):
    captions = []
    text = Axes.text

    def noted(axes, x, y, caption, **options):
        captions.append(caption)
        return text(axes, x, y, caption, **options)

    monkeypatch.setattr(Axes, "text", noted)
    said = curate("evaluate", "tiny", "--age-check", "30:35").stdout
    for expected in ("source: office", "race: asian", "12*", "Fewer than 30", "25 to 29 who pass"):
        assert expected in said
    folder = RUN / "evaluations/age-check-30-35"
    rows = pl.read_parquet(folder / runs.PREDICTIONS)
    assert sorted(rows["sha256"]) == sorted(tiny["sha256"])
    errors = (rows["estimated_age"] - rows["age"]).abs()
    assert errors.mean() == pytest.approx(runs.read_record(folder / runs.METRICS)["age_mae"])
    ids = [each.replace("\n", "") for each in captions if "/" in each]
    assert ids[0] == rows["sample_id"][errors.arg_max()]
    for shown in (str(rows.rows()), str(ids)):
        assert "office/~" in shown
        assert "visitor" not in shown and "001A" not in shown
    (sheet,) = Path().rglob(runs.WORST_ERRORS)
    assert sheet.is_relative_to("reports") and f"Wrote {sheet}" in said
    for path in (sheet, folder / runs.AGE_CHECK_PLOT):
        assert decode(path.read_bytes()).std() > 0


def test_train_is_scored_without_its_children_and_says_that_it_was_trained_on(
    tiny, curate, no_plots
):
    said = curate("evaluate", "tiny", "--split", "train").stdout
    assert "24 train samples, without their 10 oversampled children" in said
    assert "TRAINED ON 24 of them" in said


def test_no_images_leaves_no_sheet(tiny, no_plots):
    assert Path(workflow.evaluate("tiny")["worst_errors"]).exists()
    assert workflow.evaluate("tiny", images=False)["worst_errors"] is None
    assert not list(Path().rglob(runs.WORST_ERRORS))


def test_runs_are_compared_on_the_rows_that_neither_was_trained_on(other, curate, no_plots):
    done = workflow.compare("tiny", "other")
    assert (done["samples"], done["second"]["left_out_as_trained_on"]) == (8, 4)
    alone = [workflow.evaluate(name)["by_source"]["utkface"]["age_mae"] for name in (RUN, other)]
    score = done["scores"]["age_mae"]
    assert [score["first"], score["second"]] == alone
    assert score["difference"] == pytest.approx(alone[1] - alone[0], abs=1e-4)
    assert score["difference"]
    assert f"{score['difference']:+.2f}" in curate("compare", "tiny", "other").stdout

    as_table = workflow.compare(other / runs.PREDICTIONS, "other")
    assert as_table["scores"]["age_mae"]["ci95"] == [0, 0]
    assert workflow.compare("tiny", "tiny", sources="office")["samples"] == 4
    assert (
        "no test row in common"
        in curate("compare", "tiny", "other", "--sources", "office", status=1).output
    )


def test_runs_on_other_shards_are_paired_by_sample_and_need_not_bring_their_own(other, no_plots):
    shutil.copytree("shards/tiny", "shards/old")
    settings = other / runs.SETTINGS
    settings.write_text(settings.read_text().replace("shards/tiny", "shards/old"))
    Path("shards/tiny/README.md").unlink()  # the upgrade step for a card of 0.1.0
    workflow.shard("tiny", size="48")
    done = workflow.compare("other", "tiny")
    assert [Path(done[side]["shards"]).name for side in ("first", "second")] == ["old", "tiny"]
    assert done["samples"] == 8
    shutil.rmtree("shards/old")
    assert Path(workflow.compare("other", "tiny")["first"]["shards"]).name == "tiny"


def test_the_scores_are_those_of_the_file_that_predict_runs(tiny, no_plots):
    before = workflow.evaluate("tiny")["age_mae"]
    change_weights(RUN)
    shards = Shards.open("shards/tiny")
    found = Estimator(RUN, "face")([decode(each) for each in shards.pictures("test")])
    errors = shards.labels("test")["age"].to_numpy() - [each["age"] for each in found]
    after = workflow.evaluate("tiny", device="cpu")["age_mae"]
    assert after == pytest.approx(np.nanmean(np.abs(errors)), abs=1e-4)
    assert abs(after - before) > 0.1


def test_runs_are_scored_and_compared_without_torch(other):
    code = """
import sys
sys.modules["torch"] = sys.modules["timm"] = sys.modules["safetensors"] = None
from curation import workflow
print(workflow.evaluate("tiny")["samples"], workflow.compare("tiny", "other")["samples"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["12", "8"], done.stderr


def test_a_device_that_is_none_is_refused(tiny):
    with pytest.raises(UsageError, match="Give cpu, cuda"):
        workflow.evaluate("tiny", device="gpu")


def test_a_models_interval_is_stored_and_scored(tiny, curate, no_plots):
    model = onnx.load(RUN / runs.MODEL)
    graph = model.graph
    for name, value in {"zero": np.float32(0), "ends": np.float32([0, 30]), "last": [1]}.items():
        graph.initializer.append(numpy_helper.from_array(np.array(value), f"test_{name}"))
    graph.node.append(onnx.helper.make_node("Unsqueeze", ["age", "test_last"], ["column"]))
    graph.node.append(onnx.helper.make_node("Mul", ["column", "test_zero"], ["zeros_"]))
    graph.node.append(onnx.helper.make_node("Add", ["zeros_", "test_ends"], ["age_interval"]))
    graph.output.append(onnx.helper.make_empty_tensor_value_info("age_interval"))
    onnx.save(model, RUN / runs.MODEL)
    said = curate("evaluate", "tiny").stdout
    assert re.search(r"interval coverage +12\* +75.0%", said)
    assert re.search(r"source: utkface +8\* +62.5% .* 30.00", said)
    assert pl.read_parquet(RUN / runs.PREDICTIONS)["age_high"].to_list() == [30] * 12


def test_stored_predictions_serve_only_while_they_are_current(other, predicted, no_plots):
    workflow.evaluate("tiny", ranges="0-49,50+")
    before = workflow.compare("tiny", "other")
    assert workflow.compare("tiny", "other") == before
    assert predicted == ["tiny", "other"]
    change_weights(other)
    after = workflow.compare("tiny", "other")
    assert after["scores"] != before["scores"]

    stored = other / runs.PREDICTIONS
    stored.write_bytes(stored.read_bytes().replace(b"PAR1", b"PAR2", 1))
    with pytest.raises(DamagedError):
        workflow.evaluate(stored)
    assert workflow.compare("tiny", "other") == after
    workflow.evaluate("tiny", downscale=4)
    assert predicted[2:] == ["other", "other", "tiny"]


def test_a_users_predictions_in_a_run_stay(other, no_plots):
    mine = other / runs.PREDICTIONS
    pl.DataFrame({"mine": [1]}).write_parquet(mine)
    with pytest.raises(UsageError, match="did not write"):
        workflow.evaluate("other")
    assert workflow.compare("tiny", "other")["samples"] == 8
    assert pl.read_parquet(mine).columns == ["mine"]


def test_remove_deletes_the_predictions_and_sheets_that_hold_the_sample(tiny, no_plots):
    on_val = Path(workflow.evaluate("tiny", split="val")["folder"])
    workflow.evaluate("tiny")
    of_table = Path(workflow.evaluate(RUN / runs.PREDICTIONS)["folder"])
    receipt = workflow.remove(subject="visitor 001").receipt
    assert {str(each / runs.PREDICTIONS) for each in (RUN, of_table)} <= set(receipt.deleted)
    assert list(Path().rglob(runs.PREDICTIONS)) == [on_val / runs.PREDICTIONS]
    assert not list(Path().rglob(runs.WORST_ERRORS))
    assert len(Predictions.read(on_val / runs.PREDICTIONS).rows) == Shards.open("shards/tiny").rows(
        "val"
    )


@pytest.mark.parametrize("typed", ["18", "25:18", "0:5", "18:500", "a:b", ""])
def test_a_senseless_age_check_is_refused(typed):
    with pytest.raises(UsageError, match="as 18:25"):
        workflow.evaluate("any", age_check=typed)
