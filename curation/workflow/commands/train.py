"""The command `train`. It imports torch only when called."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from curation.core.errors import UsageError
from curation.core.files import write_json
from curation.core.settings import checked_name
from curation.workflow.shards import open_shards
from curation.workflow.workspace import Where, open_workspace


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
    source = open_shards(space, shards)
    with fit.machine(device) as machine:
        run = training.plan(
            source, space.folder / "runs", name and checked_name(name), machine.world_size, options
        )
        run.folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(
                run.folder.with_name(f".{run.folder.name}.{machine.rank}.lock"), timeout=0
            ):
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
