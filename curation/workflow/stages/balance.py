"""The stage `balance`: the pool, with train capped and topped up."""

import polars as pl

from curation.steps.balance.bins import label_named
from curation.steps.balance.run import VERSION, balance
from curation.steps.balance.settings import BalanceSettings
from curation.workflow.engine.stage import Stage, Task
from curation.workflow.engine.workspace import Workspace


def _make(task: Task[BalanceSettings]) -> pl.DataFrame:
    task.space.require_ingested(task.settings.sources, task.kind)
    if task.settings.class_label:
        label_named(task.settings.class_label, task.space.declared_labels(task.kind))
    rows = balance(task.space.manifest(task.kind).read(), task.settings)
    task.write(rows)
    return rows


STAGE = Stage(
    name="balance",
    version=VERSION,
    settings=BalanceSettings,
    per="dataset",
    inputs=("split",),
    output=Workspace.manifest,
    make=_make,
    applies=lambda dataset: dataset.name != dataset.kind,
)
