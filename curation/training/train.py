"""From shards to a finished run."""

import logging
import os
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow.compute as pc
import torch

from curation.core.ages import AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.files import json_sha256
from curation.core.formats import runs
from curation.core.formats.modelcard import ModelCard
from curation.core.formats.shards import Shards
from curation.core.formats.trained_samples import TrainedSamples
from curation.core.seeds import draws
from curation.training.checkpoints import Progress, save_tensors
from curation.training.evaluate import held_out, validation_scores
from curation.training.export import export
from curation.training.fit import Trainer
from curation.training.machine import Machine, from_first_rank
from curation.training.reader import ShardDataset
from curation.training.run import Run
from curation.training.settings import TrainSettings, resolve

log = logging.getLogger(__name__)

_MAX_WORKERS = 8


def plan(
    shards: Shards, parent: Path, name: str | None, world_size: int, options: dict[str, Any]
) -> Run:
    """The run in `parent` that these options ask for. By default it is named after them."""
    for split in ("train", "val"):
        if not shards.rows(split):
            raise DataError(
                f"{shards.location} has no {split} rows. Split with --ratios that give it some."
            )
    guess = _constant_guess(shards)
    labelled = {label for label, value in guess.items() if value is not None}
    suited = {}
    if shards.kind == "scene":
        from curation.training.detection.recipe import recipe

        suited = recipe(shards, options)
    settings = resolve(shards.kind, shards.preprocessing, labelled, suited | options)
    folder = parent / (name or _default_name(shards, options))
    relative = Path(os.path.relpath(shards.folder.resolve(), folder.resolve()))
    return Run(
        folder=folder,
        settings=settings,
        kind=shards.kind,
        preprocessing=shards.preprocessing,
        ranges=str(AgeRanges.parse(settings.ranges or shards.ranges)),
        shards=shards.url or relative.as_posix(),
        shards_digest=shards.digest,
        world_size=world_size,
        constant_guess=guess,
        framed=shards.framed,
    )


def train(
    run: Run, shards: Shards, machine: Machine, restart: bool = False, workers: int | None = None
) -> None:
    """Train the run, or go on where it was cut off. One that has finished is left as it is."""
    state = from_first_rank(lambda: _state(run, restart))
    if state == "finished":
        log.info("%s has finished already; --restart trains it anew", run.folder)
        return
    torch.manual_seed(run.settings.seed)
    model = run.new_model(load=state == "new")
    data = _train_data(shards, run.settings)
    if state == "new":
        _take_statistics(model, data)
        from_first_rank(lambda: _begin(run, shards))
    validation = cache(lambda: _validation_data(run, shards, data))  # only rank 0 needs it
    trainer = Trainer(
        model=model,
        data=data,
        validate=lambda: validation_scores(run, model, validation()),
        settings=run.settings,
        checkpoint=run.folder / runs.CHECKPOINT,
        machine=machine,
        workers=_default_workers(machine) if workers is None else workers,
    )
    progress = trainer.fit()
    if machine.rank == 0:
        _finish(run, shards, model, validation(), progress)


def _constant_guess(shards: Shards) -> dict[str, Any]:
    """Train's median age and commoner gender; None for a label that no row has."""
    labels = shards.labels("train", ["age_min", "age_max", "gender"])
    lowest = labels["age_min"].drop_null().to_numpy()
    highest = labels["age_max"].drop_null().to_numpy()
    genders, tallies = np.unique(labels["gender"].drop_null().to_numpy(), return_counts=True)
    return {
        "age": float(np.median((lowest + highest) / 2)) if len(lowest) else None,
        "gender": genders[tallies.argmax()] if len(genders) else None,
    }


def _default_name(shards: Shards, options: dict[str, Any]) -> str:
    spelt_out = ("model", "task")
    parts = [shards.name, *(str(options[key]) for key in spelt_out if key in options)]
    rest = {key: str(value) for key, value in options.items() if key not in spelt_out}
    if rest:
        parts.append(json_sha256(rest)[:6])
    return "-".join(parts)


def _default_workers(machine: Machine) -> int:
    """On a CPU, reading takes a few percent of a step, and workers would take the model's cores."""
    if machine.device.type == "cpu":
        return 0
    return min((os.cpu_count() or 1) // 2, _MAX_WORKERS)


def _state(run: Run, restart: bool) -> Literal["new", "resumed", "finished"]:
    """What there is of the run. This refuses, before any work, to replace what it should not."""
    present = set(runs.run_files(run.folder))
    has_results = bool(present - {runs.SETTINGS, runs.SAMPLES})
    if restart or not has_results:
        runs.run_outputs(run.folder).claim(runs.RUN_FILES)
        return "new"
    if runs.SETTINGS not in present or not present & {runs.HISTORY, runs.CHECKPOINT}:
        lacking = runs.HISTORY if runs.SETTINGS in present else runs.SETTINGS
        raise UsageError(
            f"{run.folder} holds part of a run: it has no {lacking}. Copy the rest of it, choose "
            "another --name, or add --restart to replace it."
        )
    changed = Run.open(run.folder).differences(run)
    if changed:
        raise UsageError(
            f"{run.folder} was trained with another {', '.join(changed)}. "
            "Choose another --name, or add --restart."
        )
    if runs.HISTORY in present:
        for name in (runs.WEIGHTS, runs.MODEL, runs.SAMPLES):
            runs.verify(run.folder / name)
        return "finished"
    runs.run_outputs(run.folder).claim(runs.RUN_FILES)
    return "resumed"


def _train_data(shards: Shards, settings: TrainSettings) -> ShardDataset:
    """The rows that have a label for the task, up to the limit."""
    data: ShardDataset
    if shards.kind == "scene":
        from curation.training.detection.scenes import SceneDataset

        data = SceneDataset(shards, "train", settings)
    else:
        data = ShardDataset(
            shards, "train", settings.batch_size, augment=settings.augment, seed=settings.seed
        )
    useful = np.ones(len(data.rows), bool)
    if settings.task == "age":
        useful = ~np.isnan(data.rows.years("age_min"))
    elif settings.task == "gender":
        useful = ~np.isnan(data.rows.female)
    hashes = draws(settings.seed, "limit", data.rows.labels["sample_id"].to_pylist())
    highest_kept = np.sort(hashes[useful])[: settings.limit][-1]
    data.keep(useful & (hashes <= highest_kept))
    return data


def _validation_data(run: Run, shards: Shards, train: ShardDataset) -> ShardDataset:
    """Val, of the sources in train. Any other is a cross-dataset test, and chooses no epoch."""
    data = held_out(run, shards, "val")
    familiar = pc.is_in(data.rows.labels["source"], train.rows.labels["source"].unique()).to_numpy()
    if familiar.any():
        data.keep(familiar)
    return data


def _take_statistics(model: Any, data: ShardDataset) -> None:
    """Show a new model pictures from all over train, with no augmentation."""
    rows = np.unique(np.linspace(0, len(data.rows) - 1, model.statistics_rows).astype(np.intp))
    model.take_statistics(data.plain(rows))


def _begin(run: Run, shards: Shards) -> None:
    runs.run_outputs(run.folder).remove(runs.run_files(run.folder))
    run.save()
    TrainedSamples.write(shards, run.folder)


def _finish(
    run: Run, shards: Shards, model: Any, validation: ShardDataset, progress: Progress
) -> None:
    save_tensors(run.folder / runs.WEIGHTS, model.state_dict())
    example = validation.plain(np.arange(5) % len(validation.rows))
    card = ModelCard(run.kind, run.preprocessing, run.ranges, run.framed, shards.jpeg_quality)
    export(model, example, model.outputs, card, run.folder / runs.MODEL)
    history = {
        "best_epoch": progress.best_epoch,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "training_seconds": round(progress.seconds),
        "epochs": progress.history,
    }
    runs.write_record(run.folder, runs.HISTORY, history)
    runs.run_outputs(run.folder).remove([runs.CHECKPOINT])
