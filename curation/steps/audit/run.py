"""A trained run's estimates of a manifest's pictures, by its model.onnx and without torch."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import polars as pl
import pyarrow as pa

from curation.core.files import file_sha256
from curation.core.images import Picture
from curation.core.networks import Estimator
from curation.core.schema import CROP, Kind
from curation.core.workers import Engine
from curation.steps.pictures import Roots, SourceFile, map_files

VERSION = 1
ESTIMATES = pa.schema(
    [("sha256", pa.string()), ("crop", CROP), ("age", pa.float32()), ("female", pa.float32())]
)
"""What a run makes of a crop: an age in years and a probability. One that it lacks is null."""


def require_model(model: Path, kind: Kind) -> None:
    """Stop unless this is an age or gender model for this kind of picture."""
    _estimator(model, file_sha256(model), kind)


def estimate(
    rows: pl.DataFrame, model: Path, kind: Kind, roots: Roots, engine: Engine
) -> pl.DataFrame:
    """A row of `ESTIMATES` for each row."""
    on_chunk = partial(_estimate_chunk, model.absolute(), file_sha256(model), kind)
    found = map_files(on_chunk, rows, roots, engine, "Asking the run")
    return rows.select(
        "sha256",
        "crop",
        age=pl.Series([each.get("age") for each in found], dtype=pl.Float32),
        female=pl.Series([each.get("female") for each in found], dtype=pl.Float32),
    )


def _estimate_chunk(
    model: Path, digest: str, kind: Kind, files: Sequence[SourceFile]
) -> list[dict[str, float]]:
    estimator = _estimator(model, digest, kind)
    pictures = []
    for file in files:
        region = estimator.card.preprocessing.region(Picture(file.read()), file.crop)
        pictures.append(estimator.card.picture(region))
    return estimator(pictures)


@lru_cache(maxsize=1)
def _estimator(model: Path, digest: str, kind: Kind) -> Estimator:
    """`digest` is part of the key, because a run can be trained again under its name."""
    return Estimator(model, kind)
