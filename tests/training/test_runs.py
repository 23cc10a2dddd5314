import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
import torch

from curation import workflow
from curation.core.errors import DamagedError, DataError, UsageError
from curation.core.images import decode
from curation.core.networks import Estimator
from curation.demo.writing import save, write
from curation.steps.pictures import source_files
from curation.training import finish, fit, train
from curation.training.checkpoints import load_tensors
from curation.training.history import Validation
from tests.helpers import face
from tests.training.exports import quick_export

OPTIONS = {"model": "compact", "epochs": 3, "batch_size": 32, "augment": "mild"}


@pytest.fixture(scope="module")
def run(shards, tmp_path_factory):
    return workflow.train(
        shards / "face", workspace=tmp_path_factory.mktemp("trained"), name="first", **OPTIONS
    ).run


@pytest.fixture
def quickly(shards, here, monkeypatch):
    """Train without the export, which takes longer than the training."""
    monkeypatch.setattr(finish, "export", quick_export)
    return lambda **options: workflow.train(
        shards / "face", **{"name": "run", **OPTIONS, **options}
    )


def weights_of(run):
    return (run / "model.safetensors").read_bytes()


def test_a_run_holds_what_it_should_and_evaluate_scores_test(run, curate):
    assert json.loads((run / "run.json").read_text())["settings"]["epochs"] == 3
    printed = json.loads(curate("evaluate", run, "--json").stdout)
    assert printed["age_mae"] < printed["constant_guess"]["age_mae"]
    assert printed["gender_accuracy"] > 0.9
    assert json.loads((run / "metrics.json").read_text())["split"] == "test"
    wanted = {"model.onnx", "model.safetensors", "history.json", "curves.png", "evaluation.png"}
    assert wanted <= {path.name for path in run.iterdir()}


def test_the_onnx_file_alone_gives_the_evaluated_score(run, shards, tmp_path):
    model = Estimator(shutil.copy(run / "model.onnx", tmp_path), "face")
    rows = pl.read_parquet(shards / "face/test-*.parquet")
    ages = [
        estimate["age"] for estimate in model([decode(image["bytes"]) for image in rows["image"]])
    ]
    assert (pl.Series(ages) - rows["age"]).abs().mean() == pytest.approx(
        workflow.evaluate(run)["age_mae"], abs=0.01
    )
    content = model.path.read_bytes()
    assert str(Path(torch.__file__).parent).encode() not in content
    middle = len(content) // 2
    model.path.write_bytes(content[:middle] + bytes(100) + content[middle + 100 :])
    with pytest.raises(DamagedError, match="checksum fails"):
        Estimator(model.path, "face")


def test_the_onnx_file_gives_an_interval_and_a_distribution_after_age_and_gender(run, shards):
    session = onnxruntime.InferenceSession(run / "model.onnx")
    names = [output.name for output in session.get_outputs()]
    assert names == ["age", "female", "age_interval", "age_distribution"]
    rows = pl.read_parquet(shards / "face/val-*.parquet")
    images = np.stack([decode(image["bytes"]) for image in rows["image"]])
    age, _, interval, chances = session.run(None, {"image": images})
    low, high = interval.T
    assert ((low <= age) & (age <= high)).all()
    truth = rows["age"].to_numpy()
    assert 0.9 <= ((low <= truth) & (truth <= high)).mean() <= 0.94
    assert np.allclose(chances.sum(axis=1), 1, atol=1e-4)
    of_one = session.run(None, {"image": images[:1]})
    assert [output.shape for output in of_one] == [(1,), (1,), (1, 2), (1, 101)]


def test_the_onnx_file_carries_its_terms_its_scores_and_the_face_template(run, shards):
    about = Estimator(run, "face").card.about
    [source] = about["sources"]
    assert (source["title"], source["terms"]) == ("UTKFace", "non-commercial research")
    assert source["rows"] == len(pl.read_parquet(shards / "face/train-*.parquet"))
    assert about["face_template"]["left eye"] == pytest.approx([0.305, 0.287])
    on_card = {group["group"]: group["age_mae"]["value"] for group in about["val_scores"]}
    scores = workflow.evaluate(run, split="val", images=False)
    assert on_card["all"] == pytest.approx(scores["age_mae"], abs=1e-3)
    women = scores["by_gender"]["female"]
    assert on_card["gender: female"] == pytest.approx(women["age_mae"], abs=1e-3)
    assert "JPEGs of quality 95" in (run / "model-card.md").read_text(encoding="utf-8")


def test_the_model_card_makes_the_very_pictures_that_the_shards_hold(run, shards):
    card, space = Estimator(run, "face").card, workflow.open_workspace(shards.parent)
    stored = dict(
        pl.read_parquet(shards / "face/test-*.parquet").select("sample_id", "image").iter_rows()
    )
    rows = space.manifest("face").read().filter(pl.col("sample_id").is_in(list(stored))).head(10)
    assert (card.jpeg_quality, len(rows)) == (95, 10)
    for file in source_files(rows, space.roots("face")):
        assert np.array_equal(
            card.picture(decode(file.read()), file.crop), decode(stored[file.sample_id]["bytes"])
        )


def test_other_ranges_and_a_worse_camera_are_scored_beside_the_plain_result(run):
    plain = workflow.evaluate(run)
    coarse, far = workflow.evaluate(run, ranges="0-49,50+"), workflow.evaluate(run, downscale=3)
    assert (coarse["age_mae"], len(coarse["confusion"])) == (plain["age_mae"], 2)
    assert far["age_mae"] > plain["age_mae"]
    assert json.loads((run / "metrics.json").read_text())["age_mae"] == plain["age_mae"]
    assert len({plain["folder"], coarse["folder"], far["folder"]}) == 3


def test_what_the_run_trained_on_is_left_out_of_other_shards(run, shards, here):
    trained = pl.read_parquet(shards / "face/train-*.parquet").head(3)
    photos = [
        decode(next(shards.parent.rglob(f"{name.partition('/')[2]}.*")).read_bytes())
        for name in trained["sample_id"]
    ]
    for number, pixels in enumerate(
        [photos[0], photos[1][:, ::-1], photos[2] // 2, *(face(seed) for seed in range(9))]
    ):
        save(Path(f"own/{number}.jpg"), pixels, 70)
    write(Path("own/labels.csv"), "path,age", *(f"{number}.jpg,30" for number in range(12)))
    workflow.ingest("csv", "own/labels.csv", name="footage", framing="none")
    workflow.split(ratios="0/0/100")
    scores = workflow.evaluate(run, workflow.shard().folder)
    assert (scores["left_out_as_trained_on"], scores["samples"]) == (3, 9)
    with pytest.raises(UsageError, match="--size 48x48 --fit pad"):
        workflow.evaluate(run, workflow.shard(size="80x50").folder)


@pytest.mark.parametrize("steps", [5, 11, 17])
def test_an_interrupted_run_ends_with_the_same_weights(run, quickly, monkeypatch, steps):
    step, taken = fit.Trainer._step, []

    def interrupted(*arguments):
        taken.append(None)
        if len(taken) == steps + 1:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(fit, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fit.Trainer, "_step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        quickly()
    with pytest.raises(UsageError, match="has not finished"):
        workflow.evaluate("run")
    assert (quickly().run / "model.safetensors").read_bytes() == (
        run / "model.safetensors"
    ).read_bytes()
    assert len(taken) == 3 * 11 + 1, "no step was taken twice"


def test_steps_end_inside_an_epoch_also_with_workers_and_a_pause(quickly, monkeypatch):
    options = {"epochs": None, "steps": 15}
    unbroken = quickly(name="unbroken", **options)
    step = fit.Trainer._step
    taken = []

    def interrupted(*arguments):
        taken.append(None)
        if len(taken) in (4, 15):
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(fit, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fit.Trainer, "_step", interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            quickly(workers=2, **options)
    resumed = quickly(workers=2, **options)
    assert (len(taken), resumed.epochs) == (15 + 2, 2)
    assert weights_of(resumed.run) == weights_of(unbroken.run)
    with pytest.raises(UsageError, match="--steps or --epochs, not both"):
        quickly(steps=15)


def test_a_run_that_was_cut_off_after_its_last_step_is_calibrated_alike(quickly, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    unbroken = quickly(name="unbroken", epochs=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(finish, "export", interrupted)
        quickly(epochs=1)
    resumed = quickly(epochs=1)
    assert weights_of(resumed.run) == weights_of(unbroken.run)
    assert resumed.validation == unbroken.validation


def test_a_run_is_never_replaced_unasked(quickly):
    weights = (quickly(epochs=1).run / "model.safetensors").read_bytes()
    with pytest.raises(UsageError, match=r"another epochs.*--restart"):
        quickly(epochs=2)
    assert Path("runs/run/model.safetensors").read_bytes() == weights
    assert quickly(epochs=2, restart=True).epochs == 2


def test_it_stops_early_and_keeps_the_best_epoch(quickly, monkeypatch):
    scores, weights = iter([3, 1, 2, 2]), []

    def scripted(_, model, __):
        weights.append(model.output.bias.detach().clone())
        return Validation(next(scores), {})

    monkeypatch.setattr(train, "validation_scores", scripted)
    done = quickly(epochs=9, patience=2, limit=64)
    assert (done.epochs, done.best_epoch) == (4, 2)
    assert torch.equal(load_tensors(done.run / "model.safetensors")[0]["output.bias"], weights[1])


def test_a_diverged_loss_stops_with_an_error(quickly):
    with pytest.raises(DataError, match="diverged"):
        quickly(optimizer="sgd", learning_rate=1e12)
    assert not Path("runs/run/model.safetensors").exists()


def test_two_ranks_train_one_model(shards, here):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = "torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1"
    torchrun += f" --master-port {port}"
    options = "--model compact --epochs 4 --batch-size 16 --device cpu --json"
    command = [sys.executable, "-m", *torchrun.split(), "-m", "curation", "train", shards / "face"]
    result = subprocess.run(
        [*command, *options.split()], capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr[-3000:]
    done = json.loads(result.stdout)
    assert done["validation"]["gender_accuracy"] > 0.9
    assert json.loads(Path(done["run"], "run.json").read_text())["world_size"] == 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_mixed_precision_on_a_gpu_learns(quickly):
    assert quickly(device="cuda").validation["gender_accuracy"] > 0.9
