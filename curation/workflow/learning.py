"""`train` and `evaluate`. They import torch only when called."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from curation.core.errors import CurateError, UsageError
from curation.core.files import find, json_sha256, restore_folder, write_json
from curation.core.schema import Split
from curation.core.settings import checked_name
from curation.core.shards import Shards
from curation.steps.shard import ShardSettings
from curation.workflow import chain, sharding
from curation.workflow.workspace import Where, Workspace, open_workspace

log = logging.getLogger(__name__)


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
    device: str | None = None,
    workers: int | None = None,
    **options: Any,
) -> Trained | None:
    """Train a model into `runs/NAME`, or resume it. Options: `TrainSettings`, and `paper`.

    Under `torchrun`, every rank calls this, and all but the first get None.
    """
    from curation.report import scores
    from curation.training import evaluate as evaluating
    from curation.training import fit
    from curation.training import train as training

    space = open_workspace(workspace)
    source = _open_shards(space, shards)
    with fit.machine(device) as machine:
        run = training.plan(source, space.folder / "runs", name and checked_name(name), machine.world_size, options)
        run.folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(run.folder.with_name(f".{run.folder.name}.{machine.rank}.lock"), timeout=0):
                training.train(run, source, machine, restart, workers)
        except Timeout:
            raise UsageError(
                f"{run.folder} is being trained by another command. Wait, or give another --name."
            ) from None
    if machine.rank:
        return None
    history = json.loads((run.folder / "history.json").read_bytes())
    validation = evaluating.evaluate(run, source, "val", device=device)
    scores.save_curves(history, run.folder / "curves.png")
    if not (run.folder / "metrics.json").exists():
        write_json(run.folder / "metrics.json", validation)
    return Trained(
        run.folder,
        run.settings.model,
        **{**history, "epochs": len(history["epochs"])},
        validation=validation,
        test_rows=source.rows("test"),
    )


def evaluate(
    run: Path | str,
    shards: Path | str | None = None,
    *,
    workspace: Where = None,
    split: Split = "test",
    ranges: str | None = None,
    downscale: int | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Score a run, and write `metrics.json` and plots. The result has their folder under `folder`.

    The plain test score goes into the run's folder, and any other into one of its own under `evaluations/`.
    """
    from curation.report import scores
    from curation.training import evaluate as evaluating
    from curation.training.run import Run

    space = open_workspace(workspace)
    trained = Run.open(find(run, space.folder, "runs"))
    source = _open_shards(space, shards or (trained.folder / trained.shards).resolve())
    metrics = evaluating.evaluate(trained, source, split, ranges, downscale, device)
    variations = {
        f"{source.folder.resolve().name}-{source.digest[:6]}": source.digest != trained.shards_digest,
        split: split != "test",
        f"downscale-{downscale}": downscale,
        f"ranges-{json_sha256(metrics.get('ranges'))[:6]}": ranges,
    }
    variant = "-".join(label for label, applies in variations.items() if applies)
    folder = trained.folder / "evaluations" / variant if variant else trained.folder
    write_json(folder / "metrics.json", metrics)
    scores.save_evaluation(metrics, folder / "evaluation.png")
    return {**metrics, "folder": str(folder)}


def _open_shards(space: Workspace, typed: Path | str) -> Shards:
    restore_folder(space.shards(Path(typed).name))
    shards = Shards.open(find(typed, space.folder, "shards"))
    name = shards.folder.name
    if shards.folder.resolve() == space.shards(name).resolve() and space.manifest(name).path.exists():
        try:
            settings = ShardSettings(**shards.provenance["settings"])
            stale = chain.is_stale(space, name) or sharding.is_of_another(shards, space.manifest(name), settings)
        except CurateError:
            stale = True
        if stale:
            log.warning('%s is older than its manifest. "curate shard %s" brings it up to date.', shards.folder, name)
    return shards
