"""Labels besides age and gender, from shards to scores. No source file names these."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from curation import workflow
from curation.core.errors import DataError, UsageError
from curation.core.files import file_sha256
from curation.core.formats.shards import INDEX_NAME, Shards
from curation.core.images import decode, encode
from curation.core.labels import AGE, GENDER, Label
from curation.core.networks import Estimator
from curation.report import worst_errors
from curation.scoring.evaluate import check_fit
from curation.training import ShardDataset, finish
from curation.training.heads import Words
from curation.training.run import Run
from tests.training.exports import quick_export

BADGE = Label("badge")
VIEW = Label("view", "classes", ("left", "front", "right"))  # also a name in torch's graph
DECLARED = (AGE, GENDER, BADGE, VIEW, Label("lanyard"), Label("race"), Label("row"))
OPTIONS = {"model": "compact", "batch_size": 16, "augment": "none", "crops": "whole"}


def relabelled(source, folder, emptied=(), unknown=()):
    """One picture in eight gets a white badge, and each a stripe whose colour is its view."""
    shards = Shards.open(source)
    folder.mkdir()
    files = []
    for file in shards.files:
        table = pq.read_table(source / file.path)
        rows = table.to_pylist()
        for number, row in enumerate(rows):
            pixels = decode(row["image"]["bytes"]).copy()
            pixels[:12, :12] = 255 if number % 8 == 0 else 0
            pixels[-6:] = 255 * np.eye(3)[number % 3]
            words = {"badge": "no" if number % 8 else "yes", "view": VIEW.words[number % 3]}
            words = {name: word for name, word in words.items() if name not in unknown}
            row["labels"] = json.dumps(words | {"lanyard": "yes"}) if number % 5 else None
            row["image"]["bytes"] = encode(pixels)
            row.update(dict.fromkeys(emptied))
        path = folder / file.path
        pq.write_table(
            pa.Table.from_pylist(rows, table.schema), path, compression="none", use_dictionary=False
        )
        files.append(replace(file, sha256=file_sha256(path)))
    changed = replace(shards, files=tuple(files), declared=DECLARED)
    (folder / INDEX_NAME).write_text(changed.index_text())
    return folder


@pytest.fixture(scope="module")
def labelled(shards, tmp_path_factory):
    return relabelled(shards / "face", tmp_path_factory.mktemp("labelled") / "face")


@pytest.fixture(scope="module")
def run(labelled):
    labels = "view,badge,gender,age"
    return workflow.train(
        labelled, workspace=labelled.parent, labels=labels, epochs=5, **OPTIONS
    ).run


@pytest.fixture
def quickly(here, monkeypatch):
    monkeypatch.setattr(finish, "export", quick_export)


def test_a_batch_has_each_label_with_nan_where_it_is_unknown(labelled):
    batch = next(iter(ShardDataset(labelled, "test", 9)))
    nan = np.nan
    np.testing.assert_array_equal(batch["badge"], [nan, 0, 0, 0, 0, nan, 0, 0, 1])
    np.testing.assert_array_equal(batch["view"][:3], [[nan] * 3, [0, 1, 0], [0, 0, 1]])
    assert batch["row"].tolist() == list(range(9))
    assert "race" not in batch


def test_further_outputs_follow_the_present_ones(run):
    session = onnxruntime.InferenceSession(run / "model.onnx")
    names = [output.name for output in session.get_outputs()]
    assert names == ["age", "female", "age_interval", "age_distribution", "badge", "view"]
    *_, badge, view = session.run(None, {"image": np.zeros((3, 48, 48, 3), np.uint8)})
    assert (badge.shape, view.shape) == ((3,), (3, 3))
    assert Estimator(run, "face").card.labels == (AGE, GENDER, BADGE, VIEW)
    card = (run / "model-card.md").read_text(encoding="utf-8")
    assert "| `view` | the probability of each of left, front, right |" in card
    assert re.search(r"\| badge \| \d+\.\d%", card)


def test_a_rare_label_and_classes_are_learnt_and_scored_beside_a_guess(run, here, curate):
    said = curate("evaluate", run).stdout
    scores = json.loads((run / "metrics.json").read_text())
    known = pl.read_parquet(run / "predictions.parquet")["labels"].count()
    for name, guess in (("badge", 1 / 2), ("view", 1 / 3)):
        key = f"{name}_balanced_accuracy"
        assert scores[key] > 0.9
        assert scores["scored"][key] == known < scores["samples"]
        assert re.search(rf"{name} balanced accuracy +{known} .*% to .*% +{guess:.1%}", said)
    assert "mean accuracy (mA)" in said and "instance F1" in said
    assert "badge accuracy" not in said


def test_a_runs_predictions_are_a_table_that_scores_alike(run, labelled, here, curate):
    own = workflow.evaluate(run, images=False)
    done = workflow.compare(run, run / "predictions.parquet", labelled)
    for name in ("badge_balanced_accuracy", "view_accuracy", "mean_accuracy", "instance_f1"):
        assert done["scores"][name]["first"] == done["scores"][name]["second"] == own[name]
    assert "view balanced accuracy" in curate("compare", run, run).stdout


def test_shards_that_mean_something_else_by_a_label_are_not_scored_silently(run, labelled, caplog):
    def check(*declared):
        check_fit(Run.open(run), replace(Shards.open(labelled), declared=declared))

    check(replace(VIEW, words=("front", "back")))
    assert "cannot answer back for view" in caplog.text
    with pytest.raises(UsageError, match=r"badge is no or yes to .* but red or blue in"):
        check(Label("badge", "classes", ("red", "blue")))


def test_a_table_may_estimate_a_further_label_alone(labelled, here, monkeypatch):
    captions = set()
    monkeypatch.setattr(worst_errors, "_tile", lambda *tile: captions.add(tile[3]))
    rows = pl.read_parquet(labelled / "test-*.parquet").select("sample_id")
    rows.with_columns(Badge=pl.lit("no")).write_csv("theirs.csv")
    scores = workflow.evaluate("theirs.csv", labelled)
    assert captions == {"badge\nyes \N{RIGHTWARDS ARROW} 100% no"}
    assert (scores["badge_balanced_accuracy"], scores["gender_accuracy"]) == (0.5, None)
    rows.with_columns(view=pl.lit("above")).write_csv("theirs.csv")
    with pytest.raises(DataError, match='view is "above", not one of left, front, right'):
        workflow.evaluate("theirs.csv", labelled)


def test_by_default_age_and_gender_are_learnt_or_else_the_others(labelled, shards, quickly):
    usual = workflow.train(labelled, steps=1, **OPTIONS).run
    assert Run.open(usual).labels == (AGE, GENDER)
    emptied = ("age", "age_min", "age_max", "gender")
    bare = relabelled(shards / "face", Path("bare"), emptied)
    others = workflow.train(bare, steps=1, **OPTIONS).run
    assert Estimator(others, "face").outputs == ["badge", "view"]
    with pytest.raises(UsageError, match="no score in common"):
        workflow.compare(usual, others)


def test_fine_tuning_keeps_a_label_that_the_new_rows_lack(run, labelled, shards, quickly):
    without = relabelled(shards / "face", Path("without"), unknown=["badge", "view"])
    tuned = workflow.train(without, from_run=run, epochs=1).run
    assert workflow.evaluate(tuned, labelled, images=False)["badge_balanced_accuracy"] > 0.9
    with pytest.raises(UsageError, match="--labels or --task cannot be changed with --from"):
        workflow.train(labelled, from_run=run, labels="badge")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "race"}, "race cannot be learnt"),
        ({"labels": "bagde"}, 'Did you mean "badge".*It has age, gender, badge, view, lanyard\\.'),
        ({"labels": "lanyard"}, "all that have one say the same"),
        ({"labels": "row"}, "Rename its column"),
        ({"labels": "badge", "task": "age"}, "not both"),
    ],
)
def test_what_cannot_be_learnt_is_refused_with_its_cause(labelled, here, options, message):
    with pytest.raises(UsageError, match=message):
        workflow.train(labelled, **options)


def test_a_picture_that_tells_nothing_of_a_rare_label_gets_a_half():
    head = Words(BADGE, weight=1)
    head.balance(torch.tensor([9500.0, 500.0]))
    logit = torch.zeros(1, requires_grad=True)
    truth = (torch.arange(100) < 5).float()
    head.loss(logit.expand(100, 1), {"badge": truth}).backward()
    assert abs(logit.grad) < 0.05  # without the balance it is 45


@pytest.mark.parametrize(("label", "mirrors"), [(BADGE, True), (VIEW, False)])
def test_pictures_are_not_mirrored_for_a_label_with_sides(labelled, quickly, label, mirrors):
    images = next(iter(ShardDataset(labelled, "train", 64, augment="mild", labels=[label])))[
        "image"
    ]
    right_corners = images[:, 1:6, -6:-1].float().mean((1, 2, 3))
    assert ((right_corners < 15).sum() > 10) == mirrors  # the left one is mostly black
    run = workflow.train(labelled, labels=label.name.title(), model="compact", steps=1).run
    assert Run.open(run).settings.crops == ("flip" if mirrors else "whole")
