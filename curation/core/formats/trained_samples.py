"""A run's `samples.parquet`: what was in each split of its shards, without pictures or names."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from curation.core.formats import runs
from curation.core.formats.checksums import BLANK_SEAL
from curation.core.formats.schema import SPLITS
from curation.core.formats.shards import Shards
from curation.core.formats.versions import RUN_FORMAT
from curation.core.pseudonyms import Origin, origin_in_format_1, person_keys, sample_pseudonym
from curation.core.sharing import share

IDENTIFIERS = ("sample_id", "sha256", "subject_id", "group_id")
_IN_TRAIN = pc.field("split") == "train"

OriginOf = Callable[[str], Origin]


@dataclass(frozen=True)
class TrainedSamples:
    train: pa.Table
    held_out: pa.Table
    origins: dict[str, Origin]

    @classmethod
    def of(cls, shards: Shards) -> Self:
        tables = []
        for split in SPLITS:
            table = shards.shareable(shards.labels(split, [*IDENTIFIERS, "descriptor"]))
            tables.append(table.append_column("split", pa.repeat(split, len(table))))
        rows = pa.concat_tables(tables)
        return cls(rows.filter(_IN_TRAIN), rows.filter(~_IN_TRAIN), shards.origins)

    def after(self, earlier: "TrainedSamples", seen: NDArray[np.bool_]) -> "TrainedSamples":
        """What a model has seen that was first trained on `earlier`.

        Args:
            earlier: The samples of that run.
            seen: Which rows of `held_out` it was trained on. They are held out no longer.
        """
        sources = {each.partition("/")[0] for each in earlier.train["sample_id"].to_pylist()}
        origins = {source: earlier.origin(source) for source in sorted(sources)}
        before = earlier.train if earlier.origins else share(earlier.train, origins).rows
        both = pa.concat_tables([before.cast(self.train.schema), self.train])
        distinct = both.group_by(both.column_names, use_threads=False).aggregate([])
        return TrainedSamples(distinct, self.held_out.filter(~seen), origins | self.origins)

    def write(self, folder: Path) -> None:
        header = RUN_FORMAT.stamp({"origins": self.origins, "seal": BLANK_SEAL})
        rows = pa.concat_tables([self.train, self.held_out])
        rows = rows.replace_schema_metadata({"curate": json.dumps(header)})
        with runs.sealed_file(folder / runs.SAMPLES) as partial:
            pq.write_table(rows, partial, compression="zstd")

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / runs.SAMPLES
        runs.verify(path)
        try:
            with pq.ParquetFile(path) as file:
                rows = file.read()
        except (OSError, pa.ArrowException) as error:
            raise runs.damaged(path, error) from error
        stored = (rows.schema.metadata or {}).get(b"curate", '{"format_version": 1}')
        header = RUN_FORMAT.migrate(json.loads(stored), path)
        return cls(rows.filter(_IN_TRAIN), rows.filter(~_IN_TRAIN), header.get("origins", {}))

    def origin(self, source: str) -> Origin:
        return self.origins.get(source) or origin_in_format_1(source)

    def in_train(self, rows: pa.Table, origin_of: OriginOf) -> NDArray[np.bool_]:
        """Which rows share a sample, a file, a person or a group with train.

        Args:
            rows: Of a manifest or of shards, with any of the columns `IDENTIFIERS`.
            origin_of: The origin of each of their sources.
        """
        found = np.zeros(len(rows), bool)
        for column in set(IDENTIFIERS) & set(rows.column_names):
            trained = {key for keys in _keys(self.train, column, self.origin) for key in keys}
            shares_a_key = (not trained.isdisjoint(keys) for keys in _keys(rows, column, origin_of))
            found |= np.fromiter(shares_a_key, bool, len(rows))
        return found


def count_trained_on(folder: Path, rows: pa.Table) -> int:
    """How many of a manifest's rows the run in `folder` was trained on, finished or not.

    Args:
        folder: The run.
        rows: With `sample_id` and `sha256`. With `subject_id` as well, a row also counts if the
            run was trained on other pictures of its person.
    """
    known = TrainedSamples.read(folder)
    columns = [name for name in ("sample_id", "sha256", "subject_id") if name in rows.column_names]
    return int(known.in_train(rows.select(columns), known.origin).sum())


def _keys(rows: pa.Table, column: str, origin_of: OriginOf) -> Iterator[list[str]]:
    """What each of a column's values is compared by. A name and its pseudonym give the same."""
    for value in rows[column].to_pylist():
        if value is None:
            yield []
        elif column == "sha256":
            yield [value]
        elif column == "subject_id":
            yield person_keys(value, origin_of(value.partition("/")[0]))
        else:
            yield [sample_pseudonym(value)]
