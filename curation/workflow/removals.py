"""`manifests/removed/`: the marks and the receipt of each removal, by which it holds for good."""

from pathlib import Path

import polars as pl

from curation.core.errors import DamagedError, UsageError
from curation.core.files import locate
from curation.core.formats.schema import KINDS
from curation.core.outputs import OutputFolder
from curation.steps import erasure
from curation.workflow.ledgerfile import LedgerFile
from curation.workflow.store import Manifest
from curation.workflow.workspace import Workspace, absolute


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
            raise UsageError(
                f"The source {name} was removed. Take it out of any recipe that names it, or, to "
                f"have it back, delete {file.path}."
            )


def is_removed(space: Workspace, rows: pl.DataFrame) -> pl.Series:
    """Which of a source's rows must not come into the workspace again."""
    found = marks(space)
    if found.is_empty():
        return pl.repeat(False, len(rows), eager=True)
    entries = pl.concat(LedgerFile(space, kind).read()[0] for kind in KINDS)
    return erasure.is_removed(found, rows, erasure.files_in(entries))


def delete_unpacked(
    space: Workspace, source: str, removed: pl.DataFrame, staying: pl.DataFrame
) -> list[Path]:
    """Delete the pictures of a source's removed rows that curate itself has unpacked.

    Returns:
        Those that lie in `unpacked/` without proof that curate wrote them, and so stay.
    """
    unpacked = absolute(space.folder / "unpacked" / source)
    location = space.source(source).location
    root = absolute(space.folder / location.root)
    if any(absolute(space.folder / path).is_relative_to(unpacked) for path in location.given):
        return []  # the user has made them the source's own files
    paths = removed.join(staying, on="path", how="anti")["path"].drop_nulls().unique().sort()
    files = [Path(locate(root, path)) for path in paths]
    files = [file for file in files if file.is_relative_to(unpacked)]
    for archive in unpacked.glob("*"):
        inside = [file for file in files if file.is_relative_to(archive)]
        names = [file.relative_to(archive).as_posix() for file in inside]
        OutputFolder(archive).remove(names if len(staying) else None)
    return [file for file in files if file.exists()]
