"""The split list that `split` is asked to import, as the ids of a workspace's samples."""

import logging
from pathlib import Path

import polars as pl

from curation.core.errors import DataError, first_few
from curation.sources import registry
from curation.steps.frames import source_of
from curation.steps.split import ledger, lists
from curation.steps.split.settings import SplitSettings
from curation.workflow.engine.stage import Task
from curation.workflow.engine.store import Manifest
from curation.workflow.stored import ledger_file, removals

log = logging.getLogger(__name__)


def listed_splits(
    task: Task[SplitSettings], entries: pl.DataFrame, say: bool = False
) -> pl.DataFrame:
    """The `sample_id` and `split` of what the list to import names of this kind."""
    space = task.space
    path = Path(task.settings.import_from or "")
    stored = Manifest(path, ledger.SCHEMA)
    if path.suffix == ".parquet" and stored.exists() and stored.record.step == ledger_file.STEP:
        return _splits_in(stored, task)
    present = space.samples("sample_id", "source", "path", "kind")
    gone = entries.select("sample_id", "source", kind=pl.lit(task.kind)).drop_nulls()
    gone = gone.join(present, on="sample_id", how="anti")
    samples = pl.concat([present, gone], how="diagonal")
    listed = lists.resolve(lists.read(path), samples, path)
    unknown = listed.filter(pl.col("sample_id").is_null())
    if len(unknown) == len(listed):
        raise DataError(f"{path} names no ingested sample. It has {first_few(unknown['name'])}.")

    # An id says which source it belongs to, so its sample may come later. A file's name does not.
    kinds = {name: source.kind for name, source in registry().items()}
    kinds |= {name: source.record.kind for name, source in space.sources().items()}
    kind_of_id = source_of("name").replace_strict(kinds, default=task.kind)
    awaited = unknown.filter("is_id", kind_of_id == task.kind).with_columns(sample_id="name")
    awaited = awaited.filter(~removals.is_erased_id(space, awaited["sample_id"]))
    own = listed.join(samples.filter(kind=task.kind), on="sample_id", how="semi")
    if say and len(unknown):
        fate = "keep their splits for when they come" if unknown["is_id"][0] else "are passed over"
        names = first_few(unknown["name"], 3)
        log.warning("%s names samples that are not here, which %s: %s", path, fate, names)
    return pl.concat([own, awaited]).select("sample_id", "split").sort("sample_id")


def _splits_in(earlier: Manifest, task: Task[SplitSettings]) -> pl.DataFrame:
    """An earlier ledger knows its pictures, whatever they are called now."""
    entries = earlier.read() if earlier.record.kind == task.kind else ledger.EMPTY
    rows = task.space.samples(*ledger.ROW_COLUMNS, kind=task.kind)
    found = ledger.look_up(entries, rows).renamed
    return found.select("sample_id", "split").drop_nulls().sort("sample_id")
