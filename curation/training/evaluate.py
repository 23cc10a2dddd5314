"""Scoring a model on a split."""

import logging

import numpy as np
import torch
from torch import nn

from curation.core.ages import AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.formats.schema import Split
from curation.core.formats.shards import Shards
from curation.core.images import Pixels
from curation.core.vision.framing import Preprocessing, resize
from curation.training import metrics, seen
from curation.training.estimator import Estimator
from curation.training.fit import choose_device
from curation.training.reader import ShardDataset
from curation.training.run import Run

log = logging.getLogger(__name__)


def held_out(run: Run, shards: Shards, split: Split) -> ShardDataset:
    """The whole split, in order, on this process alone."""
    if not shards.rows(split):
        raise DataError(
            f"{shards.folder} has no {split} rows. Choose another --split, or split with other --ratios."
        )
    if run.kind == "scene":
        from curation.training.detection.scenes import SceneDataset

        return SceneDataset(shards, split, run.settings, training=False, rank=0, world_size=1)
    return ShardDataset(shards, split, 128, training=False, rank=0, world_size=1)


def estimate(
    model: Estimator, data: ShardDataset, size: Preprocessing, downscale: int | None = None
) -> metrics.Estimates:
    """Run the model over the data. `downscale` first shrinks each picture to that height, as a far camera would."""

    def degraded(image: Pixels) -> Pixels:
        height, width = image.shape[:2]
        if downscale and downscale < height:
            image = resize(
                resize(image, downscale, max(round(width * downscale / height), 1)), height, width
            )
        return size(image)

    outputs, rows, device = [], [], model.mean.device
    with torch.no_grad():
        for batch in data:
            images = torch.from_numpy(
                np.stack([degraded(image) for image in batch["image"].numpy()])
            )
            outputs.append(torch.stack(model(images.to(device))).cpu())
            rows.append(batch["row"])
    chosen = torch.cat(rows).numpy()
    estimated = dict(zip(model.outputs, torch.cat(outputs, dim=1).numpy(), strict=True))
    if not all(np.isfinite(values).all() for values in estimated.values()):
        raise DataError(
            "The model's estimates are not numbers: it has diverged. Train with a lower --learning-rate."
        )
    nothing = np.full(len(chosen), np.nan, np.float32)
    return metrics.Estimates(
        data.rows.years("age_min")[chosen],
        data.rows.years("age_max")[chosen],
        data.rows.female[chosen],
        estimated.get("age", nothing),
        estimated.get("female", nothing),
        np.unique(data.rows.labels["group_id"].take(chosen).to_numpy(), return_inverse=True)[1],
    )


def validation_scores(run: Run, model: nn.Module, data: ShardDataset) -> dict[str, float]:
    """The epoch's figures, with the `score` by which the best epoch is chosen; lower is better."""
    if not isinstance(model, Estimator):
        from curation.training.detection.precision import average_precision

        found = average_precision(model, data)
        return {"score": -(found["ap"] or 0), "ap50": found["ap50"] or 0}
    scores = metrics.headline(estimate(model, data, run.preprocessing), AgeRanges.parse(run.ranges))

    def first(*names: str) -> float | None:
        return next((scores[name] for name in names if scores[name] is not None), None)

    # Val is not balanced, so each range and each gender counts alike. A point of accuracy weighs a quarter of a year.
    years = first("age_mae_mean_over_ranges", "age_mae", "age_years_outside_band")
    accuracy = first("gender_balanced_accuracy", "gender_accuracy")
    if years is None and accuracy is None:
        raise DataError(
            f"No val row has a label for {run.settings.task}, so no best epoch can be chosen."
        )
    shown = {
        name: scores[name] for name in ("age_mae", "gender_accuracy") if scores[name] is not None
    }
    return {"score": (years or 0) + (0 if accuracy is None else 25 * (1 - accuracy)), **shown}


def evaluate(
    run: Run,
    shards: Shards,
    split: Split = "test",
    ranges: str | None = None,
    downscale: int | None = None,
    device: str | None = None,
) -> metrics.Metrics:
    """The content of `metrics.json`. Rows that the run was trained on are left out, and counted."""
    if shards.kind != run.kind:
        raise UsageError(
            f"{run.folder} was trained on {run.kind} pictures, and {shards.folder} holds {shards.kind}."
        )
    _check_preprocessing(run, shards)
    age_ranges, model = AgeRanges.parse(ranges or run.ranges), run.trained_model()
    data = held_out(run, shards, split)
    fresh = ~seen.trained_on(run.folder, data.rows.labels)
    if not fresh.any():
        raise DataError(
            f"The run was trained on all {len(fresh):,} {split} rows of {shards.folder}, or their copies."
        )
    data.keep(fresh)
    model.to(choose_device(device))
    about = {
        "split": split,
        "shards_digest": shards.digest,
        "left_out_as_trained_on": int((~fresh).sum()),
    }
    if not isinstance(model, Estimator):
        from curation.training.detection.precision import average_precision

        if ranges or downscale:
            raise UsageError(
                "--ranges and --downscale are for age and gender models, not for a detector."
            )
        return {**about, "samples": int(fresh.sum()), **average_precision(model, data)}
    labels = data.rows.labels.select(["source", "gender", "attributes"]).filter(fresh).to_pydict()
    scores = metrics.report(
        estimate(model, data, run.preprocessing, downscale), age_ranges, run.constant_guess, labels
    )
    return {**about, "downscale": downscale, **scores}


def _check_preprocessing(run: Run, shards: Shards) -> None:
    """Shards of another size will do where scaling them gives what the model's own preprocessing would."""
    if run.framed != shards.framed:
        log.warning(
            'Only one of the run and the shards had "--framing none". The score holds if that one was tight.'
        )
    ours, theirs = run.preprocessing, shards.preprocessing
    alike = (
        ours.fit == theirs.fit != "thesis"
        and ours.height * theirs.width == ours.width * theirs.height
    )
    if run.kind != "scene" and ours != theirs and not alike:
        raise UsageError(
            f"{shards.folder} is framed otherwise than the run's pictures were. "
            f'Write it with "curate shard --size {ours.height}x{ours.width} --fit {ours.fit}".'
        )
