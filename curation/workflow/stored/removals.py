"""`manifests/removed/`: the marks and the receipt of each removal, by which it holds for good."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from curation.core import identity
from curation.core.errors import DamagedError
from curation.core.formats.runs import WORST_ERRORS
from curation.core.images import is_image_name
from curation.core.schema import KINDS, Kind
from curation.steps import erasure
from curation.workflow.engine.store import Manifest, Record
from curation.workflow.engine.workspace import Workspace
from curation.workflow.stored import migrations
from curation.workflow.stored.ledger_file import LedgerFile

VERSION = 2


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
        return migrations.upgraded_marks(file.read())
    except DamagedError as error:
        raise DamagedError(
            f"{file.path} is damaged, so what was removed could come back. Restore it from a "
            'backup, or delete it and repeat that "curate remove" after the next ingest.'
        ) from error


def next_receipt(space: Workspace) -> Path:
    numbers = [int(path.stem) for path in folder(space).glob("*.*") if path.stem.isdecimal()]
    return folder(space) / f"{max(numbers, default=0) + 1}.json"


def write_marks(receipt: Path, marks: pl.DataFrame, kind: Kind) -> None:
    file = Manifest(receipt.with_suffix(".parquet"), erasure.SCHEMA)
    file.write(marks, Record("remove", VERSION, kind, {}, {}))


def without_pictures(paths: list[str]) -> list[str]:
    """The paths for a receipt. Those of pictures may be names, so they are only counted."""
    others = [path for path in paths if not is_image_name(path) or path.endswith(WORST_ERRORS)]
    pictures = len(paths) - len(others)
    return others + [f"{pictures:,} picture(s)"] * bool(pictures)


def is_erased_id(space: Workspace, sample_ids: pl.Series) -> pl.Series:
    """Which ids an erased sample had. Another picture may have them now."""
    found = marks(space)
    had_it = erasure.is_erased_id(found, sample_ids)
    return had_it | migrations.is_of_a_barred_source(found, sample_ids)


def is_barred(space: Workspace, rows: pl.DataFrame, root: Path) -> pl.Series:
    """Which of a source's rows must not come into the workspace again."""
    found = marks(space)
    if found.is_empty():
        return pl.repeat(False, len(rows), eager=True)
    # What is here has outlasted the erasures, however much it looks like one of their pictures.
    known = [LedgerFile(space, kind).read()[0].select(identity.COLUMNS) for kind in KINDS]
    for source in space.sources().values():
        with suppress(DamagedError):  # it is about to be written again
            known.append(source.read(*identity.COLUMNS))
    here = pl.concat(known).unique(maintain_order=True)
    barred = erasure.is_barred(found, rows, here)
    if found["descriptor"].count():
        roots = {rows["source"][0]: root}
        barred |= erasure.is_barred_otherwise(found, rows, here, roots, space.engine)
    for file in mark_files(space):
        barred |= migrations.is_barred(file, rows)
    return barred
