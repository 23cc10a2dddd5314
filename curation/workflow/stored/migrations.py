"""Bringing older ledgers and removals up to date as they are read.

`core/formats/migrations/` does that for all else. These two take the steps' own logic.
"""

import hashlib
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from curation.core.errors import UsageError
from curation.core.vision import matching
from curation.steps import erasure
from curation.steps.frames import source_of
from curation.steps.split import ledger, lists
from curation.steps.split.groups import FILE
from curation.workflow.engine.store import Manifest

# A removal of format 2 has a row for each sample, file, person and source, one for each look-alike
# that was spared, and the fingerprint of each face or body.
_OLD_MARKS = pa.schema([("of", pa.string()), ("hash", pa.int64()), ("fingerprint", pa.binary())])
# A fingerprint says on which side of so many fixed planes a picture's descriptor lies. No
# descriptor can be made of it, so it is compared as it was.
_BITS = 512
_DIFFERING_BITS = {"face": 44, "body": 20}  # at most, between the fingerprints of one photo
_CELLS = 2**22  # numbers in memory at once


def lacks_pictures(ledger_file: Manifest) -> bool:
    """A ledger of format 2 has only its files' hashes. The pool beside it has the rest."""
    return ledger_file.record.version == 1


def settings_of(pool: Manifest) -> dict[str, object]:
    """In format 1, an imported list left out the samples that it did not name."""
    settings = pool.record.settings
    return {"unlisted": "exclude", **settings} if settings.get("imported") else settings


def listed_ledger(ledger_file: Path) -> pl.DataFrame:
    """Format 1 has no ledger, but keeps an imported list in its place."""
    path = ledger_file.with_suffix(".csv")
    if not path.is_file():
        return ledger.EMPTY
    return ledger.with_list(ledger.EMPTY, lists.read(path).select("split", sample_id="name"))


def upgraded_marks(marks: pl.DataFrame) -> pl.DataFrame:
    """The marks of an id or a file become those of a picture of which no more is known."""
    of = pl.col("of")
    return marks.with_columns(
        of.replace(["sample", "file"], "picture"),
        id_hash=pl.when(of == "sample").then("hash").otherwise("id_hash"),
        file_hash=pl.when(of == "file").then("hash").otherwise("file_hash"),
    )


def is_barred(removal: Manifest, rows: pl.DataFrame) -> pl.Series:
    """What only a removal of format 2 bars: a source's name, and the photos of its fingerprints."""
    marks = Manifest(removal.path, _OLD_MARKS).read()
    if erasure.is_marked(marks, "source", rows["source"].head(1)).any():
        raise UsageError(
            f"The source {rows['source'][0]} was removed. Take it out of any recipe that names it, "
            f"or, to have it back, delete {removal.path}."
        )
    return _has_a_fingerprint(marks, rows) & ~erasure.is_marked(marks, "look-alike", rows["sha256"])


def is_of_a_barred_source(marks: pl.DataFrame, sample_ids: pl.Series) -> pl.Series:
    sources = sample_ids.to_frame("id").select(source_of("id")).to_series()
    return erasure.is_marked(marks, "source", sources)


def _has_a_fingerprint(marks: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    matched = np.zeros(len(rows), bool)
    for kind, most in _DIFFERING_BITS.items():
        fingerprints = marks.filter(of=kind)["fingerprint"]
        some = rows.select("kind", "descriptor", FILE).with_row_index().drop_nulls()
        some = some.filter(kind=kind)
        if len(fingerprints) and len(some):
            matched[some["index"]] = _is_close(
                matching.stack(some["descriptor"]), fingerprints, most
            )
    return pl.Series(matched)


def _sides(descriptors: matching.Descriptors) -> NDArray[np.float32]:
    """1 or -1 for each plane. The products are of small integers, so the same on any machine."""
    noise = hashlib.shake_256(b"curate fingerprint").digest(matching.DESCRIPTOR_BYTES * _BITS // 8)
    planes = np.unpackbits(np.frombuffer(noise, np.uint8)).reshape(-1, _BITS)
    products = descriptors.astype(np.float32) @ (2 * planes.astype(np.float32) - 1)
    return np.where(products > 0, np.float32(1), np.float32(-1))


def _is_close(
    descriptors: matching.Descriptors, fingerprints: pl.Series, most: int
) -> NDArray[np.bool_]:
    """Which pictures, mirrored or not, differ from some fingerprint in at most `most` bits."""
    bits = np.unpackbits(np.frombuffer(b"".join(fingerprints), np.uint8)).reshape(-1, _BITS)
    marked = 2 * bits.astype(np.float32).T - 1
    mirrored = descriptors.copy()
    mirrored[matching.ODD] *= -1
    close = np.zeros(len(descriptors), bool)
    step = max(_CELLS // max(len(bits), _BITS), 1)
    for start in range(0, len(descriptors), step):
        for pictures in (descriptors, mirrored):
            agreement = _sides(pictures[start : start + step]) @ marked
            close[start : start + step] |= agreement.max(axis=1) >= _BITS - 2 * most
    return close
