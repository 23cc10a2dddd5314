"""Scoring a model while it is trained, to choose its best epoch."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from curation.core.ages import AgeRanges
from curation.core.errors import DataError
from curation.core.formats.shards import Shards
from curation.core.schema import Split
from curation.scoring import metrics
from curation.scoring.estimates import Estimates, Metrics
from curation.scoring.models import as_estimates
from curation.training.network import AgeGenderNetwork
from curation.training.reader import ShardDataset
from curation.training.run import Run

_BATCH_SIZE = 128
_YEARS_FOR_ALL_GENDERS_WRONG = 25  # so a point of accuracy weighs a quarter of a year


def held_out(run: Run, shards: Shards, split: Split) -> ShardDataset:
    """The whole split, in order, on this process alone."""
    shards.require_rows(split)
    if run.kind == "scene":
        from curation.training.detection.scenes import SceneDataset

        return SceneDataset(shards, split, run.settings, training=False, rank=0, world_size=1)
    return ShardDataset(shards, split, _BATCH_SIZE, training=False, rank=0, world_size=1)


@torch.no_grad()
def estimate(model: AgeGenderNetwork, data: ShardDataset) -> Estimates:
    """The labels of the rows that the data serves, with what the model makes of them."""
    outputs = []
    for batch in data:
        outputs.append([each.cpu() for each in model(batch["image"].to(model.mean.device))])
    joined = [torch.cat(batches).numpy() for batches in zip(*outputs, strict=True)]
    if not all(np.isfinite(values).all() for values in joined):
        raise DataError(
            "The model's estimates are not numbers: it has diverged. "
            "Train with a lower --learning-rate."
        )
    groups = data.rows.labels["group_id"].take(data.kept).to_numpy()
    return Estimates(
        age_min=data.rows.years("age_min")[data.kept],
        age_max=data.rows.years("age_max")[data.kept],
        female=data.rows.female[data.kept],
        person=np.unique(groups, return_inverse=True)[1],
        **as_estimates(dict(zip(model.outputs, joined, strict=True))),
    )


def validation_scores(run: Run, model: nn.Module, data: ShardDataset) -> Metrics:
    """The epoch's figures, with the `score` by which the best epoch is chosen; lower is better."""
    if not isinstance(model, AgeGenderNetwork):
        found = _detector_scores(run, model, data)
        scored = {"ap50": len(data.kept)}
        return {"score": -(found["ap"] or 0), "ap50": found["ap50"] or 0, "scored": scored}
    scores = metrics.headline(estimate(model, data), AgeRanges.parse(run.ranges))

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


@torch.no_grad()
def _detector_scores(run: Run, model: nn.Module, data: ShardDataset) -> Metrics:
    from curation.scoring.detection import average_precision

    device = next(model.parameters()).device

    def outputs(images: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(model(torch.from_numpy(images).to(device))[0].cpu())

    labels = data.rows.labels.take(data.kept)
    pictures = map(data.rows.picture, data.kept.tolist())
    return average_precision(outputs, labels, pictures, run.scene_size, data.batch_size)
