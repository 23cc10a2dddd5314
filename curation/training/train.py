"""From shards to a finished run."""

import logging
import os
import shutil
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from curation.core.ages import AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.files import json_sha256, write_json
from curation.core.formats.modelcard import ModelCard
from curation.core.formats.shards import Shards
from curation.core.seeds import draws
from curation.training import seen
from curation.training.evaluate import held_out, validation_scores
from curation.training.export import export
from curation.training.fit import Machine, Progress, Trainer, from_first_rank, save_tensors
from curation.training.reader import ShardDataset
from curation.training.run import Run
from curation.training.settings import TrainSettings, resolve

log = logging.getLogger(__name__)


def plan(
    shards: Shards, runs: Path, name: str | None, world_size: int, options: dict[str, Any]
) -> Run:
    """The run that these options ask for. By default it is named after the shards and the options."""
    for split in ("train", "val"):
        if not shards.rows(split):
            raise DataError(
                f"{shards.folder} has no {split} rows. Split with --ratios that give it some."
            )
    columns = ["age_min", "age_max", "gender"]
    labels = pa.concat_tables(
        shards.checked(file).read(columns) for file in shards.files_of("train")
    )
    ages = (labels["age_min"].drop_null().to_numpy() + labels["age_max"].drop_null().to_numpy()) / 2
    genders, tallies = np.unique(labels["gender"].drop_null().to_numpy(), return_counts=True)
    guess = {
        "age": float(np.median(ages)) if len(ages) else None,
        "gender": genders[tallies.argmax()] if len(genders) else None,
    }
    labelled = {label for label, value in guess.items() if value is not None}
    settings = resolve(shards.kind, shards.preprocessing, labelled, dict(options))
    folder = runs / (name or _default_name(shards, options))
    ranges = str(AgeRanges.parse(settings.ranges or shards.ranges))
    place = Path(os.path.relpath(shards.folder.resolve(), folder.resolve())).as_posix()
    return Run(
        folder,
        settings,
        shards.kind,
        shards.preprocessing,
        ranges,
        place,
        shards.digest,
        world_size,
        guess,
        shards.framed,
    )


def _default_name(shards: Shards, options: dict[str, Any]) -> str:
    parts = [
        shards.folder.resolve().name,
        *(str(options[key]) for key in ("model", "task") if key in options),
    ]
    rest = {key: str(value) for key, value in options.items() if key not in ("model", "task")}
    return "-".join([*parts, *([json_sha256(rest)[:6]] if rest else [])])


def train(
    run: Run, shards: Shards, machine: Machine, restart: bool = False, workers: int | None = None
) -> None:
    """Train the run, or go on with it where it was cut off. One that has finished is left as it is."""
    state = from_first_rank(lambda: _state(run, restart))
    if state == "finished":
        log.info("%s has finished already; --restart trains it anew", run.folder)
        return
    torch.manual_seed(run.settings.seed)
    model, data = run.new_model(load=state == "new"), _train_data(shards, run.settings)
    if state == "new":
        _adapt(model, data)
        from_first_rank(lambda: _begin(run, shards))
    validation = cache(lambda: _validation_data(run, shards, data))
    if (
        workers is None
    ):  # on a CPU the reader takes a few percent of a step, and workers would take cores from the model
        workers = 0 if machine.device.type == "cpu" else min((os.cpu_count() or 1) // 2, 8)
    checkpoint = run.folder / "checkpoint.safetensors"
    trainer = Trainer(
        model,
        data,
        lambda: validation_scores(run, model, validation()),
        run.settings,
        checkpoint,
        machine,
        workers,
    )
    progress = trainer.fit()
    if machine.rank == 0:
        _finish(run, shards, model, validation(), progress)
        checkpoint.unlink()


def _state(run: Run, restart: bool) -> str:
    if restart or not run.folder.exists() or not any(run.folder.glob("[!.]*")):
        return "new"
    earlier = Run.open(run.folder)
    resumable = (run.folder / "checkpoint.safetensors").exists()
    if (earlier.is_finished or resumable) and (changed := earlier.difference(run)):
        raise UsageError(
            f"{run.folder} was trained with another {changed}. Choose another --name, or add --restart."
        )
    return "finished" if earlier.is_finished else "resumed" if resumable else "new"


def _train_data(shards: Shards, settings: TrainSettings) -> ShardDataset:
    data: ShardDataset
    if shards.kind == "scene":
        from curation.training.detection.scenes import SceneDataset

        data = SceneDataset(shards, "train", settings)
    else:
        data = ShardDataset(
            shards, "train", settings.batch_size, augment=settings.augment, seed=settings.seed
        )
    has_age, has_gender = ~np.isnan(data.rows.years("age_min")), ~np.isnan(data.rows.female)
    useful = {"age": has_age, "gender": has_gender}.get(
        settings.task, np.ones(len(data.rows), bool)
    )
    lots = draws(settings.seed, "limit", data.rows.labels["sample_id"].to_pylist())
    data.keep(useful & (lots <= np.sort(lots[useful])[: settings.limit][-1]))
    return data


def _validation_data(run: Run, shards: Shards, train: ShardDataset) -> ShardDataset:
    """Val, of the sources that train has: any other source is a cross-dataset test, and must not choose the epoch."""
    data = held_out(run, shards, "val")
    familiar = pc.is_in(data.rows.labels["source"], train.rows.labels["source"].unique()).to_numpy()
    data.keep(familiar | ~familiar.any())
    return data


def _adapt(model: Any, data: ShardDataset) -> None:
    """Let a new model take its statistics from train, unaugmented and spread over the whole split."""
    rows = np.unique(np.linspace(0, len(data.rows) - 1, model.statistics_rows).astype(np.intp))
    model.take_statistics(data.plain(rows))


def _begin(run: Run, shards: Shards) -> None:
    if (run.folder / "run.json").exists():
        (run.folder / "history.json").unlink(
            missing_ok=True
        )  # first, so that a half-removed run is not finished
        shutil.rmtree(run.folder)
    run.save()
    seen.remember(shards, run.folder)


def _finish(
    run: Run, shards: Shards, model: Any, validation: ShardDataset, progress: Progress
) -> None:
    save_tensors(run.weights, model.state_dict())
    example = validation.plain(np.arange(5) % len(validation.rows))
    card = ModelCard(run.kind, run.preprocessing, run.ranges, run.framed, shards.jpeg_quality)
    export(model, example, model.outputs, card.to_metadata(), run.folder / "model.onnx")
    parameters = sum(parameter.numel() for parameter in model.parameters())
    about = {
        "best_epoch": progress.best_epoch,
        "parameters": parameters,
        "training_seconds": round(progress.seconds),
    }
    write_json(run.folder / "history.json", {**about, "epochs": progress.history})
