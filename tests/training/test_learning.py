"""Every model and task learns the drawn data well beyond a constant guess."""

import pytest

from curation.core.ages import AgeRanges
from curation.core.formats.shards import Shards
from curation.scoring.metrics import scores_of
from curation.training import train, validation
from curation.training.machine import machine
from curation.training.plan import plan

MODELS = {
    "compact": ("face", {"model": "compact", "epochs": 8}),
    "paper": ("face", {"paper": True, "epochs": 14, "crops": "five"}),
    "timm": (
        "face",
        {"model": "resnet10t", "input_size": "32", "epochs": 5, "learning_rate": 2e-3},
    ),
    "mobilenetv2": (
        "face",
        {"model": "mobilenetv2", "width": 0.25, "epochs": 12, "learning_rate": 5e-3},
    ),
    "body-cnn": (
        "body",
        {"model": "body-cnn", "input_size": "48x24", "epochs": 5, "learning_rate": 1e-3},
    ),
    "yolox-face-gender": ("face", {"model": "yolox-face-gender", "epochs": 4}),
    "yolox-face-age": ("face", {"model": "yolox-face-age", "epochs": 7}),
    "yolox-body-gender": (
        "body",
        {"model": "yolox-body-gender", "input_size": "96x96", "epochs": 7},
    ),
    **{
        loss: (
            "face",
            {
                "model": "compact",
                "kernels": "3,3",
                "input_size": "24",
                "task": "age",
                "age_loss": loss,
                "epochs": 10,
            },
        )
        for loss in ("l1", "mse", "cross-entropy", "index", "range")
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_it_learns(shards, tmp_path, monkeypatch, name):
    learnt = []  # an export takes longer than the training
    monkeypatch.setattr(train, "finish", lambda _run, _shards, model, *_: learnt.append(model))
    kind, options = MODELS[name]
    source = Shards.open(shards / kind)
    options = {"pretrained": False, "batch_size": 16, "augment": "none", **options}
    run = plan(source, tmp_path, name, 1, options, lambda name: {"title": name, "terms": ""})
    with machine("cpu") as here:
        train.train(run, source, here)
    rows = validation.estimate(learnt[0], validation.held_out(run, source, "test"))
    ranges = AgeRanges.parse(run.ranges)
    scores = scores_of(rows, ranges)
    guessed = scores_of(rows.guessing(run.constant_guess), ranges)
    if "age" in run.settings.labels:
        assert scores["age_mae"].mean < 0.65 * guessed["age_mae"].mean
    if "gender" in run.settings.labels:
        assert scores["gender_balanced_accuracy"].mean > 0.85
