"""A build's lock: digests by which two people can prove that they have the same dataset.

It leaves out the shards' pixels and the crops that a detector found, whose last digits vary between
libraries.
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from curation.core.errors import CurateError, DamagedError, DataError
from curation.core.files import json_sha256
from curation.core.formats.checksums import checked_json_text, read_checked_json
from curation.core.formats.versions import LOCK_FORMAT
from curation.core.outputs import claim_file, output_file
from curation.core.schema import MANIFEST
from curation.steps.diff import COLUMNS
from curation.steps.sharing import shareable_settings, shared_ids
from curation.workflow.engine.store import Manifest, Record
from curation.workflow.engine.walker import Walker
from curation.workflow.engine.workspace import Workspace
from curation.workflow.stages import STAGES

Lock = dict[str, Any]

_CACHED_LOCKS = 60  # more than a year of weekly builds

# The columns in each digest. A change to one makes earlier locks fail: add a digest instead.
_DIGESTS: dict[str, tuple[str, ...]] = {
    "ids": (),
    "files": ("sha256",),
    "labels": ("age", "age_min", "age_max", "gender", "subject_id", "boxes"),
    "splits": ("group_id", "split", "excluded", "parent_id"),
    "weights": ("weight",),
    "further_labels": ("labels",),
}
_ONLY_IF_GIVEN = ("weights", "further_labels")  # a lock without these is what it always was


def lock_of(walker: Walker) -> Lock:
    """The lock of a dataset whose stages are all up to date."""
    columns = [column for columns in _DIGESTS.values() for column in columns]
    rows = walker.manifest.read("sample_id", "source", *columns)
    by_source = rows.partition_by("source", as_dict=True)
    content = {
        "settings": shareable_settings(walker.history()),
        "sources": {source: _digests(part) for (source,), part in by_source.items()},
    }
    return {"digest": json_sha256(content), **content}


def _digests(rows: pl.DataFrame) -> dict[str, int | str]:
    digests: dict[str, int | str] = {"rows": len(rows), "used": rows["excluded"].null_count()}
    for name, columns in _DIGESTS.items():
        if name in _ONLY_IF_GIVEN and not rows[columns[0]].count():
            continue
        digest = hashlib.sha256()
        for chunk in rows.select("sample_id", *columns).iter_slices():
            digest.update("".join(json.dumps(row) + "\n" for row in chunk.iter_rows()).encode())
        digests[name] = digest.hexdigest()
    return digests


def read(path: Path) -> Lock:
    stored = read_checked_json(path, 'Expected a lock as "curate build" wrote it.')
    parts = [stored.get("settings"), stored.get("sources")]
    if not all(isinstance(part, dict) for part in parts):
        raise DataError(f'{path} is not a lock that "curate build" wrote.')
    lock = LOCK_FORMAT.migrate(stored, path)
    if lock.get("digest") != json_sha256({part: lock[part] for part in ("settings", "sources")}):
        raise DataError(f"{path} is damaged or was edited: its digest fails.")
    return {**lock, "settings": shareable_settings(lock["settings"])}


def claim(path: Path) -> None:
    claim_file(path, proven=_is_a_lock(path))


def write(path: Path, lock: Lock) -> None:
    with output_file(path, proven=_is_a_lock(path)) as partial:
        text = checked_json_text(LOCK_FORMAT.stamp(lock))
        partial.write_text(text, encoding="utf-8", newline="\n")


def _is_a_lock(path: Path) -> bool:
    try:
        read(path)
    except (CurateError, OSError):
        return False
    return True


def cache_rows(walker: Walker, lock: Lock) -> None:
    """Keep the rows behind the latest locks, so that `diff` can name the rows that changed."""
    cached = _cached(walker.space, lock)
    if not cached.exists():
        rows = walker.manifest.read()
        cached.write(rows.with_columns(shared_ids(rows)), Record("lock", 1, walker.kind, {}, {}))
    by_age = sorted(cached.path.parent.glob("*.parquet"), key=lambda path: path.stat().st_mtime_ns)
    for path in by_age[:-_CACHED_LOCKS]:
        path.unlink()


def cached_rows(space: Workspace, lock: Lock) -> pl.DataFrame | None:
    try:
        return _cached(space, lock).read()
    except DamagedError:  # or missing
        return None


def _cached(space: Workspace, lock: Lock) -> Manifest:
    fields = MANIFEST.append(pa.field("shared_id", pa.string()))
    schema = pa.schema(fields.field(column) for column in COLUMNS)
    return Manifest(space.cache / "locks" / f"{json_sha256(lock['sources'])}.parquet", schema)


def differences(before: Lock, after: Lock) -> Iterator[str]:
    """What differs, in words.

    A stage, setting or digest that only one of them knows is no difference: it was added since.
    If it changes any row, the sources' digests show that.
    """
    for name in sorted(before["sources"].keys() ^ after["sources"].keys()):
        rows = (before["sources"] | after["sources"])[name]["rows"]
        yield f"{name} was {'added' if name in after['sources'] else 'removed'}, with {rows:,} rows"
    stages = {stage.name for stage in STAGES}
    for part in ("sources", "settings"):
        for name in sorted(before[part].keys() & after[part].keys()):
            if part == "settings" and name.partition(" ")[0] not in stages:
                continue
            old = before[part][name]
            new = after[part][name]
            changed = [key for key in new if key in old and old[key] != new[key]]
            if changed:
                described = (_change(key, old[key], new[key]) for key in changed)
                yield f"{name} differs in {', '.join(described)}"


def _change(key: str, old: object, new: object) -> str:
    return key if key in _DIGESTS else f"{key} ({old}, then {new})"
