"""`manifests/removed/`: the marks and the receipt of each removal, by which it holds for good."""

from pathlib import Path

import polars as pl

from curation.core.errors import DamagedError, UsageError
from curation.steps import erasure
from curation.workflow.store import Manifest
from curation.workflow.workspace import Workspace


def folder(space: Workspace) -> Path:
    return space.folder / "manifests" / "removed"


def mark_files(space: Workspace) -> list[Manifest]:
    found = (Manifest(path, erasure.SCHEMA) for path in sorted(folder(space).glob("*.parquet")))
    return [each for each in found if each.exists()]


def marks(space: Workspace) -> pl.DataFrame:
    """The marks of everything that was ever removed from the workspace."""
    return pl.concat([erasure.NO_MARKS, *map(_read, mark_files(space))])


def _read(file: Manifest) -> pl.DataFrame:
    try:
        return file.read()
    except DamagedError as error:
        raise DamagedError(
            f"{file.path} is damaged, so what was removed could come back. Restore it from a "
            'backup, or delete it and repeat that "curate remove" after the next ingest.'
        ) from error


def refuse_removed_source(space: Workspace, name: str) -> None:
    for file in mark_files(space):
        if erasure.is_marked(_read(file), "source", pl.Series([name])).any():
            raise UsageError(f"The source {name} was removed. To have it back, delete {file.path}.")


def is_removed(space: Workspace, rows: pl.DataFrame) -> pl.Series:
    """Which of a source's rows must not come into the workspace again."""
    found = marks(space)
    if found.is_empty():
        return pl.repeat(False, len(rows), eager=True)
    return erasure.is_removed(found, rows)
