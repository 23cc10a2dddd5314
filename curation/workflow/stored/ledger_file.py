"""`manifests/splits/KIND.parquet`: a kind's ledger, with the settings of its last split."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from curation.core import identity
from curation.core.errors import DamagedError
from curation.core.schema import Kind
from curation.steps.split import binding, corrections, ledger
from curation.steps.split.settings import SplitSettings
from curation.workflow.engine.store import Manifest, Record
from curation.workflow.engine.workspace import Workspace
from curation.workflow.stored import migrations

log = logging.getLogger(__name__)

STEP = "ledger"
VERSION = 2

_POOL_COLUMNS = (*ledger.ROW_COLUMNS, "subject_pseudonym", "split", "duplicate_of")


@dataclass(frozen=True)
class LedgerFile:
    """Where there is no such file, the pool stands for it."""

    space: Workspace
    kind: Kind

    @property
    def manifest(self) -> Manifest:
        return Manifest(self._folder / f"{self.kind}.parquet", ledger.SCHEMA)

    @property
    def folder_of_earlier(self) -> Path:
        return self._folder / "earlier"

    @property
    def _folder(self) -> Path:
        return self.space.folder / "manifests" / "splits"

    def stored_settings(self) -> dict[str, Any]:
        if self.manifest.exists():
            return self.manifest.record.settings
        pool = self.space.manifest(self.kind)
        return migrations.settings_of(pool) if pool.exists() else {}

    def digest(self) -> str:
        try:
            return self.manifest.digest() if self.manifest.exists() else "none"
        except DamagedError as error:
            raise DamagedError(
                f"{self.manifest.path}, the ledger of splits, is damaged. Restore it from a "
                "backup, or delete it: the samples in the pool then keep their splits."
            ) from error

    def read(self) -> tuple[pl.DataFrame, SplitSettings]:
        """The entries, and the settings that they were made with."""
        pool = self.space.manifest(self.kind)
        if self.manifest.exists():
            self.digest()
            entries = self.manifest.read()
            if migrations.lacks_pictures(self.manifest):
                with suppress(DamagedError):  # or missing
                    pictures = pool.read(*identity.COLUMNS)
                    keys = ["sample_id", "sha256"]
                    entries = _with_lines(entries.update(pictures, on=keys), pool)
            return entries, SplitSettings.from_stored(self.stored_settings())
        if pool.exists():
            try:
                entries = ledger.of_pool(pool.read(*_POOL_COLUMNS), pool.record.notes["methods"])
                return _with_lines(entries, pool), SplitSettings.from_stored(self.stored_settings())
            except DamagedError:
                log.warning("%s is damaged and has no ledger, so its splits are lost", pool.path)
        return migrations.listed_ledger(self.manifest.path), SplitSettings()

    def write(self, entries: pl.DataFrame, settings: SplitSettings) -> None:
        self.manifest.write(entries, self._record(settings))

    def keep(self, entries: pl.DataFrame, settings: SplitSettings) -> Path:
        """Store a ledger that is about to be replaced, under the next free number."""
        paths = (self.folder_of_earlier / f"{self.kind}-{number}.parquet" for number in count(1))
        path = next(path for path in paths if not path.exists())
        Manifest(path, ledger.SCHEMA).write(entries, self._record(settings))
        return path

    def _record(self, settings: SplitSettings) -> Record:
        return Record(STEP, VERSION, self.kind, settings.model_dump(mode="json"), {})


def _with_lines(entries: pl.DataFrame, pool: Manifest) -> pl.DataFrame:
    """Bind the corrections that the pool has applied.

    Where it does not say by which of a sample's ids a line named it, each of them counts.
    """
    types = pl.Schema({**corrections.TYPES, "key": pl.String()})
    lines = pl.DataFrame(pool.record.notes.get("corrections", []), types)
    named = entries.select(
        "sample_id", typed=pl.concat_list("sample_id", pl.col("former_ids").fill_null([]))
    )
    named = named.join(lines, on="sample_id", maintain_order="right").explode("typed")
    is_anothers = pl.col("typed").is_in(entries["sample_id"].implode())
    named = named.filter((pl.col("typed") == pl.col("sample_id")) | ~is_anothers)
    keys = pl.Series(binding.keys_of(named.with_columns(sample_id="typed")), dtype=pl.String)
    bound = named.with_columns(pl.col("key").fill_null(keys)).group_by("sample_id").agg(lines="key")
    return entries.update(bound, on="sample_id", maintain_order="left")
