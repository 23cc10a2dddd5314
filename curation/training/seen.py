"""What a run was trained on, kept so that a later test set can be cleared of it without the shards."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from curation.core.errors import DataError
from curation.core.files import replacing
from curation.core.formats.schema import SPLITS
from curation.core.formats.shards import Shards
from curation.core.vision import matching
from curation.core.vision.search import nearest_pairs

FILE_NAME = "samples.parquet"
_NAMES = ("sample_id", "sha256", "subject_id", "group_id")
# With no pictures to compare, the descriptor decides alone, and errs toward leaving a look-alike out.
SAME_PHOTO_COSINE = 0.92


def remember(shards: Shards, folder: Path) -> None:
    tables = []
    for split in SPLITS:
        for file in shards.files_of(split):
            table = shards.checked(file).read([*_NAMES, "descriptor"])
            tables.append(table.append_column("split", pa.repeat(split, len(table))))
    with replacing(folder / FILE_NAME) as partial:
        pq.write_table(
            pa.concat_tables(tables).replace_schema_metadata(), partial, compression="zstd"
        )


def trained_on(folder: Path, labels: pa.Table) -> NDArray[np.bool_]:
    """Which rows show a sample, a file, a subject or a photo of the run's train split."""
    try:
        known = pq.read_table(folder / FILE_NAME)
    except (OSError, pa.ArrowException) as error:
        raise DataError(
            f"{folder / FILE_NAME} is missing or damaged, so a leak cannot be ruled out."
        ) from error
    train, held_out = (
        known.filter((pc.field("split") == "train") == wanted) for wanted in (True, False)
    )

    def among(column: str, table: pa.Table) -> NDArray[np.bool_]:
        return np.asarray(pc.is_in(labels[column], table[column].drop_null()).to_numpy(), bool)

    seen = np.logical_or.reduce([among(column, train) for column in _NAMES])
    # The run's own val and test were compared with its train picture by picture, which is the better evidence.
    unsure = np.flatnonzero(~seen & ~among("sha256", held_out))
    if len(unsure):
        descriptors = matching.stack(
            [*labels["descriptor"].take(unsure).to_pylist(), *train["descriptor"].to_pylist()]
        )
        sides = (np.arange(len(descriptors)) >= len(unsure)).astype(np.int8)
        seen[unsure[nearest_pairs(descriptors, sides, SAME_PHOTO_COSINE, neighbours=1)[:, 0]]] = (
            True
        )
    return np.asarray(seen)
