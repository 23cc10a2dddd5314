"""Recognising removed samples, people and sources again, from marks that hold no name."""

import hashlib
from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from curation.core.pseudonyms import sample_pseudonym
from curation.core.vision import matching
from curation.steps.frames import lottery, person
from curation.steps.split.groups import FILE

SCHEMA = pa.schema(
    [
        ("of", pa.string()),  # sample, file, person or source; for a fingerprint, face or body
        ("hash", pa.int64()),
        ("fingerprint", pa.binary()),
    ]
)
TYPES = pl.Schema(SCHEMA)
NO_MARKS = pl.DataFrame(schema=TYPES)

# A fingerprint says on which side of so many fixed planes a picture's descriptor lies.
_BITS = 512
# The fingerprints of one photo differ in at most so many bits. Frames of a still camera are all
# alike, so the bound for bodies is tight, and scenes have none.
_DIFFERING_BITS = {"face": 44, "body": 20}
_CELLS = 2**22  # numbers in memory at once


def marks_of(removed: pl.DataFrame, staying: pl.DataFrame) -> pl.DataFrame:
    """The marks of these manifest rows.

    A file in which one of the `staying` rows shows somebody else is not marked itself.
    """
    files = removed.select(FILE).drop_nulls()["file"]
    files = files.filter(~files.is_in(staying["sha256"].drop_nulls().implode()))
    marks = [marks_of_ids(removed["sample_id"]), marks_of_names("file", files)]
    for kind in _DIFFERING_BITS:
        pictures = removed.filter(FILE.is_not_null(), kind=kind).drop_nulls("descriptor")
        bits = _sides(matching.stack(pictures["descriptor"])) > 0
        fingerprints = [np.packbits(each).tobytes() for each in bits]
        marks.append(
            pl.DataFrame([(kind, None, each) for each in fingerprints], TYPES, orient="row")
        )
    return pl.concat(marks)


def marks_of_ids(sample_ids: Iterable[str]) -> pl.DataFrame:
    return marks_of_names("sample", map(sample_pseudonym, sample_ids))


def marks_of_names(of: str, names: Iterable[str]) -> pl.DataFrame:
    hashes = _hashes(of, pl.Series(list(names), dtype=pl.String)).unique().sort()
    return pl.DataFrame([(of, each, None) for each in hashes], TYPES, orient="row")


def is_marked(marks: pl.DataFrame, of: str, names: pl.Series) -> pl.Series:
    """Which of these files' hashes, `person` keys or sources' names are marked."""
    wanted = marks.filter(of=of)["hash"]
    if wanted.is_empty():
        return pl.repeat(False, len(names), eager=True)
    return _hashes(of, names).is_in(wanted.implode()) & names.is_not_null()


def is_marked_id(marks: pl.DataFrame, sample_ids: pl.Series) -> pl.Series:
    """Which ids are of a removed sample or source. They may be pseudonyms, as in shards."""
    pseudonyms = [each and sample_pseudonym(each) for each in sample_ids]
    of_sample = is_marked(marks, "sample", pl.Series(pseudonyms, dtype=pl.String))
    return of_sample | is_marked(marks, "source", sample_ids.str.extract("^([^/]*)"))


def is_removed(marks: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    """Which of a source's rows are of a marked sample, file, person or photo."""
    removed = is_marked_id(marks, rows["sample_id"])
    removed |= is_marked(marks, "file", rows["sha256"])
    removed |= is_marked(marks, "person", rows.select(person())["person"])
    for kind, most in _DIFFERING_BITS.items():
        fingerprints = marks.filter(of=kind)["fingerprint"]
        pictures = rows.select("kind", "descriptor", FILE).with_row_index().drop_nulls()
        pictures = pictures.filter(kind=kind)
        if len(fingerprints) and len(pictures):
            close = _is_close(matching.stack(pictures["descriptor"]), fingerprints, most)
            removed = removed.scatter(pictures["index"].filter(pl.Series(close)), True)
    return removed


def _hashes(of: str, names: pl.Series) -> pl.Series:
    return lottery(names, 0, f"removed {of}")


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
