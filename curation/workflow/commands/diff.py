"""The command `diff`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from curation.core.buckets import is_url
from curation.core.errors import UsageError
from curation.core.formats.shards import Shards, shard_schema
from curation.core.options import takes
from curation.core.outputs import claim_file, output_file
from curation.core.schema import SPLITS
from curation.steps import diff as step
from curation.steps.frames import USED, counts
from curation.steps.sharing import shared_ids
from curation.workflow import lockfile
from curation.workflow.engine.store import Manifest
from curation.workflow.engine.workspace import Where, Workspace, open_workspace
from curation.workflow.options import OPTIONS, DiffOptions

_NOT_IN_SHARDS = ("excluded", "boxes")  # their boxes are scaled, so they compare with no others


@dataclass(frozen=True)
class Difference:
    counts: dict[str, int] | None
    """How many rows had each change. None if the rows behind a lock are not at hand."""
    rows: list[dict[str, Any]] = field(default_factory=list)
    """Each `change` to a `sample_id`, with its `split` and the values `before` and `after`."""
    locks: list[str] = field(default_factory=list)
    """The digests and settings in which two locks differ, in words."""


@dataclass(frozen=True)
class _Version:
    rows: pl.DataFrame | None
    lock: lockfile.Lock | None = None
    only_used: bool = False


@takes(*OPTIONS["diff"])
def diff(
    before: Path | str, after: Path | str, *, workspace: Where = None, **given: Any
) -> Difference:
    """Compare two manifests, ledgers, sets of shards or locks, row by row."""
    output = DiffOptions(**given).output
    space = open_workspace(workspace)
    if output:
        claim_file(output)
    old = _open(space, before)
    new = _open(space, after)
    found = _compare(old, new)
    if found.counts is None and (output or not (old.lock and new.lock)):
        lock = before if old.rows is None else after
        raise UsageError(
            f"{lock} holds only digests, and its rows are not in this workspace's cache. "
            "Compare it with another lock, or compare manifests or shards."
        )
    if output:
        table = pl.DataFrame(found.rows, dict.fromkeys(step.CHANGE_COLUMNS, pl.String))
        with output_file(output) as partial:
            table.write_csv(partial)
    return found


def between_locks(space: Workspace, before: lockfile.Lock, after: lockfile.Lock) -> Difference:
    versions = [_Version(lockfile.cached_rows(space, lock), lock) for lock in (before, after)]
    return _compare(*versions)


def _compare(old: _Version, new: _Version) -> Difference:
    locks = list(lockfile.differences(old.lock, new.lock)) if old.lock and new.lock else []
    if old.rows is None or new.rows is None:
        return Difference(None, locks=locks)
    sides = [old.rows, new.rows]
    key = "sample_id"
    if old.only_used or new.only_used:
        sides = [rows.filter(USED) if "excluded" in rows else rows for rows in sides]
        key = "shared_id"
    changes = step.changes(sides[0], sides[1], key)
    tally = counts(changes["change"])
    return Difference(
        {each: tally.get(each, 0) for each in step.CHANGES}, changes.to_dicts(), locks
    )


def _open(space: Workspace, typed: Path | str) -> _Version:
    if is_url(typed):
        return _of_shards(Shards.open(typed))
    # A bare name is a manifest's, even if a folder here has that name too.
    named = space.manifest(str(typed))
    places = [Path(typed), space.folder / typed]
    path = next((place for place in places if place.exists()), None)
    if Path(typed).name == str(typed) and named.exists():
        path = named.path
    if path is None:
        raise UsageError(f'"{typed}" is no manifest, folder of shards or lock.')
    if path.is_dir() or path.name == "shards.json":
        return _of_shards(Shards.open(path if path.is_dir() else path.parent))
    if path.suffix == ".json":
        lock = lockfile.read(path)
        return _Version(lockfile.cached_rows(space, lock), lock)
    manifest = Manifest(path)
    if not manifest.exists():
        raise UsageError(f"{path} is no manifest, folder of shards or lock.")
    manifest.verify()
    stored = pq.read_schema(path).names
    if "sample_id" not in stored or "split" not in stored:
        raise UsageError(f"{path} is no table of samples and their splits.")
    rows = manifest.read(*(name for name in (*step.COLUMNS, "descriptor") if name in stored))
    rows = rows.drop_nulls("sample_id")
    return _Version(rows.with_columns(shared_ids(rows)) if "descriptor" in stored else rows)


def _of_shards(shards: Shards) -> _Version:
    stored = set(shard_schema(shards.kind).names) - set(_NOT_IN_SHARDS)
    columns = [column for column in step.COLUMNS if column in stored]
    parts = (
        pl.DataFrame(shards.shared_labels(split, columns)).with_columns(split=pl.lit(split))
        for split in SPLITS
    )
    return _Version(pl.concat(parts).with_columns(shared_id="sample_id"), only_used=True)
