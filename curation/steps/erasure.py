"""Keeping erased pictures and people out, by marks that hold no name and no picture."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl
import pyarrow as pa

from curation.core import identity, pseudonyms
from curation.core.downloads import YUNET, model_path
from curation.core.errors import CurateError
from curation.core.identity import Verdict
from curation.core.schema import CROP
from curation.core.workers import Engine
from curation.sources.base import Region
from curation.steps.frames import MANIFEST_TYPES, lottery, person, pictures, traced
from curation.steps.ingest.inspect import Request, inspect
from curation.steps.pictures import Roots, chunk_size, source_files
from curation.steps.split.groups import FILE

SCHEMA = pa.schema(
    [
        ("of", pa.string()),  # a picture or a person
        ("hash", pa.int64()),  # of a person's key
        ("id_hash", pa.int64()),
        ("file_hash", pa.int64()),
        ("crop", CROP),  # null unless somebody else in the file stays
        ("descriptor", pa.binary()),  # only its trace
    ]
)
TYPES = pl.Schema(SCHEMA)
NO_MARKS = pl.DataFrame(schema=TYPES)

# Someone whom a source calls 7, P7 or "visitor 7" is a stranger to another source's number 7.
IS_NUMBERED = pl.col("person").str.contains(r"^\*/.*\d")
# The same with and without --own-subjects, which puts the source into a person's key.
_NAME = pl.col("person").str.replace("^[^/]*/", "").str.strip_prefix(pl.col("source") + "/")
_PERSON_IN_SOURCE = pl.concat_str("source", _NAME, separator=" ").alias("person_in_source")

# In shares of the picture. Aligning finds the crops that lie between these.
_HARD_CROPS = (
    Region(0.125, 0.125, 0.875, 0.875),
    Region(0.225, 0.225, 0.775, 0.775),
    *(Region(0, 0, 1, 0.8), Region(0, 0.2, 1, 1), Region(0, 0, 0.8, 1), Region(0.2, 0, 1, 1)),
)
_DESCRIBED = pl.Schema({"sample_id": pl.String(), "kind": pl.String(), "descriptor": pl.Binary()})


def marks_of_pictures(erased: pl.DataFrame, staying: pl.DataFrame) -> pl.DataFrame:
    """The marks of these rows or entries. A file in which nobody is `staying` is barred whole."""
    is_shared = pl.col("sha256").is_in(staying["sha256"].drop_nulls().implode())
    marks = erased.select(
        of=pl.lit("picture"),
        id_hash=_id_hashes(erased["sample_id"]),
        file_hash=_hashes("file", erased["sha256"]),
        crop=pl.when(is_shared).then("crop"),
        descriptor=traced(erased["descriptor"]),
    )
    return pl.concat([NO_MARKS, marks], how="diagonal")


def marks_of_other_framings(rows: pl.DataFrame, roots: Roots, engine: Engine) -> pl.DataFrame:
    """The marks of these rows' photos when they are framed otherwise, or cropped hard."""
    found = _described_otherwise(rows, roots, engine, _HARD_CROPS)
    marks = pl.DataFrame({"descriptor": traced(found["descriptor"])})
    marks = marks.with_columns(of=pl.lit("picture"))
    return pl.concat([NO_MARKS, marks], how="diagonal")


def marks_of_person(subject: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    """The marks of a row's `person`, in each source of the entries or in its own `source`."""
    everywhere = subject.filter(~IS_NUMBERED).select("person")
    places = [
        each.select(_PERSON_IN_SOURCE) for each in (subject, entries.join(everywhere, on="person"))
    ]
    keys = pl.concat(each.to_series() for each in (everywhere, *places)).unique().sort()
    marks = pl.DataFrame({"of": "person", "hash": _hashes("person", keys)})
    return pl.concat([NO_MARKS, marks], how="diagonal")


def is_marked(marks: pl.DataFrame, of: str, names: pl.Series) -> pl.Series:
    wanted = marks.filter(of=of)["hash"]
    if wanted.is_empty():
        return pl.repeat(False, len(names), eager=True)
    return _hashes(of, names).is_in(wanted.implode()).fill_null(False)


def is_erased_person(marks: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    """Which rows, with `source` and `person`, are of an erased subject."""
    keys = rows.select("person", _PERSON_IN_SOURCE)
    return is_marked(marks, "person", keys[:, 0]) | is_marked(marks, "person", keys[:, 1])


def is_erased_id(marks: pl.DataFrame, sample_ids: pl.Series) -> pl.Series:
    """Which ids an erased sample had. Another picture may have them now."""
    return _id_hashes(sample_ids).is_in(marks["id_hash"].implode()).fill_null(False)


def is_barred(marks: pl.DataFrame, rows: pl.DataFrame, known: pl.DataFrame) -> pl.Series:
    """Which of a source's rows show an erased person or photo. `known` has the others here."""
    records = marks.filter(of="picture").select(
        "crop",
        "descriptor",
        sample_id=pl.col("id_hash").cast(pl.String),
        sha256=pl.col("file_hash").cast(pl.String),
    )
    hashed = _hashed(rows.with_columns(sha256=FILE))
    of_person = is_erased_person(marks, rows.select("source", person()))
    return of_person | is_among(records, _hashed(known), hashed)


def is_barred_otherwise(
    marks: pl.DataFrame, rows: pl.DataFrame, known: pl.DataFrame, roots: Roots, engine: Engine
) -> pl.Series:
    """Which new rows show an erased photo once they are framed the other way."""
    new = rows.filter(pl.col("sha256").is_unique()).join(known, on="sha256", how="anti")
    found = _described_otherwise(new, roots, engine)
    views = found.with_columns(
        sample_id=None, sha256=None, crop=None, source=None, subject_id=None, excluded=None
    )
    views = views.cast({name: MANIFEST_TYPES[name] for name in views.columns})
    barred = found["sample_id"].filter(is_barred(marks, views, known))
    return rows["sample_id"].is_in(barred.implode())


def is_among(erased: pl.DataFrame, staying: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    """Which rows may be one of the `erased` pictures, and are no closer to one that stays."""
    is_erased = np.zeros(len(rows), bool)
    staying = staying.drop_nulls("sha256")
    files = staying.join(erased, on="sha256", how="anti")["sha256"].implode()
    unsure = rows.with_row_index().filter(~pl.col("sha256").is_in(files).fill_null(False))
    for (kind,), some in unsure.partition_by("kind", as_dict=True).items():
        # An erased name is free, so it helps only to prove a copy.
        unnamed = identity.recognise(pictures(erased), pictures(some.drop("sample_id")), kind)
        namesakes = some.join(erased, on="sample_id", how="semi")
        named = identity.recognise(pictures(erased), pictures(namesakes), kind)
        suspects = [
            some.filter(unnamed.verdicts >= Verdict.DOUBTFUL),
            namesakes.filter(named.verdicts >= Verdict.COPY),
        ]
        some = pl.concat(suspects)
        both = pl.concat(each.select(identity.COLUMNS) for each in (erased, staying))
        closest = identity.recognise(pictures(both), pictures(some), kind).records
        is_erased[some["index"].filter(pl.Series(closest < len(erased)))] = True
    return pl.Series(is_erased)


def _described_otherwise(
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
        return pl.DataFrame(schema=_DESCRIBED)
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
    return pl.DataFrame(described, _DESCRIBED, orient="row").drop_nulls()


def _has_a_detector() -> bool:
    with suppress(CurateError):  # an erasure does not wait for a model
        return bool(model_path(YUNET))
    return False


def _hashed(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with their ids and files as marks have them."""
    return rows.with_columns(
        sample_id=_id_hashes(rows["sample_id"]).cast(pl.String),
        sha256=_hashes("file", rows["sha256"]).cast(pl.String),
    )


def _id_hashes(sample_ids: pl.Series) -> pl.Series:
    def hidden(sample_id: str) -> str:
        parts = re.fullmatch(r"([^/]*/)(.+?)(#\d+)?", sample_id, re.DOTALL)
        return parts[1] + pseudonyms.of_text(parts[2]) + (parts[3] or "") if parts else sample_id

    return _hashes(
        "sample", pl.Series([each and hidden(each) for each in sample_ids], dtype=pl.String)
    )


def _hashes(of: str, names: pl.Series) -> pl.Series:
    distinct = names.drop_nulls().unique()
    hashes = lottery(distinct, 0, f"removed {of}")
    return names.replace_strict(distinct, hashes, default=None, return_dtype=pl.Int64)
