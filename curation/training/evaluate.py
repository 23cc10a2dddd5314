"""Scoring a model on a split."""

import logging
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from curation.core.ages import AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.formats.predictions import Predictions, prediction_rows, shareable_labels
from curation.core.formats.schema import Split
from curation.core.formats.shards import Shards
from curation.core.formats.trained_samples import TrainedSamples
from curation.core.images import Pixels
from curation.core.vision.framing import Preprocessing, resize
from curation.scoring import metrics
from curation.scoring.estimates import Estimates, Metrics
from curation.training import seen
from curation.training.machine import choose_device
from curation.training.network import AgeGenderNetwork
from curation.training.reader import ShardDataset
from curation.training.run import Run

log = logging.getLogger(__name__)

VERSION = 1  # raise it when the same run and shards would give other predictions

_BATCH_SIZE = 128
_YEARS_FOR_ALL_GENDERS_WRONG = 25  # so a point of accuracy weighs a quarter of a year


def evaluate(run: Run, shards: Shards, split: Split = "test", device: str | None = None) -> Metrics:
    """The scores of any run, a detector too, with no file written."""
    check_fit(run, shards)
    return scores_of_model(run.trained_model().to(choose_device(device)), run, shards, split)


def scores_of_model(model: nn.Module, run: Run, shards: Shards, split: Split) -> Metrics:
    """What `evaluate` gives, for a run whose model is at hand. It need not have finished."""
    if isinstance(model, AgeGenderNetwork):
        found = _predictions(model, run, shards, split)
        scores = metrics.report(found.rows, AgeRanges.parse(run.ranges), run.constant_guess)
        return {**found.about, **scores}
    data, rows, about = _rows_to_score(run, shards, split)
    return {**about, "samples": len(rows), **_detector_scores(model, data)}


def predict(
    run: Run,
    shards: Shards,
    split: Split,
    downscale: int | None = None,
    device: str | None = None,
) -> Predictions:
    """An age or gender model's estimates for the rows of a split that are scored."""
    check_fit(run, shards)
    model = run.trained_model().to(choose_device(device))
    assert isinstance(model, AgeGenderNetwork)
    return _predictions(model, run, shards, split, downscale)


def _predictions(
    model: AgeGenderNetwork, run: Run, shards: Shards, split: Split, downscale: int | None = None
) -> Predictions:
    data, rows, about = _rows_to_score(run, shards, split)
    estimates = estimate(model, data, run.preprocessing, downscale)
    table = prediction_rows(shareable_labels(shards, split), rows, vars(estimates))
    return Predictions(table, {**about, "downscale": downscale})


def _rows_to_score(
    run: Run, shards: Shards, split: Split
) -> tuple[ShardDataset, NDArray[np.intp], Metrics]:
    """The data, which of its rows it serves, and the counts of the others.

    What the run was trained on is left out, except from train, which is scored to see the fit.
    """
    data = held_out(run, shards, split)
    is_child = data.rows.labels["parent_id"].is_valid().to_numpy()
    trained_on = seen.trained_on(TrainedSamples.read(run.folder), data.rows.labels, shards)
    trained_on &= ~is_child
    left_out = trained_on & (split != "train")
    scored = ~is_child & ~left_out
    if not scored.any():
        raise DataError(
            f"The run was trained on all {len(scored):,} {split} rows of {shards.location}, "
            "or on their people or copies."
        )
    data.keep(scored)
    about = {
        "split": split,
        "shards_digest": shards.digest,
        "left_out_as_trained_on": int(left_out.sum()),
        "left_out_as_children": int(is_child.sum()),
        "scored_although_trained_on": int((scored & trained_on).sum()),
    }
    return data, np.flatnonzero(scored), about


def held_out(run: Run, shards: Shards, split: Split) -> ShardDataset:
    """The whole split, in order, on this process alone."""
    shards.require_rows(split)
    if run.kind == "scene":
        from curation.training.detection.scenes import SceneDataset

        return SceneDataset(shards, split, run.settings, training=False, rank=0, world_size=1)
    return ShardDataset(shards, split, _BATCH_SIZE, training=False, rank=0, world_size=1)


def estimate(
    model: AgeGenderNetwork, data: ShardDataset, size: Preprocessing, downscale: int | None = None
) -> Estimates:
    """Run the model over the data. `downscale` first shrinks each picture to that height."""
    outputs = []
    rows = []
    with torch.no_grad():
        for batch in data:
            images = np.stack([size(coarse(image, downscale)) for image in batch["image"].numpy()])
            on_device = torch.from_numpy(images).to(model.mean.device)
            outputs.append([output.cpu() for output in model(on_device)])
            rows.append(batch["row"])
    chosen = torch.cat(rows).numpy()
    joined = [torch.cat(batches).numpy() for batches in zip(*outputs, strict=True)]
    estimated = dict(zip(model.outputs, joined, strict=True))
    if not all(np.isfinite(values).all() for values in estimated.values()):
        raise DataError(
            "The model's estimates are not numbers: it has diverged. "
            "Train with a lower --learning-rate."
        )
    nothing = np.full(len(chosen), np.nan, np.float32)
    interval = estimated.get("age_interval", np.column_stack([nothing, nothing]))
    _, people = np.unique(data.rows.labels["group_id"].take(chosen).to_numpy(), return_inverse=True)
    return Estimates(
        age_min=data.rows.years("age_min")[chosen],
        age_max=data.rows.years("age_max")[chosen],
        female=data.rows.female[chosen],
        person=people,
        estimated_age=estimated.get("age", nothing),
        estimated_female=estimated.get("female", nothing),
        age_low=interval[:, 0],
        age_high=interval[:, 1],
    )


def validation_scores(run: Run, model: nn.Module, data: ShardDataset) -> Metrics:
    """The epoch's figures, with the `score` by which the best epoch is chosen; lower is better."""
    if not isinstance(model, AgeGenderNetwork):
        found = _detector_scores(model, data)
        scored = {"ap50": len(data.kept)}
        return {"score": -(found["ap"] or 0), "ap50": found["ap50"] or 0, "scored": scored}
    scores = metrics.headline(estimate(model, data, run.preprocessing), AgeRanges.parse(run.ranges))

    def first_known(*names: str) -> float | None:
        return next((scores[name] for name in names if scores[name] is not None), None)

    # Val is not balanced, so each range and each gender counts alike.
    years = first_known("age_mae_mean_over_ranges", "age_mae", "age_years_outside_band")
    accuracy = first_known("gender_balanced_accuracy", "gender_accuracy")
    if years is None and accuracy is None:
        raise DataError(
            f"No val row has a label for {run.settings.task}, so no best epoch can be chosen."
        )
    score = years or 0
    if accuracy is not None:
        score += _YEARS_FOR_ALL_GENDERS_WRONG * (1 - accuracy)
    shown = [name for name in ("age_mae", "gender_accuracy") if scores[name] is not None]
    scored = {name: scores["scored"][name] for name in shown}
    return {"score": score, **{name: scores[name] for name in shown}, "scored": scored}


def coarse(image: Pixels, coarse_height: int | None) -> Pixels:
    """The picture at its own size, with the detail that a far camera would see."""
    height, width = image.shape[:2]
    if not coarse_height or coarse_height >= height:
        return image
    coarse_width = max(round(width * coarse_height / height), 1)
    return resize(resize(image, coarse_height, coarse_width), height, width)


def _detector_scores(model: nn.Module, data: Any) -> Metrics:
    from curation.training.detection.precision import average_precision

    return average_precision(model, data)


def check_fit(run: Run, shards: Shards) -> None:
    """Shards of another size will do where scaling them gives the model's own preprocessing."""
    if shards.kind != run.kind:
        raise UsageError(
            f"{run.folder} was trained on {run.kind} pictures, "
            f"and {shards.location} holds {shards.kind}."
        )
    if run.framed != shards.framed:
        log.warning(
            'Only one of the run and the shards had "--framing none". '
            "The score holds if that one was tight."
        )
    ours = run.preprocessing
    theirs = shards.preprocessing
    same_shape = ours.height * theirs.width == ours.width * theirs.height
    scales_alike = same_shape and ours.fit == theirs.fit and ours.fit != "thesis"
    if run.kind != "scene" and ours != theirs and not scales_alike:
        raise UsageError(
            f"{shards.location} is framed otherwise than the run's pictures were. "
            f'Write it with "curate shard --size {ours.height}x{ours.width} --fit {ours.fit}".'
        )
