"""One removal: which rows it takes, and the account of what it did to each output."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from curation.core import identity
from curation.core.outputs import OutputFolder
from curation.core.schema import Kind
from curation.steps import erasure
from curation.steps.frames import MANIFEST_TYPES, person, source_of
from curation.workflow.engine.workspace import Workspace

_ID_COLUMNS = ("sample_id", "sample_a", "sample_b")


@dataclass
class Removal:
    space: Workspace
    source: str | None
    """The source that is dropped. Any other removal is an erasure."""
    removed: pl.DataFrame
    """The ledgers' entries of what goes, with `kind` and `is_present`."""
    staying: pl.DataFrame
    """Their other entries."""
    marks: pl.DataFrame
    rows: dict[str, int] = field(default_factory=dict)
    """How many rows were taken out of each output."""
    deleted: list[str] = field(default_factory=list)
    """The outputs that were deleted whole."""
    left: list[str] = field(default_factory=list)
    """Files that may hold the samples, but that curate cannot show to be its own."""

    @cached_property
    def files(self) -> pl.Series:
        """The hashes of the files in which nobody stays."""
        return self.removed.join(self.staying, on="sha256", how="anti")["sha256"].drop_nulls()

    def takes(self, table: pl.DataFrame, kind: Kind) -> pl.Series:
        """Which rows of any table go: by their pictures, or by their ids if it has no more."""
        if self.source:
            sources = [source_of(name) for name in _ID_COLUMNS if name in table]
            sources += [pl.col("source")] * ("source" in table)
            of_source = pl.any_horizontal(each.eq_missing(self.source) for each in sources)
            return table.select(of_source).to_series()
        if "descriptor" not in table and "sha256" not in table:
            ids = [pl.col(name).is_in(self._ids.implode()) for name in _ID_COLUMNS if name in table]
            return table.select(pl.any_horizontal(ids)).to_series()
        absent = (name for name in identity.COLUMNS if name not in table)
        table = table.with_columns(
            *(pl.lit(None, MANIFEST_TYPES[name]).alias(name) for name in absent), kind=pl.lit(kind)
        )
        taken = erasure.is_among(self.removed, self.staying, table)
        if {"source", "subject_id"} <= set(table.columns):
            table = table.with_columns(person())
        return taken | erasure.is_erased_person(self.marks, table) if "person" in table else taken

    @cached_property
    def _ids(self) -> pl.Series:
        """Those that the removed pictures have or had, unless another picture has them now."""
        ids = pl.concat(
            [self.removed["sample_id"], self.removed["former_ids"].drop_nulls().explode()]
        )
        return ids.filter(~ids.is_in(self.staying["sample_id"].implode())).drop_nulls()

    def count(self, path: Path, rows: int) -> None:
        if rows:
            self.rows[self.space.relative(path)] = rows

    def delete(self, path: Path) -> None:
        """Delete a file that is shown to be curate's."""
        OutputFolder(path.parent, [path.name]).remove([path.name])
        self.deleted.append(self.space.relative(path))

    def delete_if_unchanged(self, path: Path, folder: OutputFolder) -> None:
        name = path.relative_to(folder.path).as_posix()
        if folder.is_ours(name):
            folder.remove([name])
            self.deleted.append(self.space.relative(path))
        else:
            self.leave(path)

    def leave(self, path: Path) -> None:
        self.left.append(self.space.relative(path))


def without_references(rows: pl.DataFrame, gone: pl.DataFrame) -> pl.DataFrame:
    """The rows with nothing of the `gone` ones in `duplicate_of` or as the name of a group."""
    names = [gone[name] for name in ("sample_id", "subject_id") if name in gone]
    if "duplicate_of" in rows:
        stays = ~pl.col("duplicate_of").is_in(gone["sample_id"].implode())
        rows = rows.with_columns(duplicate_of=pl.when(stays).then("duplicate_of"))
    if "group_id" in rows:
        is_a_subject = pl.col("group_id").is_in(rows["subject_id"].implode())
        stays = ~pl.col("group_id").is_in(pl.concat(names).implode()) | is_a_subject
        first = pl.col("sample_id").min().over("group_id")
        rows = rows.with_columns(group_id=pl.when(~stays).then(first).otherwise("group_id"))
    return rows
