"""Recognising removed samples, people and sources again, from marks that hold no name."""

import hashlib
from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from curation.core.pseudonyms import sample_pseudonym
from curation.core.vision import matching
from curation.steps.frames import lottery, person, source_of
from curation.steps.split.groups import FILE

SCHEMA = pa.schema(
    [
        # Of a hash: sample, file, person, source; shared file for one that also shows somebody
        # who stays; look-alike for one that is not removed whatever its fingerprint.
        # Of a fingerprint: face or body.
        ("of", pa.string()),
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


def fingerprints_of(removed: pl.DataFrame) -> pl.DataFrame:
    """The marks by which copies of these manifest rows are known."""
    marks = []
    for kind in _DIFFERING_BITS:
        pictures = removed.filter(FILE.is_not_null(), kind=kind).drop_nulls("descriptor")
        bits = _sides(matching.stack(pictures["descriptor"])) > 0
        fingerprints = [np.packbits(each).tobytes() for each in bits]
        marks.append(
            pl.DataFrame([(kind, None, each) for each in fingerprints], TYPES, orient="row")
        )
    return pl.concat(marks)


def marks_of_ids(entries: pl.DataFrame) -> pl.DataFrame:
    """The marks of every id that these entries of a ledger have had."""
    ids = pl.concat([entries["sample_id"], entries["former_ids"].drop_nulls().explode()])
    return marks_of_names("sample", map(sample_pseudonym, ids.drop_nulls()))


def marks_of_files(sha256s: pl.Series, staying: pl.DataFrame) -> pl.DataFrame:
    """A file in which one of the `staying` rows shows somebody else is only marked as shared."""
    sha256s = sha256s.drop_nulls()
    is_shared = sha256s.is_in(staying["sha256"].drop_nulls().implode())
    whole = marks_of_names("file", sha256s.filter(~is_shared))
    return pl.concat([whole, marks_of_names("shared file", sha256s.filter(is_shared))])


def marks_of_names(of: str, names: Iterable[str]) -> pl.DataFrame:
    hashes = _hashes(of, pl.Series(list(names), dtype=pl.String)).unique().sort()
    return pl.DataFrame([(of, each, None) for each in hashes], TYPES, orient="row")


def is_marked(marks: pl.DataFrame, of: str, names: pl.Series) -> pl.Series:
    """Which of these files' hashes, `person` keys or sources' names are marked."""
    wanted = marks.filter(of=of)["hash"]
    if wanted.is_empty():
        return pl.repeat(False, len(names), eager=True)
    distinct = names.drop_nulls().unique()
    marked = distinct.filter(_hashes(of, distinct).is_in(wanted.implode()))
    return names.is_in(marked.implode()).fill_null(False)


def is_marked_id(marks: pl.DataFrame, sample_ids: pl.Series) -> pl.Series:
    """Which ids are of a removed sample or source. They may be pseudonyms, as in shards."""
    ids = sample_ids.drop_nulls().unique()
    marked = is_marked(marks, "source", ids.str.extract("^([^/]*)"))
    if "sample" in marks["of"]:
        pseudonyms = pl.Series([sample_pseudonym(each) for each in ids], dtype=pl.String)
        marked |= is_marked(marks, "sample", pseudonyms)
    return sample_ids.is_in(ids.filter(marked).implode()).fill_null(False)


def names_removed(marks: pl.DataFrame, table: pl.DataFrame, known_files: pl.Series) -> pl.Series:
    """Which rows of any table are about a removed sample, going by the columns that it has.

    An id can pass to another picture, as when files are numbered anew. So a row with one of the
    `known_files`, which are hashes, is judged by that file and not by its id.
    """
    removed = pl.repeat(False, len(table), eager=True)
    for column in ("sample_id", "parent_id", "sample_a", "sample_b"):
        if column in table:
            removed |= is_marked_id(marks, table[column])
    if "sha256" in table:
        is_known = table["sha256"].is_in(known_files.implode()).fill_null(False)
        removed &= ~is_known | is_marked(marks, "shared file", table["sha256"])
    if "sample_id" in table and "source" not in table:
        table = table.with_columns(source=source_of("sample_id"))
    for column, of in (("sha256", "file"), ("person", "person"), ("source", "source")):
        if column in table:
            removed |= is_marked(marks, of, table[column])
    return removed


def files_in(entries: pl.DataFrame) -> pl.Series:
    """The hashes of the files that a ledger knows. One that was since saved again has no id."""
    return entries.drop_nulls(["sample_id", "sha256"])["sha256"]


def without_references(marks: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """The table with no removed sample's id in `duplicate_of` or as the name of a group."""
    if "duplicate_of" in table:
        stays = ~is_marked_id(marks, table["duplicate_of"])
        table = table.with_columns(duplicate_of=pl.when(stays).then("duplicate_of"))
    if "group_id" in table:
        stays = ~is_marked_id(marks, table["group_id"])
        first = pl.col("sample_id").min().over("group_id")
        table = table.with_columns(group_id=pl.when(stays).then("group_id").otherwise(first))
    return table


def is_removed(marks: pl.DataFrame, rows: pl.DataFrame, known_files: pl.Series) -> pl.Series:
    """Which of a source's rows are of a marked sample, file, person or photo."""
    removed = names_removed(marks, rows.select("sample_id", "sha256", person()), known_files)
    for kind, most in _DIFFERING_BITS.items():
        fingerprints = marks.filter(of=kind)["fingerprint"]
        pictures = rows.select("kind", "descriptor", FILE).with_row_index().drop_nulls()
        pictures = pictures.filter(~is_marked(marks, "look-alike", pictures["file"]), kind=kind)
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
