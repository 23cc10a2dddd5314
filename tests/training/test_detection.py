import subprocess
import sys

import numpy as np
import pytest
import torch

from curation import workflow
from curation.core.formats.shards import Shards
from curation.demo.drawing import street
from curation.pipeline import Pipeline
from curation.pipeline.detection.yolox import PADDING, Yolox
from curation.training import evaluate
from curation.training.batchnorm import calibrate
from curation.training.detection import scenes
from curation.training.detection.yolox import Detector
from curation.training.rows import SplitRows
from tests.training.scenes import scene_settings

SETTINGS = scene_settings()


@pytest.fixture
def data(shards):
    return scenes.SceneDataset(Shards.open(shards / "scene"), "train", SETTINGS)


def test_augmented_boxes_stay_on_what_they_mark(data, monkeypatch):
    pixels = np.zeros((120, 160, 3), np.uint8)
    pixels[20:80, 30:60] = 255
    box = np.array([[30, 20, 60, 80]], np.float32)
    scene = scenes.Scene(pixels, box, classes=np.array([0]), ignored=np.array([False]))
    monkeypatch.setattr(data, "_scene", lambda _: scene)
    counts = set()
    for seed in range(60):
        canvas, xyxy, *_ = data._augmented(scene, 0, np.random.default_rng(seed))
        marked = np.zeros(canvas.shape[:2], bool)
        for left, top, right, bottom in xyxy.round().astype(int):
            marked[top:bottom, left:right] = True
        assert (marked != (canvas[..., 1] > PADDING)).sum() <= 150 * len(
            xyxy
        )  # a line along each edge
        counts.add(len(xyxy))
    assert {1, 3} <= counts


def test_no_box_of_a_crowd_is_dropped(data, monkeypatch):
    crowd = [
        {
            "label": "head",
            "xyxy": [x % 25 * 6, x // 25 * 6, x % 25 * 6 + 5, x // 25 * 6 + 5],
            "ignore": False,
        }
        for x in range(468)
    ]
    monkeypatch.setattr(data, "boxes", lambda _: crowd)
    data.augment = "none"
    assert (next(iter(data))["head_xyxy"][0, :, 3] > 0).sum() == 468


def test_an_ignored_region_is_never_taught_as_background(data, monkeypatch):
    boxes = [
        {"label": "ignore", "xyxy": [0, 0, 64, 64], "ignore": True},
        {"label": "person", "xyxy": [100, 20, 130, 100], "ignore": False},
    ]
    monkeypatch.setattr(data, "boxes", lambda _: boxes)
    data.augment, model, gradients = "none", Detector(SETTINGS, load=False).train(), []
    model.branches["person"].head.obj_preds[0].register_full_backward_hook(
        lambda _, __, output: gradients.append(output[0])
    )
    model(next(iter(data))).backward()
    assert not gradients[0][:, 0, :8, :8].any()
    assert gradients[0][:, 0, 8:, :8].all()


def test_calibration_keeps_the_function_and_makes_training_mode_agree(data):
    network, images = (
        Detector(SETTINGS, load=False).backbone.stem.eval(),
        data.plain(np.arange(8)),
    )
    with torch.no_grad():
        before = network(images)
        calibrate(network, images)
        assert torch.allclose(network(images), before, atol=1e-2)
        assert torch.allclose(network.train()(images), before, atol=5e-2)


def test_the_detector_learns_exports_and_runs_in_the_pipeline(data, shards, here, monkeypatch):
    """Every row is made the same scene, which the detector learns by heart in a few steps."""
    pixels, truth = street(np.random.default_rng(99), 2, height=96, width=128)
    boxes = [
        {"label": label, "xyxy": [left, top, left + width, top + height], "ignore": False}
        for person in truth
        for label, (left, top, width, height) in zip(("person", "head"), person, strict=True)
    ]
    monkeypatch.setattr(SplitRows, "picture", lambda *_: pixels)
    monkeypatch.setattr(evaluate, "decode", lambda _: pixels)
    stored_labels = Shards.labels

    def labels(*arguments):
        table = stored_labels(*arguments)
        if "boxes" not in table.column_names:
            return table
        return table.drop_columns("boxes").append_column("boxes", [[boxes] * len(table)])

    monkeypatch.setattr(Shards, "labels", labels)
    options = {
        "input_size": "96x128",
        "steps": 68,
        "batch_size": 2,
        "learning_rate": 5e-3,
        "augment": "none",
        "precision": "float32",
    }
    done = workflow.train(shards / "scene", pretrained=False, **options)
    assert all(scores["ap50"] > 0.5 for scores in done.validation["classes"].values())

    code = "import sys; sys.modules['torch'] = None; from curation import workflow; "
    code += f"print(workflow.evaluate({str(done.run)!r}, split='val')['samples'])"
    without_torch = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert without_torch.stdout.split() == [str(done.validation["samples"])], without_torch.stderr

    exported = Yolox(done.run)
    assert exported.takes_any_size
    images = data.plain(np.arange(1))
    from_file = scene_settings(pretrained=True, weights=str(done.run / "model.onnx"))
    with torch.no_grad():
        (started,) = Detector(from_file, load=True).eval()(images)
    assert np.allclose(started, exported.run(images.numpy())[0], atol=0.01)

    people = Pipeline(done.run, min_score=0.2, detector_size=128)(pixels)
    heads = [person.head_xyxy for person in people if person.head_xyxy and person.body_xyxy]
    assert any(
        np.abs(np.subtract(found[:2], head[:2])).max() < 5 for found in heads for _, head in truth
    )
