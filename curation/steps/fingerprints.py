"""The marks that removals of format 2 hold in place of descriptors, and cannot be turned into any.

A fingerprint says on which side of so many fixed planes a picture's descriptor lies.
"""

import hashlib

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation.core.vision import matching
from curation.steps.split.groups import FILE

_BITS = 512
_DIFFERING_BITS = {"face": 44, "body": 20}  # at most, between the fingerprints of one photo
_CELLS = 2**22  # numbers in memory at once


def is_matched(marks: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    """Which rows are a photo of which `marks` has the fingerprint."""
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
