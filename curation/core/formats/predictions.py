"""An evaluation's `predictions.parquet`: a row for each scored sample. It names nobody."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from curation.core.errors import DamagedError
from curation.core.formats.checksums import BLANK_SEAL, seal, seal_holds
from curation.core.formats.shards import Shards
from curation.core.formats.versions import RUN_FORMAT
from curation.core.schema import MANIFEST, Split

LABELS = (
    *("sample_id", "source", "group_id", "sha256"),
    *("age", "age_min", "age_max", "gender", "attributes"),
)
ESTIMATES = ("estimated_age", "estimated_female", "age_low", "age_high")
SCHEMA = pa.schema(
    [
        *((name, MANIFEST.field(name).type) for name in LABELS),
        *((name, pa.float32()) for name in ESTIMATES),
        ("row", pa.int64()),  # its place in the shards' split
    ]
)


def shareable_labels(shards: Shards, split: Split) -> pa.Table:
    """The columns of a split that predictions are made from."""
    return shards.shared_labels(split, [*LABELS, "subject_id", "parent_id", "descriptor"])


def prediction_rows(
    labels: pa.Table, rows: NDArray[np.intp], estimates: Mapping[str, ArrayLike]
) -> pa.Table:
    """These rows of `shareable_labels`, with their `ESTIMATES`, in which NaN means none."""
    columns = labels.select(LABELS).take(rows).columns
    for name in ESTIMATES:
        values = np.asarray(estimates[name], np.float32)
        columns.append(pa.array(values, mask=np.isnan(values)))
    return pa.table([*columns, rows], schema=SCHEMA)


@dataclass(frozen=True)
class Predictions:
    rows: pa.Table
    about: dict[str, Any]
    """The split, the shards' digest and the counts of rows, as `metrics.json` begins."""
    inputs: str | None = None
    """A digest of all that a run's estimates depend on. A table's have none."""

    def write(self, path: Path) -> None:
        header = RUN_FORMAT.stamp({"about": self.about, "inputs": self.inputs, "seal": BLANK_SEAL})
        rows = self.rows.replace_schema_metadata({"curate": json.dumps(header)})
        pq.write_table(rows, path, compression="zstd")
        seal(path)

    @classmethod
    def read(cls, path: Path) -> Self:
        if not seal_holds(path):
            raise damaged(path)
        with pq.ParquetFile(path) as file:
            rows = file.read()
        header = RUN_FORMAT.migrate(json.loads(rows.schema.metadata[b"curate"]), path)
        if "about" not in header:  # another of curate's files
            raise damaged(path)
        return cls(rows.replace_schema_metadata(), header["about"], header["inputs"])


def damaged(path: Path) -> DamagedError:
    return DamagedError(
        f'{path} is damaged: its checksum fails. Copy it again, or repeat "curate evaluate".'
    )
