"""An evaluation's `predictions.parquet`: a row for each scored sample. It names nobody.

With further labels it also has `labels`, as the shards do, and for each `estimated_NAME`: the
probability of yes, or the likeliest class. Then `NAME_probabilities` has those of all classes.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from curation.core.errors import DamagedError
from curation.core.formats.checksums import BLANK_SEAL, seal, seal_holds
from curation.core.formats.modelcard import output_name
from curation.core.formats.runs import RUN_FORMAT, as_current
from curation.core.formats.shards import Shards
from curation.core.label_numbers import Values, answers, is_binary, is_known, unknown
from curation.core.labels import GENDER, Label, further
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
_DECLARATION = b"label"  # in the metadata of a further label's column of probabilities


def shareable_labels(shards: Shards, split: Split) -> pa.Table:
    """The columns of a split that predictions are made from."""
    return shards.shared_labels(split, [*LABELS, "labels", "subject_id", "parent_id", "descriptor"])


def prediction_rows(
    labels: pa.Table,
    rows: NDArray[np.intp],
    outputs: Mapping[str, Values],
    estimated: Iterable[Label],
) -> pa.Table:
    """These rows of `shareable_labels`, with their estimates.

    Args:
        outputs: Named and shaped as a model's. NaN means none.
        estimated: The labels that they are of.
    """
    nothing = np.full(len(rows), np.nan, np.float32)
    interval = outputs.get("age_interval", np.column_stack([nothing, nothing]))
    estimates = [outputs.get("age", nothing), outputs.get("female", nothing), *interval.T]
    columns = labels.select(LABELS).take(rows).columns
    table = pa.table([*columns, *map(_column, estimates), rows], schema=SCHEMA)
    others = further(estimated)
    if others:
        table = table.append_column("labels", labels["labels"].take(rows))
    for label in others:
        chances = outputs[label.name]
        if not is_binary(label):
            words = [label.words[each] if each >= 0 else None for each in answers(chances)]
            table = table.append_column(f"estimated_{label.name}", pa.array(words, pa.string()))
        column = _column(chances)
        metadata = {_DECLARATION: json.dumps(label.stored())}
        field = pa.field(_chances_column(label), column.type, metadata=metadata)
        table = table.append_column(field, column)
    return table


def chances_in(predictions: pa.Table) -> dict[Label, Values]:
    """The estimates of gender, and of each further label that the predictions have."""
    notes = (field.metadata or {} for field in predictions.schema)
    others = Label.all_from(
        json.loads(each[_DECLARATION]) for each in notes if _DECLARATION in each
    )
    found = {}
    for label in (GENDER, *others):
        column = predictions[_chances_column(label)]
        found[label] = unknown(label, len(column))
        known = column.is_valid().to_numpy()
        if known.any():
            found[label][known] = column.drop_null().to_pylist()
    return found


def _chances_column(label: Label) -> str:
    return f"estimated_{output_name(label)}" if is_binary(label) else f"{label.name}_probabilities"


def _column(values: Values) -> pa.Array:
    if values.ndim == 1:
        return pa.array(values, pa.float32(), mask=~is_known(values))
    return pa.array(values.tolist(), pa.list_(pa.float32()), mask=~is_known(values))


@dataclass(frozen=True)
class Predictions:
    rows: pa.Table
    about: Mapping[str, Any]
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
        header = as_current(json.loads(rows.schema.metadata[b"curate"]), path)
        if "about" not in header:  # another of curate's files
            raise damaged(path)
        return cls(rows.replace_schema_metadata(), header["about"], header["inputs"])


def damaged(path: Path) -> DamagedError:
    return DamagedError(
        f'{path} is damaged: its checksum fails. Copy it again, or repeat "curate evaluate".'
    )
