"""Taking removed samples out of everything that a workspace has stored.

Outputs are filtered, not made again, so this needs none of the sources' files.
"""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from curation.core.errors import DamagedError, DataError
from curation.core.files import file_sha256, write_text
from curation.core.formats import runs
from curation.core.formats.predictions import Predictions
from curation.core.formats.schema import KINDS, SPLITS
from curation.core.formats.shards import CARD_NAME, INDEX_NAME, SUMS_NAME, Shards
from curation.core.outputs import OutputFolder, output_file
from curation.report.card import dataset_card
from curation.steps import embeddings, erasure
from curation.steps.ingest import findings
from curation.steps.shard import open_writer
from curation.steps.split import lists
from curation.workflow import removals
from curation.workflow.commands.report import is_report_without_receipt
from curation.workflow.evaluations import OF_TABLES
from curation.workflow.ledgerfile import LedgerFile
from curation.workflow.shardfolder import ShardFolder, write_card
from curation.workflow.stages.ingest import describe_source
from curation.workflow.stages.validate import ValidationFile
from curation.workflow.store import Manifest
from curation.workflow.workspace import Workspace


@dataclass
class Purge:
    space: Workspace
    marks: pl.DataFrame
    known_files: pl.Series
    """The hashes of the pictures that are judged by their bytes, whatever id they have had."""
    rows: dict[str, int] = field(default_factory=dict)
    """How many rows were taken out of each manifest and set of shards."""
    deleted: list[str] = field(default_factory=list)
    """The outputs that were deleted whole."""
    left: list[str] = field(default_factory=list)
    """Files that may hold the samples, but that curate cannot show to be its own."""

    def run(self, sha256s: pl.Series) -> None:
        """The sources' manifests come last, so that a run that is cut short can be repeated."""
        self._caches(sha256s)
        self._reports()
        self._evaluations()
        tables = list(self._tables())
        sources = [each.path for each in self.space.sources().values()]
        ledgers = [LedgerFile(self.space, kind).manifest.path for kind in KINDS]
        for table in tables:
            if table.path not in sources + ledgers:
                self._table(table)
        for index in sorted(self.space.folder.glob("shards/[!.]*")):
            self._shards(ShardFolder(index))
        for kind in KINDS:
            self._list_of_format_1(LedgerFile(self.space, kind).list_of_format_1)
        for table in tables:
            if table.path in sources + ledgers:
                self._table(table)

    def _caches(self, sha256s: pl.Series) -> None:
        """The two costly caches lose these pictures. The others are deleted."""
        cache = self.space.cache
        others = self.known_files.filter(~self.known_files.is_in(sha256s.implode()))
        embeddings.forget_all_but(cache, others)
        for folder in cache.glob("ingest/*"):
            if erasure.is_marked(self.marks, "source", pl.Series([folder.name])).any():
                shutil.rmtree(folder)
            else:
                findings.forget(folder, sha256s)
        for folder in cache.iterdir():
            if folder.is_dir() and folder.name not in ("ingest", embeddings.FOLDER):
                shutil.rmtree(folder)

    def _reports(self) -> None:
        for page in sorted(self.space.reports().glob("*/index.html")):
            folder = OutputFolder(page.parent, [page.name] * is_report_without_receipt(page))
            if folder.is_ours(page.name):
                self._delete(page)
            else:
                self.left.append(self.space.relative(page))
        for path in sorted(self.space.reports().glob("*/validation.json")):
            if ValidationFile(path).holds_checks():
                self._delete(path)

    def _evaluations(self) -> None:
        """Predictions and sheets of worst errors go if they may hold the samples. Scores stay."""
        of_runs = sorted(self.space.folder.glob("runs/*"))
        of_tables = sorted(self.space.reports(OF_TABLES).glob("*"))
        for folder in filter(Path.is_dir, [*of_runs, *of_tables]):
            output = runs.run_outputs(folder)
            for kind in (runs.WORST_ERRORS, runs.PREDICTIONS):  # the second tells of the first
                for name in runs.evaluation_files(folder, kind):
                    path = folder / name
                    if not self._may_hold_removed(path.with_name(runs.PREDICTIONS)):
                        continue
                    if output.is_ours(name):
                        output.remove([name])
                        self.deleted.append(self.space.relative(path))
                    else:
                        self.left.append(self.space.relative(path))

    def _may_hold_removed(self, predictions: Path) -> bool:
        try:
            rows = Predictions.read(predictions).rows.select(["sample_id", "sha256"])
        except (DataError, FileNotFoundError):
            return True
        return erasure.names_removed(self.marks, pl.DataFrame(rows), self.known_files).any()

    def _tables(self) -> Iterator[Manifest]:
        """Every table of any stage, whatever its columns."""
        folder = self.space.folder / "manifests"
        # Unlike rglob, these follow a folder that is a link to another disk.
        patterns = ("*/" * depth + "[!.]*.parquet" for depth in range(3))
        for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
            table = Manifest(path)
            if path.parent == removals.folder(self.space) or not table.exists():
                continue
            try:
                table.verify()
            except DamagedError:
                self._delete(path)
                continue
            if table.is_under_its_own_name():
                yield Manifest(path, pq.read_schema(path).remove_metadata())
            else:
                self.left.append(self.space.relative(path))

    def _table(self, table: Manifest) -> None:
        rows = table.read()
        staying = rows.filter(~erasure.names_removed(self.marks, rows, self.known_files))
        if len(staying) == len(rows):
            return
        self.rows[self.space.relative(table.path)] = len(rows) - len(staying)
        if staying.is_empty():
            self._delete(table.path)
            return
        record = table.record
        if "corrections" in record.notes:
            corrected = record.notes["corrections"]
            ids = pl.Series([each["sample_id"] for each in corrected], dtype=pl.String)
            marked = erasure.is_marked_id(self.marks, ids)
            kept = [each for each, gone in zip(corrected, marked, strict=True) if not gone]
            record = replace(record, notes={**record.notes, "corrections": kept})
        location = table.location if record.step == "ingest" else None
        table.write(erasure.without_references(self.marks, staying), record, location)

    def _shards(self, folder: ShardFolder) -> None:
        if not folder.path.is_dir():
            return
        folder.discard_unfinished()
        if not folder.exists():
            return
        name = self.space.relative(folder.path)
        try:
            shards = Shards.open(folder.path)
            columns = ["sample_id", "parent_id", "group_id", "sha256"]
            labels = pl.concat(pl.DataFrame(shards.labels(split, columns)) for split in SPLITS)
        except DamagedError:
            labels = pl.DataFrame()
        staying = labels.filter(~erasure.names_removed(self.marks, labels, self.known_files))
        if staying.is_empty():
            folder.files().remove()
            self.deleted.append(name)
            return
        regrouped = erasure.without_references(self.marks, staying)
        if not regrouped.equals(labels):
            self.rows[name] = len(labels) - len(staying)
            self._rewrite_shards(folder, shards, regrouped)

    def _rewrite_shards(self, folder: ShardFolder, shards: Shards, staying: pl.DataFrame) -> None:
        group_of = dict(staying.select("sample_id", "group_id").iter_rows())
        output = folder.files()
        with output.replacing_all() as staging:
            files = []
            for file in shards.files:
                path = staging / file.path
                rows = _copy_shard(shards.checked(file), path, group_of)
                if rows:
                    files.append(replace(file, rows=rows, sha256=file_sha256(path)))
                else:
                    path.unlink()
            sources = sorted({sample_id.partition("/")[0] for sample_id in group_of})
            origins = {name: origin for name, origin in shards.origins.items() if name in sources}
            shards = replace(shards, files=tuple(files), origins=origins)
            write_text(staging / INDEX_NAME, shards.index_text())
            write_text(staging / SUMS_NAME, shards.sums_text())
            manifest = self.space.manifest(folder.path.name)
            if output.is_ours(CARD_NAME) and manifest.exists():
                described = [describe_source(name, shards.kind, self.space) for name in sources]
                write_card(staging / CARD_NAME, dataset_card(shards, manifest.read(), described))

    def _list_of_format_1(self, path: Path) -> None:
        if not path.is_file():
            return
        listed = lists.read(path).select(sample_id="name", split="split")
        staying = listed.filter(~erasure.is_marked_id(self.marks, listed["sample_id"]))
        if staying.is_empty():
            self._delete(path)
        elif len(staying) < len(listed):
            with output_file(path, proven=True) as partial:
                staying.write_csv(partial)

    def _delete(self, path: Path) -> None:
        OutputFolder(path.parent, [path.name]).remove([path.name])
        self.deleted.append(self.space.relative(path))


def _copy_shard(old: Path, new: Path, group_of: dict[str, str]) -> int:
    """Copy the rows of these samples, each with its group's present id, and count them."""
    written = 0
    with pq.ParquetFile(old) as reader, open_writer(new, reader.schema_arrow) as writer:
        for number in range(reader.num_row_groups):
            rows = reader.read_row_group(number)
            rows = rows.filter(
                pa.array([each in group_of for each in rows["sample_id"].to_pylist()])
            )
            if len(rows):
                groups = pa.array([group_of[each] for each in rows["sample_id"].to_pylist()])
                place = rows.schema.get_field_index("group_id")
                writer.write_table(rows.set_column(place, rows.schema.field(place), groups))
                written += len(rows)
    return written
