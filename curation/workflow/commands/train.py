"""The command `train`. It imports torch only when called."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from curation.core.errors import UsageError
from curation.core.files import find
from curation.core.formats import runs
from curation.core.outputs import OutputFolder
from curation.core.schema import Kind
from curation.core.settings import checked_name
from curation.training import require_torch
from curation.workflow.engine.workspace import Where, Workspace, open_workspace
from curation.workflow.shards import open_shards
from curation.workflow.stages.ingest import describe_source

if TYPE_CHECKING:
    from curation.training.augment import AugmentationName
    from curation.training.settings import AgeLoss, Crops, Optimizer, Precision, Schedule, Task


@dataclass(frozen=True)
class Trained:
    run: Path
    model: str
    parameters: int
    epochs: int
    best_epoch: int
    training_seconds: int
    validation: dict[str, Any]
    test_rows: int


def train(
    shards: Path | str,
    *,
    workspace: Where = None,
    name: str | None = None,
    restart: bool = False,
    from_run: Path | str | None = None,
    model: str | None = None,
    task: "Task | None" = None,
    labels: Sequence[str] | str | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    optimizer: "Optimizer | None" = None,
    learning_rate: float | None = None,
    schedule: "Schedule | None" = None,
    weight_decay: float | None = None,
    patience: int | None = None,
    augment: "AugmentationName | None" = None,
    age_loss: "AgeLoss | None" = None,
    ranges: str | None = None,
    head: Sequence[int] | str | None = None,
    dropout: float | None = None,
    pretrained: bool | None = None,
    weights: Path | str | None = None,
    freeze: int | None = None,
    width: float | None = None,
    kernels: Sequence[int] | str | None = None,
    paper: bool | None = None,
    input_size: str | None = None,
    crops: "Crops | None" = None,
    limit: int | None = None,
    precision: "Precision | None" = None,
    seed: int | None = None,
    device: str | None = None,
    workers: int | None = None,
) -> Trained | None:
    """Train a model into `runs/NAME`, or resume it. What is left out comes from the recipe.

    Under `torchrun`, every rank calls this, and all but the first get None.

    Args:
        shards: Their name, their folder, or a URL such as `s3://bucket/path`.
        name: Of the run. By default it is made from the shards' name and the options.
        restart: Train the run of this name anew. Its model stays until the new one is finished.
        from_run: The name or folder of a run to fine-tune. What it saw still counts as seen.
        model: `mobilefacenet`, any timm backbone, `mobilenetv2`, `compact`, `body-cnn`,
            `yolox-face-gender`, `yolox-face-age` or `yolox-body-gender`.
        task: A short name for labels.
        labels: What to learn. By default age and gender, or else all the others.
        epochs: The most passes over train. By default it suits the number of train rows.
        steps: The number of steps, instead of `epochs`.
        batch_size: Rows in a step, on each rank.
        optimizer: AdamW, or SGD with momentum.
        learning_rate: At its peak.
        schedule: A warm-up and a cosine, or a constant learning rate.
        weight_decay: Of the weights, not of biases and scales.
        patience: Stop after this many epochs without a better validation score.
        augment: How train pictures are varied.
        age_loss: How an age is learnt.
        ranges: Age ranges for the `range` loss and the best epoch. By default the shards'.
        head: The widths of the dense layers, or `none`.
        dropout: The probability, in the dense layers.
        pretrained: Start from the weights of the face embedder, ImageNet or COCO.
        weights: The YOLOX ONNX file to start from.
        freeze: Keep a backbone's stages up to this stride as they are; 0 for none.
        width: MobileNetV2's alpha.
        kernels: The compact network's two kernel sizes.
        paper: The compact network, trained as its paper says.
        input_size: The network resizes the shards' pictures to this `HEIGHTxWIDTH`.
        crops: What is averaged at test time.
        limit: Train on no more rows than this.
        precision: `mixed` uses 16-bit numbers where the device has instructions for them.
        seed: Of the first weights, the order and the augmentation.
        device: `cpu`, `cuda`, `cuda:1`, and so on. By default a GPU if there is one.
        workers: Reader processes. By default none on a CPU.
    """
    require_torch()
    from curation.report.model_card import model_card
    from curation.report.scores import curves_png
    from curation.scoring.evaluate import evaluate
    from curation.training import train as training
    from curation.training.machine import machine
    from curation.training.plan import as_begun, plan
    from curation.training.run import Run

    options = {
        "model": model,
        "task": task,
        "labels": labels,
        "epochs": epochs,
        "steps": steps,
        "batch_size": batch_size,
        "optimizer": optimizer,
        "learning_rate": learning_rate,
        "schedule": schedule,
        "weight_decay": weight_decay,
        "patience": patience,
        "augment": augment,
        "age_loss": age_loss,
        "ranges": ranges,
        "head": head,
        "dropout": dropout,
        "pretrained": pretrained,
        "weights": weights and str(weights),
        "freeze": freeze,
        "width": width,
        "kernels": kernels,
        "paper": paper,
        "input_size": input_size,
        "crops": crops,
        "limit": limit,
        "precision": precision,
        "seed": seed,
    }
    given = {key: value for key, value in options.items() if value is not None}
    space = open_workspace(workspace)
    source = open_shards(space, shards)
    parent = Run.open(find(from_run, space.folder, "runs")) if from_run else None
    describe = partial(_terms, space=space, kind=source.kind)
    name = name and checked_name(name)
    with machine(device) as here:
        run = plan(source, space.folder / "runs", name, here.world_size, given, describe, parent)
        if not restart:
            run = as_begun(run, given)
        with _alone_in(run.folder, here.rank):
            training.train(run, source, here, restart, workers, parent)
    if here.rank:
        return None

    history = run.history()
    validation = history["validation"] or evaluate(run, source, "val")
    if not (run.folder / runs.CURVES).exists():
        with runs.run_outputs(run.folder).file(runs.CURVES) as path:
            path.write_bytes(curves_png(history))
    if history["card"] and not (run.folder / runs.CARD).exists():
        with runs.sealed_file(run.folder / runs.CARD) as path:
            path.write_text(model_card(run.folder.name, history), encoding="utf-8", newline="\n")
    if not (run.folder / runs.METRICS).exists():
        runs.write_record(run.folder, runs.METRICS, validation)
    return Trained(
        run=run.folder,
        model=run.settings.model,
        parameters=history["parameters"],
        epochs=len(history["epochs"]),
        best_epoch=history["best_epoch"],
        training_seconds=history["training_seconds"],
        validation=dict(validation),
        test_rows=source.rows("test"),
    )


def _terms(name: str, space: Workspace, kind: Kind) -> dict[str, str]:
    """Shards may come from another workspace, which alone knows the terms of its own sources."""
    source = describe_source(name, kind, space if name in space.sources(kind) else None)
    return {"title": source.title, "terms": source.terms, "credit": source.credit}


@contextmanager
def _alone_in(folder: Path, rank: int) -> Iterator[None]:
    """Refuse if another command is training this run."""
    OutputFolder(folder).claim([])
    folder.parent.mkdir(parents=True, exist_ok=True)
    mutex = FileLock(folder.with_name(f".{folder.name}.{rank}.lock"))
    try:
        mutex.acquire(timeout=0)
    except Timeout:
        raise UsageError(
            f"{folder} is being trained by another command. Wait, or give another --name."
        ) from None
    try:
        yield
    finally:
        mutex.release()
