"""The tables in `manifests/`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from curation.core.errors import DamagedError
from curation.core.outputs import OutputFolder
from curation.core.schema import KINDS
from curation.workflow.commands.remove.removal import Removal, without_references
from curation.workflow.engine.store import Manifest
from curation.workflow.engine.workspace import Workspace
from curation.workflow.stages import STAGES
from curation.workflow.stored import ledger_file, removals
from curation.workflow.stored.ledger_file import LedgerFile


def forget(removal: Removal) -> None:
    """Filter every table of any stage. The sources come last, so that a kill can be mended."""
    space = removal.space
    tables = []
    for path in _files(space):
        if _is_curates(Manifest(path), space):
            tables.append(Manifest(path, pq.read_schema(path).remove_metadata()))
        else:
            removal.leave(path)
    for table in sorted(tables, key=lambda table: table.record.step == "ingest"):
        _filter(table, removal)


def _files(space: Workspace) -> Iterator[Path]:
    """All that may hold rows, but for the ledgers and the marks, which `remove` itself writes."""
    folder = space.folder / "manifests"
    ledgers = [LedgerFile(space, kind).manifest.path for kind in KINDS]
    # Unlike rglob, these follow a folder that is a link to another disk.
    patterns = ("*/" * depth + f"[!.]*.{type}" for depth in range(3) for type in ("parquet", "csv"))
    for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
        if path.parent != removals.folder(space) and path not in ledgers:
            yield path


def _is_curates(table: Manifest, space: Workspace) -> bool:
    """Whether it is whole, and where its stage wrote it. Another program keeps no checksum."""
    try:
        table.verify()
        step = table.record.step
        if step == ledger_file.STEP:
            return table.path.parent == LedgerFile(space, table.record.kind).folder_of_earlier
        name = table.name if step in ("ingest", "balance") else table.record.kind
        places = [stage.output(space, name).path for stage in STAGES if stage.name == step]
        is_in_place = table.path in places or OutputFolder(table.path.parent).lists(table.path.name)
        return is_in_place and table.is_under_its_own_name()
    except DamagedError:
        return False


def _filter(table: Manifest, removal: Removal) -> None:
    rows = table.read()
    record = table.record
    taken = removal.takes(rows, record.kind)
    removal.count(table.path, int(taken.sum()))
    if not taken.any():
        return
    if taken.all():
        removal.delete(table.path)
        return
    gone = rows.filter(taken)
    if "corrections" in record.notes:
        ids = set(gone["sample_id"])
        kept = [each for each in record.notes["corrections"] if each["sample_id"] not in ids]
        record = replace(record, notes={**record.notes, "corrections": kept})
    location = table.location if record.step == "ingest" else None
    table.write(without_references(rows.filter(~taken), gone), record, location)
