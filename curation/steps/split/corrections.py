"""The user's corrections: samples to exclude, and labels to replace."""

from pathlib import Path

import polars as pl

from curation.core.errors import DataError
from curation.sources.tables.text import Row, column_key, table
from curation.steps.frames import exclude
from curation.steps.split.copies import AGES

TYPES = pl.Schema(
    {
        "sample_id": pl.String(),
        "line": pl.Int64(),
        "exclude": pl.Boolean(),
        "sets_age": pl.Boolean(),
        **dict.fromkeys(AGES, pl.Int32()),
        "sets_gender": pl.Boolean(),
        "gender": pl.String(),
        "note": pl.String(),
    }
)
NONE = pl.DataFrame(schema=TYPES)

_ID_COLUMNS = ("sample_id", "sample")
_COLUMNS = {
    column_key(name) for name in (*_ID_COLUMNS, "exclude", "age", "gender", "note", "notes")
}
_YES, _NO = {"yes", "y", "true", "1", "x", "exclude"}, {"", "no", "n", "false", "0"}


def read(path: Path) -> pl.DataFrame:
    """An empty cell changes nothing; `unknown` takes the label away."""
    return pl.DataFrame([_correction(row) for row in table(path, _ID_COLUMNS)], TYPES, orient="row")


def _correction(row: Row) -> tuple[object, ...]:
    if strange := [name for key, name in row.names.items() if key not in _COLUMNS]:
        raise DataError(
            f'{row.path} has a column "{strange[0]}". Its columns are sample_id, exclude, age, gender, note.'
        )
    if row["exclude"].casefold() not in _YES | _NO:
        raise row.error(f'exclude is "{row["exclude"]}". Write yes, or leave it empty.')
    for label in ("age", "gender"):
        if row[label] and not row.text(label) and row[label].casefold() != "unknown":
            raise row.error(
                f'{label} is "{row[label]}". Leave it empty to keep the label, or write unknown to remove it.'
            )
    excluded = row["exclude"].casefold() in _YES
    if not (excluded or row["age"] or row["gender"] or row["exclude"]):
        raise row.error("it changes nothing. Write yes under exclude, or give an age or a gender.")
    low, high = row.age("age") or (None, None)
    ages = bool(row["age"]), low if low == high else None, low, high
    sample_id, note = row["sample_id"] or row["sample"], row["note"] or row["notes"] or None
    return sample_id, row.line, excluded, *ages, bool(row["gender"]), row.gender("gender"), note


def apply(rows: pl.DataFrame, photos: pl.Series, corrections: pl.DataFrame) -> pl.DataFrame:
    """A correction is about the photo, so it is applied to all its copies. `photos` is the same for those."""
    rows = rows.with_columns(photo=photos)
    corrections = corrections.join(rows.select("sample_id", "photo"), on="sample_id").sort("line")
    for label, columns in (("age", AGES), ("gender", ("gender",))):
        given = corrections.filter(f"sets_{label}").unique(
            ["photo", *columns], keep="first", maintain_order=True
        )
        if len(disputed := given.filter(pl.col("photo").is_duplicated()).sort("photo", "line")):
            a, b = disputed["line"].head(2)
            raise DataError(
                f"corrections.csv, lines {a} and {b}: they give one photo a different {label}. Keep one."
            )
        rows = rows.update(
            given.select("photo", *columns), on="photo", include_nulls=True, maintain_order="left"
        )
    labelled = pl.any_horizontal(pl.col("age_min", "gender").is_not_null()) | (
        pl.col("kind") == "scene"
    )
    revived = (
        labelled
        & (pl.col("kind") != "scene")
        & pl.col("excluded").is_in(["label_conflict", "no_label", "bad_name"])
    )
    return (
        rows.with_columns(excluded=pl.when(~revived).then("excluded"))
        .with_columns(
            exclude(
                pl.col("photo").is_in(corrections.filter("exclude")["photo"].implode()),
                "correction",
            )
        )
        .with_columns(exclude(~labelled, "no_label"))
        .drop("photo")
    )
