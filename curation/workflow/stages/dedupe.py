"""The stage `dedupe`: the pairs of samples that are one photo."""

from contextlib import suppress

import polars as pl

from curation.core.errors import DamagedError
from curation.core.schema import PAIRS
from curation.steps.dedupe.pairs import COLUMNS, VERSION, pairs_across, pairs_within
from curation.steps.dedupe.settings import DedupeSettings
from curation.workflow.engine.stage import Stage, Task
from curation.workflow.engine.store import Manifest, Record
from curation.workflow.engine.workspace import Workspace


def _make(task: Task[DedupeSettings]) -> pl.DataFrame:
    space = task.space
    sources = space.sources(task.kind).values()
    found = [_within(task, source) for source in sources]
    if len(sources) > 1:
        rows = space.samples(*COLUMNS, kind=task.kind)
        found.append(pairs_across(rows, space.roots(task.kind), space.engine))
    pairs = pl.concat(found).sort("sample_a", "sample_b")
    task.write(pairs)
    return pairs


def _within(task: Task[DedupeSettings], source: Manifest) -> pl.DataFrame:
    """One source's own pairs. They are cached, so that adding a source searches no other again."""
    space = task.space
    cached = Manifest(space.cache / "duplicates" / f"{source.name}.parquet", PAIRS)
    record = Record("dedupe", VERSION, task.kind, {}, {source.name: source.digest()})
    with suppress(DamagedError):  # or missing
        if not cached.record.difference(record):
            return cached.read()
    pairs = pairs_within(source.read(*COLUMNS), space.roots(task.kind), space.engine)
    cached.path.unlink(missing_ok=True)
    cached.write(pairs, record)
    return pairs


STAGE = Stage(
    name="dedupe",
    version=VERSION,
    settings=DedupeSettings,
    per="kind",
    inputs=("ingest",),
    output=Workspace.duplicates,
    make=_make,
)
