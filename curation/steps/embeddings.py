"""Embedding a manifest's faces, with a cache so that each picture is read once.

The cache is a folder under `.curate/`, of sealed Parquet files that are only ever added or replaced
whole. A file that is damaged is deleted, and its faces are embedded again.
"""

import hashlib
import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation.core.downloads import YUNET, model_path
from curation.core.files import file_sha256, json_sha256, replacing
from curation.core.formats.checksums import BLANK_SEAL, seal, seal_holds
from curation.core.images import Picture
from curation.core.vision import embeddings
from curation.core.vision.faces import FaceDetector
from curation.core.vision.framing import Crop
from curation.core.workers import Engine, progress
from curation.steps.pictures import Roots, SourceFile, chunk_size, source_files

VERSION = 1  # raise that of `people` with it
FOLDER = "embeddings"
COLUMNS = ("sample_id", "source", "path", "sha256", "width", "height", "crop", "flags")
CHECKPOINT = 4096  # faces; a kill loses no more than these

_FOUND = pl.Schema({"vector": pl.Binary(), "norm": pl.Float32(), "framed": pl.Boolean()})
_TYPES = pl.Schema({"key": pl.Binary(), "sha256": pl.String(), **_FOUND})
# A face takes the network as long as about this many pictures take to decode.
_COST_IN_PICTURES = 4
_per_thread = threading.local()


class Embedded(NamedTuple):
    """The embeddings of some rows, in their order."""

    vectors: embeddings.Embeddings
    norms: NDArray[np.float32]
    """Of the network's outputs, before they were scaled to one length."""
    framed: NDArray[np.bool_]
    """False where no face was found. The vector is then of the whole picture, and is nobody's."""


class _Job(NamedTuple):
    file: SourceFile
    find_face: bool


def embed(rows: pl.DataFrame, roots: Roots, engine: Engine, cache: Path) -> Embedded:
    """Embed each row's face, reading only the pictures that the cache does not know.

    A row that was ingested with `--framing none` is framed by the detector, for this purpose only.

    Args:
        rows: Rows whose pictures could be read, with at least `COLUMNS`.
        roots: Each source's folder.
        engine: Where the network runs.
        cache: The workspace's `.curate/`.
    """
    folder = cache / FOLDER
    no_face = pl.col("flags").list.contains("no_face").fill_null(False)
    rows = rows.select(*COLUMNS, find_face=pl.col("crop").is_null() & ~no_face)
    rows = rows.with_columns(key=_keys(rows))
    parts = [pl.DataFrame(schema=_TYPES), *(part for _, part in _stored(folder))]
    new = rows.join(pl.concat(parts), on="key", how="anti", maintain_order="left")
    for part in _embed_in_parts(new.filter(pl.col("key").is_first_distinct()), roots, engine):
        _store(part, folder)
        parts.append(part)
    known = pl.concat(parts).unique("key")
    found = rows.select("key").join(known, on="key", how="left", maintain_order="left")
    vectors = np.frombuffer(b"".join(found["vector"]), np.int8).reshape(-1, embeddings.LENGTH)
    return Embedded(vectors, found["norm"].to_numpy(), found["framed"].to_numpy())


def forget_all_but(cache: Path, sha256s: Collection[str]) -> int:
    """Erase the embeddings of all other pictures, and return how many there were."""
    folder = cache / FOLDER
    wanted = pl.col("sha256").is_in(pl.Series(list(sha256s), dtype=pl.String).implode())
    erased = 0
    for path, part in _stored(folder):
        kept = part.filter(wanted)
        if len(kept) < len(part):
            _store(kept, folder)
            path.unlink()
            erased += len(part) - len(kept)
    return erased


def _keys(rows: pl.DataFrame) -> pl.Series:
    """A digest of all that an embedding depends on: the model, the picture and the crop."""
    if rows.is_empty():
        return pl.Series(dtype=pl.Binary)
    model = json_sha256([VERSION, *map(file_sha256, embeddings.model_files())])
    keys = [
        hashlib.sha256(repr((model, *row)).encode()).digest()[:16]
        for row in rows.select("sha256", "crop", "find_face").iter_rows()
    ]
    return pl.Series(keys, dtype=pl.Binary)


def _stored(folder: Path) -> Iterator[tuple[Path, pl.DataFrame]]:
    for half_written in folder.glob(".*.partial"):
        half_written.unlink()
    for path in sorted(folder.glob("*.parquet")):
        if seal_holds(path):
            yield path, pl.read_parquet(path.read_bytes())
        else:
            path.unlink()


def _store(part: pl.DataFrame, folder: Path) -> None:
    if part.is_empty():
        return
    name = hashlib.sha256(b"".join(part["key"])).hexdigest()[:16]
    with replacing(folder / f"{name}.parquet") as partial:
        with partial.open("wb") as file:
            part.write_parquet(file, metadata={"seal": BLANK_SEAL})
        seal(partial)


def _embed_in_parts(rows: pl.DataFrame, roots: Roots, engine: Engine) -> Iterator[pl.DataFrame]:
    """The cache's rows for these faces, about `CHECKPOINT` at a time."""
    if rows.is_empty():
        return
    if rows["find_face"].any():
        model_path(YUNET, embeddings.WITHOUT_PEOPLE)  # one download, not one a worker
    chunks = (
        list(map(_Job, source_files(chunk, roots), chunk["find_face"]))
        for chunk in rows.iter_slices(min(chunk_size(rows), 64))
    )
    stored = 0
    pending: list[tuple[bytes, float, bool]] = []
    with (
        engine.start(_COST_IN_PICTURES * len(rows)) as workers,
        progress("Embedding faces", len(rows), "face") as bar,
    ):
        for found in workers.map(_embed_chunk, chunks):
            pending += found
            bar.update(len(found))
            if len(pending) >= CHECKPOINT or stored + len(pending) == len(rows):
                names = rows.slice(stored, len(pending)).select("key", "sha256")
                yield names.hstack(pl.DataFrame(pending, _FOUND, orient="row"))
                stored += len(pending)
                pending = []


def _embed_chunk(jobs: Sequence[_Job]) -> list[tuple[bytes, float, bool]]:
    """Each face's vector and norm, and whether it was framed."""
    files = embeddings.model_files()
    if getattr(_per_thread, "files", None) != files:
        _per_thread.embedder = embeddings.FaceEmbedder(*files)
        _per_thread.detector = None
        _per_thread.files = files
    found = []
    for file, find_face in jobs:
        picture = Picture(file.read())
        face = _detected(picture) if find_face else file.crop
        output = _per_thread.embedder.run(embeddings.network_input(picture, face))
        found.append((*embeddings.as_bytes(output), face is not None))
    return found


def _detected(picture: Picture) -> Crop | None:
    if _per_thread.detector is None:
        _per_thread.detector = FaceDetector(model_path(YUNET, embeddings.WITHOUT_PEOPLE))
    face = _per_thread.detector.main_face(picture.pixels())
    if face is None or not 4 <= face.crop.width <= 2 * max(picture.width, picture.height):
        return None
    crop: Crop = face.crop
    return crop
