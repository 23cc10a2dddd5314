import json
import shutil

import numpy as np
import polars as pl
import pytest
import torch

from curation import workflow
from curation.core import identity
from curation.core.errors import UsageError
from curation.core.formats.shards import Shards
from curation.core.formats.trained_samples import TrainedSamples
from curation.demo import generate
from curation.scoring import seen
from curation.scoring.evaluate import evaluate
from curation.training import finish
from curation.training.reader import ShardDataset
from curation.training.run import Run
from tests.training.exports import quick_export


@pytest.fixture(scope="module", autouse=True)
def no_export():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(finish, "export", quick_export)
        yield


@pytest.fixture(scope="module")
def parent(shards, tmp_path_factory, no_export):
    folder = tmp_path_factory.mktemp("parent")
    options = {"model": "compact", "epochs": 5, "batch_size": 16, "augment": "none"}
    return workflow.train(shards / "face", workspace=folder, name="parent", **options).run


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """Shards of other faces in another size, with genders and no ages."""
    folder = tmp_path_factory.mktemp("own")
    generate("utkface", folder / "pictures", 150, seed=7)
    pictures = sorted((folder / "pictures").rglob("*_[01]_[0-4]_*.jpg"))
    genders = [("male", "female")[int(path.name.split("_")[1])] for path in pictures]
    table = pl.DataFrame({"path": list(map(str, pictures)), "gender": genders})
    table.write_csv(folder / "labels.csv")
    workflow.ingest(
        "csv", folder / "labels.csv", workspace=folder, name="office", terms="staff <b>only</b>"
    )
    workflow.split(workspace=folder, ratios="70/15/15")
    workflow.shard("face", workspace=folder, size="64x64")
    return folder


@pytest.fixture(scope="module")
def tuned(own, parent):
    return workflow.train("face", workspace=own, from_run=parent, epochs=4, learning_rate=1e-3)


def ages(run, shards):
    model = Run.open(run).trained_model()
    data = ShardDataset(shards, "test")
    size = Run.open(run).preprocessing
    pictures = np.stack([size(data.rows.picture(row)) for row in range(len(data.rows))])
    with torch.no_grad():
        return model(torch.from_numpy(pictures))[0]


def test_it_starts_from_what_the_parent_knows(own, parent):
    done = workflow.train("face", workspace=own, from_run=parent, steps=1)
    assert done.model == "compact"
    assert done.validation["gender_accuracy"] > 0.85


def test_an_output_that_the_new_rows_do_not_label_is_not_forgotten(tuned, parent, shards):
    before = ages(parent, shards / "face")
    after = ages(tuned.run, shards / "face")
    assert before.std() > 10
    assert 0 < (after - before).abs().mean() < before.std() / 3


def test_what_the_parent_saw_still_counts_as_seen(tuned, shards):
    source = Shards.open(shards / "face")
    known = TrainedSamples.read(tuned.run)
    assert seen.trained_on(known, source.labels("train"), source).all()
    files = set(known.train["sha256"].to_pylist())
    assert files.isdisjoint(source.labels("test")["sha256"].to_pylist())


def test_the_card_lists_the_terms_of_both_runs_sources_as_text(tuned):
    card = (tuned.run / "model-card.md").read_text(encoding="utf-8")
    assert "| UTKFace |" in card
    assert "staff &lt;b&gt;only&lt;/b&gt;" in card


def test_too_few_ages_keep_the_parents_interval_and_the_card_says_so(tuned, parent):
    spreads = [Run.open(run).trained_model().spread for run in (parent, tuned.run)]
    assert spreads[0].temperature == spreads[1].temperature != 1
    assert "too few ages" in (tuned.run / "model-card.md").read_text(encoding="utf-8")


def test_the_parents_network_cannot_be_changed(own, parent):
    with pytest.raises(UsageError, match="--age-loss cannot be changed with --from"):
        workflow.train("face", workspace=own, from_run=parent, age_loss="l1")


def test_a_run_is_not_replaced_by_its_own_fine_tuning(own, parent):
    with pytest.raises(UsageError, match="is the run to start from"):
        workflow.train(
            own / "shards/face",
            workspace=parent.parents[1],
            from_run="parent",
            name="parent",
            restart=True,
        )
    assert Run.open(parent).is_finished


def test_bodies_cannot_fine_tune_a_face_model(parent, shards, here):
    with pytest.raises(UsageError, match="trained on face pictures"):
        workflow.train(shards / "body", from_run=parent)


def test_val_rows_that_the_parent_saw_choose_no_epoch(parent, shards, here):
    shutil.copytree(shards.parent / "data/utkface", here / "data/utkface")
    workflow.ingest("utkface")
    workflow.split(ratios="50/50/0", seed=5)
    workflow.shard("face", size="48x48")
    done = workflow.train("face", from_run=parent, steps=1)
    [epoch] = json.loads((done.run / "history.json").read_text())["epochs"]
    assert done.validation["left_out_as_trained_on"] > 100
    assert epoch["scored"]["age_mae"] == done.validation["samples"]


def test_look_alikes_of_its_own_train_rows_are_scored_as_for_any_run(tuned, own, monkeypatch):
    """`dedupe` has compared those pictures themselves, which says more than a descriptor."""
    monkeypatch.setattr(identity, "_DOUBTFUL", 0)
    scores = evaluate(Run.open(tuned.run), Shards.open(own / "shards/face"))
    assert scores["left_out_as_trained_on"] == 0


def test_a_few_more_rows_of_a_source_do_not_replace_the_parents_count(parent, shards, utkface):
    workflow.shard("face", size="48x48")
    done = workflow.train("face", from_run=parent, steps=1)
    [source] = Run.open(done.run).sources
    assert source["rows"] == Shards.open(shards / "face").rows("train")


def test_a_gender_model_is_tuned_with_another_dropout_size_and_five_crops(own, shards, here):
    options = {"model": "compact", "head": "8,8", "task": "gender", "crops": "five"}
    first = workflow.train(shards / "face", steps=2, **options)
    done = workflow.train(
        own / "shards/face", from_run=first.run, steps=1, dropout=0, learning_rate=1e-9
    )
    models = [Run.open(each.run).trained_model() for each in (first, done)]
    assert models[1].outputs == ["female"]
    torch.testing.assert_close(*(list(model.parameters()) for model in models))


def test_a_detector_starts_from_its_parents_weights(shards, here):
    options = {"steps": 1, "batch_size": 2, "input_size": "64x64"}
    first = workflow.train(shards / "scene", pretrained=False, **options)
    done = workflow.train(shards / "scene", from_run=first.run, steps=1, learning_rate=1e-9, seed=1)
    models = [Run.open(each.run).trained_model() for each in (first, done)]
    torch.testing.assert_close(*(list(model.parameters()) for model in models))
    assert done.validation["samples"] == first.validation["samples"]
