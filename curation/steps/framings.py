"""The descriptors that a sample's photo would have if it were framed in another way."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from curation.core.downloads import YUNET, model_path
from curation.core.errors import CurateError
from curation.core.workers import Engine
from curation.sources.base import Region
from curation.steps.ingest.inspect import Request, inspect
from curation.steps.pictures import Roots, chunk_size, source_files

# In shares of the picture. Aligning finds the crops that lie between these.
HARD_CROPS = (
    Region(0.125, 0.125, 0.875, 0.875),
    Region(0.225, 0.225, 0.775, 0.775),
    *(Region(0, 0, 1, 0.8), Region(0, 0.2, 1, 1), Region(0, 0, 0.8, 1), Region(0.2, 0, 1, 1)),
)
_TYPES = pl.Schema({"sample_id": pl.String(), "kind": pl.String(), "descriptor": pl.Binary()})


def described_otherwise(
    rows: pl.DataFrame, roots: Roots, engine: Engine, crops: Sequence[Region] = ()
) -> pl.DataFrame:
    """Of each framed row its whole photo, of each unframed face that face, and these crops.

    Files that are gone or have changed are passed over.
    """
    rows = rows.drop_nulls("descriptor")
    finds_faces = len(rows.filter(pl.col("crop").is_null(), kind="face")) and _has_a_detector()
    asked = []
    for file, kind in zip(source_files(rows, roots), rows["kind"], strict=True):
        asked += [(file, kind, Request(0, file.path, crop, False)) for crop in crops]
        if file.crop:  # the whole may be one of many frames of a still camera
            asked.append((file, "scene", Request(0, file.path, None, False)))
        elif kind == "face" and finds_faces:
            asked.append((file, kind, Request(0, file.path, None, True)))
    if not asked:
        return pl.DataFrame(schema=_TYPES)
    size = chunk_size(rows)
    chunks = (asked[start : start + size] for start in range(0, len(asked), size))
    with engine.start(len(rows)) as workers:
        done = workers.map(inspect, ([request for _, _, request in chunk] for chunk in chunks))
        findings = [each for chunk in done for each in chunk]
    described = [
        (file.sample_id, kind, found.get("descriptor"))
        for (file, kind, _), found in zip(asked, findings, strict=True)
        if found.get("sha256") == file.sha256
    ]
    return pl.DataFrame(described, _TYPES, orient="row").drop_nulls()


def _has_a_detector() -> bool:
    with suppress(CurateError):  # an erasure does not wait for a model
        return bool(model_path(YUNET))
    return False
