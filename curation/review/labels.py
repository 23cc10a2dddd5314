"""Labels as a person types them on the page, and as the page and corrections.csv show them."""

import re
from contextlib import suppress

import polars as pl

from curation.core.ages import MAX_AGE, age_or_band
from curation.core.errors import UsageError
from curation.review.sheet import Cells
from curation.sources.cells import gender_word, parse_age

_REMOVALS = {"no age": "age", "no gender": "gender"}


def typed_cells(typed: str) -> Cells:
    """The cells that `34`, `f`, `34f`, `25-32 male` or `no age` stands for."""
    cells = {}
    rest = typed.casefold()
    for phrase, column in _REMOVALS.items():
        if phrase in rest:
            cells[column] = "unknown"
            rest = rest.replace(phrase, "")
    for word in re.findall("[a-z]+", rest):
        gender = gender_word(word)
        if gender and "gender" not in cells:
            cells["gender"] = gender
            rest = re.sub(f"(?<![a-z]){word}(?![a-z])", "", rest, count=1)
    rest = rest.strip(" ,;")
    if rest and "age" not in cells:
        with suppress(ValueError):
            band = parse_age(rest)
            if band:
                cells["age"] = age_or_band(*band, " to ")  # a spreadsheet makes a date of 4-6
                rest = ""
    if rest or not cells:
        raise UsageError(
            f'"{typed[:40]}" is not a label. Type an age up to {MAX_AGE} (34, 25-32, 65+), '
            'f or m, or both; "no age" or "no gender" takes one away.'
        )
    return cells


def age_text() -> pl.Expr:
    """A row's age or band, or null."""
    return (
        pl.when(pl.col("age_min") == pl.col("age_max"))
        .then(pl.col("age_min").cast(pl.String))
        .when(pl.col("age_max") == MAX_AGE)
        .then(pl.format("{}+", "age_min"))
        .otherwise(pl.format("{}-{}", "age_min", "age_max"))
    )


def label_text() -> pl.Expr:
    return pl.concat_str(age_text(), "gender", separator=" ", ignore_nulls=True)
