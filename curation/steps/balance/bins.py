"""Which bin a row counts in. A band counts as one of its years, and keeps its label."""

from collections.abc import Sequence

import polars as pl

from curation.core.ages import MAX_AGE, AgeRanges
from curation.core.errors import UsageError, first_few, suggestion
from curation.core.labels import LABEL_COLUMNS, Label, with_words
from curation.steps.balance.settings import BalanceSettings
from curation.steps.frames import lottery
from curation.steps.labels import HAS_A_LABEL, word_of

COLUMNS = ("sample_id", "parent_id", *LABEL_COLUMNS)
OUTSIDE_THE_CAPS = "outside_the_caps"

IS_BAND = pl.col("age").is_null() & pl.col("age_min").is_not_null()
# Few people are older than this, so an open band such as 70+ is not spread up to 120.
_END_OF_OPEN_BANDS = 89
LAST_YEAR_OF_BAND = (
    pl.when(pl.col("age_max") == MAX_AGE)
    .then((pl.col("age_min") + 9).clip(_END_OF_OPEN_BANDS, MAX_AGE))
    .otherwise("age_max")
)


def with_years(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Add `year`: a row's age, or a year of its band, chosen by a seeded hash of its id.

    An oversampled row has its parent's year. The rows need `COLUMNS`.
    """
    bands = rows.select(COLUMNS).with_row_index().filter(IS_BAND)
    hashes = lottery(bands["parent_id"].fill_null(bands["sample_id"]), seed, "year")
    width = LAST_YEAR_OF_BAND - pl.col("age_min") + 1
    drawn = bands.with_columns(hash=hashes).select(year=pl.col("age_min") + pl.col("hash") % width)
    years = rows["age"].clone().scatter(bands["index"], drawn["year"].cast(pl.Int32))
    return rows.with_columns(year=years)


def range_of_year(ranges: AgeRanges) -> pl.Expr:
    """The label of the range that holds `year`, or null."""
    labels = {
        year: label
        for (low, high), label in zip(ranges.bounds, ranges.labels, strict=True)
        for year in range(low, high + 1)
    }
    return pl.col("year").replace_strict(labels, default=None, return_dtype=pl.String)


def with_bins(rows: pl.DataFrame, settings: BalanceSettings) -> pl.DataFrame:
    """Add `year`, the label of each row's `bin` or null, and `OUTSIDE_THE_CAPS`.

    A row is outside the caps if it lacks the label that the bins are of, and may stay.
    """
    year = pl.col("year")
    if settings.class_label:
        label = word_of(settings.class_label)
        is_outside = label.is_null() & settings.weights
    else:
        ranges = AgeRanges.parse(settings.ranges)
        label = year.cast(pl.String) if settings.per_age else range_of_year(ranges)
        is_outside = year.is_null() & HAS_A_LABEL
    is_young_enough = year.fill_null(0) <= _oldest(settings)
    return with_years(rows, settings.seed).with_columns(
        pl.when(is_young_enough).then(label).alias("bin"),
        (is_outside & is_young_enough).alias(OUTSIDE_THE_CAPS),
    )


def bin_labels(
    rows: pl.DataFrame, settings: BalanceSettings, declared: Sequence[Label]
) -> list[str]:
    """Every bin's label in order, the empty ones too. The rows need `year`."""
    oldest = _oldest(settings)
    if settings.class_label:
        return list(label_named(settings.class_label, declared).words)
    if settings.per_age:
        years = [year for year in rows["year"].drop_nulls().unique() if year <= oldest]
        return [str(year) for year in range(min(years, default=0), max(years, default=-1) + 1)]
    ranges = AgeRanges.parse(settings.ranges)
    labelled = zip(ranges.labels, ranges.bounds, strict=True)
    return [label for label, (low, _) in labelled if low <= oldest]


def label_named(name: str, declared: Sequence[Label]) -> Label:
    """The label whose words are to be the bins."""
    choices = {label.name: label for label in with_words(declared)}
    if name not in choices:
        raise UsageError(
            f'"{name}" is no label to balance by.{suggestion(name, choices)} '
            f"The sources have {first_few(choices, 30)}."
        )
    return choices[name]


def _oldest(settings: BalanceSettings) -> int:
    return MAX_AGE if settings.max_age is None else settings.max_age
