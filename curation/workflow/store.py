"""A manifest on disk: its rows, and the record of how they were made."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from curation.core.errors import DataError, first_few
from curation.core.files import json_sha256, replacing
from curation.core.formats.schema import FORMAT_VERSION, MANIFEST, PAIRS, Kind
from curation.steps.frames import MANIFEST_TYPES, PAIR_TYPES

_ROW_GROUP = 65_536


@dataclass(frozen=True)
class Record:
    """What made an output. It is current while a new run would have the same step, version, settings and inputs."""

    step: str
    version: int
    kind: Kind
    settings: dict[str, Any]
    inputs: dict[str, str]
    notes: dict[str, Any] = field(default_factory=dict)
    """What the step saw that no row tells."""

    def difference(self, wanted: "Record") -> str | None:
        """Why an output with this record is stale, or None."""
        if (self.step, self.version) != (wanted.step, wanted.version):
            return "it was made by another version of curate"
        for what, old, new in (
            ("setting", self.settings, wanted.settings),
            ("input", self.inputs, wanted.inputs),
        ):
            if changed := sorted(
                key for key in old.keys() | new.keys() if old.get(key) != new.get(key)
            ):
                return f"its {what} {first_few(changed)} changed"
        return None


@dataclass(frozen=True)
class Location:
    """Where a source's files are. It is no part of any digest."""

    root: str
    given: list[str]


@dataclass(frozen=True)
class Manifest:
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def record(self) -> Record:
        return Record(**self._metadata()["record"])

    @property
    def location(self) -> Location:
        return Location(**self._metadata()["location"])

    def digest(self) -> str:
        """Of the rows as they are on disk, so an edit by hand changes it too, and of the settings."""
        settings, digest = self.record.settings, hashlib.sha256()
        with self.path.open("rb") as file:
            remaining = file.seek(-8, 2) - int.from_bytes(
                file.read(4), "little"
            )  # all but Parquet's footer
            file.seek(0)
            while block := file.read(min(remaining, 2**20)):
                digest.update(block)
                remaining -= len(block)
        return json_sha256([digest.hexdigest(), settings])

    def why_stale(self, wanted: Record) -> str | None:
        if not self.path.exists():
            return "it is missing"
        try:
            return self.record.difference(wanted)
        except DamagedManifestError:
            return "it is damaged"

    def read(self, *columns: str) -> pl.DataFrame:
        types = PAIR_TYPES if self.record.step == "dedupe" else MANIFEST_TYPES
        try:
            rows = pl.read_parquet(
                self.path, columns=list(columns or types), glob=False, hive_partitioning=False
            )
            return rows.select(pl.col(name).cast(types[name]) for name in columns or types)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(error) from error

    def write(self, rows: pl.DataFrame, record: Record, location: Location | None = None) -> None:
        about = {
            "format_version": FORMAT_VERSION,
            "record": asdict(record),
            "location": location and asdict(location),
        }
        schema = (PAIRS if record.step == "dedupe" else MANIFEST).with_metadata(
            {"curate": json.dumps(about)}
        )
        with (
            replacing(self.path) as partial,
            pq.ParquetWriter(partial, schema, compression="zstd") as file,
        ):
            for group in rows.select(schema.names).iter_slices(_ROW_GROUP):
                file.write_table(group.rechunk().to_arrow().cast(schema))

    def _metadata(self) -> Any:
        try:
            about = json.loads((pq.read_metadata(self.path).metadata or {})[b"curate"])
        except KeyError:
            raise self._damaged("it has no record of how it was made") from None
        except (pa.ArrowException, OSError, ValueError) as error:
            raise self._damaged(error) from error
        if about["format_version"] > FORMAT_VERSION:
            raise DataError(
                f"{self.path} was written by a newer curate (format {about['format_version']}). Upgrade."
            )
        return about

    def _damaged(self, cause: object) -> DataError:
        first_line = str(cause).partition("\n")[0]
        return DamagedManifestError(
            f"{self.path} is not a whole curate manifest ({first_line}). Delete it, or rerun the command that wrote it."
        )


class DamagedManifestError(DataError):
    pass
