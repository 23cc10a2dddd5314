"""What a run gets once its model has learnt: a calibrated interval, a card, and its files."""

import logging
from dataclasses import asdict, replace
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from curation.core.files import file_sha256
from curation.core.formats import runs
from curation.core.formats.modelcard import FACE_TEMPLATE, ModelCard
from curation.core.formats.shards import Shards
from curation.scoring.estimates import Metrics
from curation.scoring.models import coarse
from curation.training import interval
from curation.training.ages import OLDEST_CLASS
from curation.training.checkpoints import Progress, save_tensors
from curation.training.evaluate import evaluate
from curation.training.export import export, write
from curation.training.models import pretrained_weights
from curation.training.network import AgeGenderNetwork
from curation.training.reader import ShardDataset
from curation.training.run import Run

log = logging.getLogger(__name__)

_MOST_ROWS_TO_CALIBRATE_ON = 5000
_FAR = 1 / 3  # of the resolution
_BATCH_SIZE = 128
_SCORES_ON_THE_CARD = (
    "age_mae",
    "age_years_outside_band",
    "age_interval_coverage",
    "gender_accuracy",
)


def finish(
    run: Run,
    shards: Shards,
    model: Any,
    validation: ShardDataset,
    progress: Progress,
    parent: Run | None = None,
    parent_spread: interval.Spread | None = None,
) -> None:
    """Write the run's results. `parent_spread` serves if val is too small to calibrate on."""
    about: dict[str, Any] = {"model": run.settings.model, "sources": list(run.sources)}
    about["pretrained_weights"] = _starting_weights(run, parent)
    if run.kind == "face" and run.framed:
        about["face_template"] = FACE_TEMPLATE
    if isinstance(model, AgeGenderNetwork) and model.age:
        about |= _calibrate(model, validation, parent_spread)
    save_tensors(run.folder / runs.WEIGHTS, model.state_dict())

    example = validation.plain(np.arange(5) % len(validation.rows))
    jpeg_quality = None if run.settings.augment == "camera" else shards.jpeg_quality
    card = ModelCard(run.kind, run.preprocessing, run.ranges, run.framed, jpeg_quality, about)
    graph = export(model, example, model.outputs)
    write(graph, card, run.folder / runs.MODEL)
    scores = evaluate(run, shards, "val")
    if run.kind != "scene":  # the file carries its own scores
        card = replace(card, about={**about, "val_scores": _scores_by_group(scores)})
        write(graph, card, run.folder / runs.MODEL)
    history = {
        "best_epoch": progress.best_epoch,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "training_seconds": round(progress.seconds),
        "epochs": progress.history,
        "outputs": list(model.outputs),
        "card": asdict(card),
        "validation": scores,
        "sha256": {name: file_sha256(run.folder / name) for name in runs.MODELS},
    }
    runs.write_record(run.folder, runs.HISTORY, history)
    runs.run_outputs(run.folder).remove([runs.CHECKPOINT])


def _starting_weights(run: Run, parent: Run | None) -> str | None:
    """A fine-tuned run has its parent's settings, but the file that they name may have changed."""
    if parent and run.settings.weights:
        about = parent.history().get("card", {}).get("about", {})
        if "pretrained_weights" in about:
            return cast(str | None, about["pretrained_weights"])
    return pretrained_weights(run.settings)


@torch.no_grad()
def _calibrate(
    model: AgeGenderNetwork, data: ShardDataset, fallback: interval.Spread | None
) -> Metrics:
    """Give the model its interval, and say on how many rows and how well that was calibrated.

    Bands serve only where there are too few exact ages. Each then stands for an age drawn from it.
    """
    device = model.mean.device
    low = data.labels["age_min"]
    high = data.labels["age_max"].clip(max=OLDEST_CLASS)
    rows = data.kept[low[data.kept] == high[data.kept]]
    if len(rows) < interval.FEWEST_ROWS:
        rows = data.kept[low[data.kept] <= high[data.kept]]
    if len(rows) < interval.FEWEST_ROWS:
        log.warning(
            "Val has %d rows with an age, and %d are needed to calibrate the age's interval.",
            len(rows),
            interval.FEWEST_ROWS,
        )
        model.spread = (fallback or interval.Spread()).to(device)
        return {"calibrated_on": 0}

    random = np.random.default_rng(0)
    rows = np.sort(random.permutation(rows)[:_MOST_ROWS_TO_CALIBRATE_ON])
    truth = random.integers(low[rows].astype(int), high[rows].astype(int), endpoint=True)
    batches = np.array_split(rows, 1 + len(rows) // _BATCH_SIZE)
    answers = [model.years(_near_and_far(data, batch).to(device)) for batch in batches]
    logits, ages = (torch.cat(parts).cpu() for parts in zip(*answers, strict=True))
    model.spread = interval.calibrated(logits, ages, torch.from_numpy(truth)).to(device)
    return {"calibrated_on": len(rows), "interval_widened_by": model.spread.added_years}


def _near_and_far(data: ShardDataset, rows: NDArray[np.intp]) -> torch.Tensor:
    """The pictures, every other one as a far camera sees it: the interval must hold there too."""
    pictures = data.rows.pictures(rows)
    for picture in pictures[1::2]:
        picture[:] = coarse(picture, round(len(picture) * _FAR))
    return torch.from_numpy(pictures)


def _scores_by_group(report: Metrics) -> list[Metrics]:
    """The main scores: of all rows, and of each source, gender and category."""
    groups = [("all", report)]
    splits = [("source", report["by_source"]), ("gender", report["by_gender"])]
    for title, parts in [*splits, *report["by_attribute"].items()]:
        groups += [(f"{title}: {value}", part) for value, part in parts.items()]
    return [{"group": name, **_main_scores(part)} for name, part in groups]


def _main_scores(scores: Metrics) -> Metrics:
    return {
        name: {
            "value": scores[name],
            "ci95": scores[f"{name}_ci95"],
            "rows": scores["scored"][name],
            "small": name in scores["small"],
        }
        for name in _SCORES_ON_THE_CARD
        if scores[name] is not None
    }
