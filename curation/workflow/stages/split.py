"""The stage `split`: the pool of one kind."""

import logging
from contextlib import suppress

import polars as pl

from curation.core.errors import DamagedError, DataError
from curation.core.files import json_sha256
from curation.core.formats.schema import Kind
from curation.steps.split import corrections, lists, pool
from curation.steps.split.pool import SplitSettings
from curation.workflow.stage import Stage, Task
from curation.workflow.stages.ingest import describe_source
from curation.workflow.store import Manifest
from curation.workflow.workspace import Workspace

log = logging.getLogger(__name__)


def _make(task: Task[SplitSettings]) -> pl.DataFrame:
    space = task.space
    settings = task.settings
    space.require_ingested(settings.official + settings.resplit)
    listed = _split_list(task)
    corrected = corrections_of(space, task.kind)
    sources = {name: source.read() for name, source in space.sources(task.kind).items()}
    methods = {
        name: pool.method(describe_source(name, task.kind), rows, settings, listed)
        for name, rows in sources.items()
    }
    pairs = space.duplicates(task.kind).read()
    max_age_gap = task.walker.task("dedupe").settings.max_age_gap
    rows = pool.pool(sources, methods, pairs, settings, max_age_gap, listed, corrected)

    _say_if_test_moves(task.manifest, rows)
    notes = {"methods": methods, "corrections": corrected.drop("line").sort("sample_id").to_dicts()}
    if len(corrected):
        digest = _watch(task)["corrections.csv"]
        notes["history"] = {"corrections": {"count": len(corrected), "sha256": digest}}
    task.write(rows, notes)
    return rows


def _watch(task: Task[SplitSettings]) -> dict[str, str]:
    tables = {
        "corrections.csv": corrections_of(task.space, task.kind).drop("line"),
        "splits.csv": _split_list(task),
    }
    return {
        name: json_sha256(table.sort(table.columns).rows())
        for name, table in tables.items()
        if len(table)
    }


def _split_list(task: Task[SplitSettings]) -> pl.DataFrame:
    return lists.read(task.space.split_list(task.kind)) if task.settings.imported else lists.NONE


def corrections_of(space: Workspace, kind: Kind) -> pl.DataFrame:
    """The workspace's corrections to samples of this kind. Every id must be some sample's."""
    if not space.corrections.exists():
        return corrections.NONE
    table = corrections.read(space.corrections)
    samples = space.samples()
    unknown = table.join(samples, on="sample_id", how="anti").sort("line")
    if len(unknown):
        sample_id, line = unknown.select("sample_id", "line").row(0)
        more = f" Neither do {len(unknown) - 1:,} more." if len(unknown) > 1 else ""
        raise DataError(
            f'{space.corrections}, line {line}: "{sample_id}" matches no ingested sample.{more}'
        )
    return table.join(samples.filter(kind=kind), on="sample_id", how="semi")


def _say_if_test_moves(earlier: Manifest, rows: pl.DataFrame) -> None:
    with suppress(DamagedError):  # or missing
        tested = earlier.read("sample_id", "split").filter(split="test")
        elsewhere = rows.select("sample_id", "split").filter(pl.col("split") != "test")
        moved = tested.join(elsewhere, on="sample_id")
        if len(moved):
            log.warning(
                "%s of the %s test rows of %s leave test, so earlier scores do not compare with "
                'new ones. A list from "curate split --export" keeps a split whatever changes.',
                f"{len(moved):,}",
                f"{len(tested):,}",
                earlier.name,
            )


STAGE = Stage(
    name="split",
    version=pool.VERSION,
    settings=SplitSettings,
    per="kind",
    inputs=("ingest", "dedupe"),
    output=Workspace.manifest,
    make=_make,
    watch=_watch,
)
