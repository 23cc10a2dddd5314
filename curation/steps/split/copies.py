"""Keeping one copy of each photo, with the labels that its copies agree on."""

from collections.abc import Sequence

import polars as pl

from curation.core.labels import AGE_COLUMNS, LABEL_COLUMNS, Label, further
from curation.steps.frames import SPLIT_RANK, TEST, USED, exclude, lottery
from curation.steps.labels import HAS_A_LABEL, column_of, gathered, spread

IS_SCENE = pl.col("kind") == "scene"
LABELLED = HAS_A_LABEL | IS_SCENE


def keep_one(rows: pl.DataFrame, per: Sequence[str], settled: pl.Expr, seed: int) -> pl.DataFrame:
    """Of the used rows that agree in the columns `per`, exclude all but one as `duplicate`.

    The choice goes, in this order, to a row that is not `flagged` for exclusion, that is in the
    later split, that is `settled`, that has fewer flags, and then by a seeded hash: the first by
    name would nearly always be the one labelled youngest. A settled test row always stays.
    """
    copies = rows.select(
        *per,
        "sample_id",
        wanted=~pl.col("flagged"),
        rank=SPLIT_RANK,
        settled=settled,
        clean=-pl.col("flags").list.len().fill_null(0).cast(pl.Int32),
        stays=(settled & TEST & ~pl.col("flagged")).fill_null(False),
        used=USED,
    )
    copies = copies.filter("used").filter(pl.len().over(per) > 1)
    copies = copies.with_columns(hash=lottery(copies["sample_id"], seed, "keep"))
    copies = copies.sort("wanted", "rank", "settled", "clean", "hash")
    copies = copies.with_columns(keeper=pl.col("sample_id").last().over(per))
    surplus = copies.filter(pl.col("keeper") != pl.col("sample_id"), ~pl.col("stays"))
    if surplus.is_empty():
        return rows
    keeper = pl.col("sample_id").replace_strict(
        surplus["sample_id"], surplus["keeper"], default=None
    )
    rows = rows.with_columns(duplicate_of=pl.coalesce("duplicate_of", keeper))
    return rows.with_columns(exclude(pl.col("duplicate_of").is_not_null(), "duplicate"))


def merge_labels(rows: pl.DataFrame, declared: Sequence[Label], max_age_gap: int) -> pl.DataFrame:
    """Give each kept copy the labels of all its copies, or null for one that they dispute."""
    copies = rows.select(
        *LABEL_COLUMNS,
        "kind",
        "split",
        "scored",
        keeper=pl.coalesce("duplicate_of", "sample_id"),
        is_kept=pl.col("duplicate_of").is_null(),
    )
    keepers = rows["duplicate_of"].drop_nulls().implode()
    copies = copies.filter(pl.col("keeper").is_in(keepers), ~IS_SCENE)
    # A copy must not change a test row from another split, nor once that row is in use.
    for quality in (TEST.fill_null(False), pl.col("scored")):
        keeper_has_it = (quality & pl.col("is_kept")).any().over("keeper")
        copies = copies.filter(quality | ~keeper_has_it)
    photos = spread(copies, declared).group_by(sample_id="keeper")
    further_words = (_agreed_word(column_of(label)) for label in further(declared))
    merged = photos.agg(*_age_and_gender(max_age_gap), *further_words)
    merged = merged.with_columns(gathered(declared)).select("sample_id", *LABEL_COLUMNS)
    rows = rows.update(merged, on="sample_id", include_nulls=True, maintain_order="left")
    return rows.with_columns(exclude(~LABELLED, "label_conflict"))


def fill_from_other_sources(
    rows: pl.DataFrame, declared: Sequence[Label], max_age_gap: int
) -> pl.DataFrame:
    """Give each used row the further labels that it lacks, where its used copies agree on them.

    A row with neither an age nor a gender gets those too.
    """
    if not further(declared):
        return rows
    copies = rows.select("sample_id", "photo", "excluded", *LABEL_COLUMNS).filter(USED)
    copies = spread(copies.filter(pl.len().over("photo") > 1), declared)
    columns = list(map(column_of, further(declared)))
    photos = copies.with_columns(is_kept=False).group_by("photo")
    agreed = photos.agg(*_age_and_gender(max_age_gap), *map(_agreed_word, columns))
    has_neither = pl.all_horizontal(pl.col("age_min", "gender").is_null())
    filled = copies.join(agreed, on="photo", suffix=" agreed").with_columns(
        *(pl.coalesce(name, f"{name} agreed") for name in columns),
        *(
            pl.when(has_neither).then(f"{name} agreed").otherwise(name).alias(name)
            for name in (*AGE_COLUMNS, "gender")
        ),
    )
    filled = filled.with_columns(gathered(declared)).select("sample_id", *LABEL_COLUMNS)
    return rows.update(filled, on="sample_id", maintain_order="left")


def _agreed_word(column: str) -> pl.Expr:
    """The one word that a photo's copies have for a label, or null."""
    word = pl.col(column)
    return pl.when(word.min() == word.max()).then(word.max())


def _age_and_gender(max_age_gap: int) -> list[pl.Expr]:
    """The aggregations over one photo's copies."""
    low = pl.col("age_min")
    high = pl.col("age_max")
    gender = pl.col("gender")
    is_kept = pl.col("is_kept")

    # The age of one copy and the gender of another would be a pair that nobody gave.
    some_copy_has_both = (low.is_not_null() & gender.is_not_null()).any()
    takes_any = some_copy_has_both | (low.count() == 0) | (gender.count() == 0)
    takes_age = takes_any | (is_kept & low.is_not_null()).any()
    takes_gender = takes_any | (is_kept & gender.is_not_null()).any()
    # Exact ages give their median. Bands alone must overlap, and give the narrowest of them.
    median = pl.col("age").median().round().cast(pl.Int32)
    allowed_gap = pl.when(median.is_not_null()).then(max_age_gap).otherwise(0)
    if_agreed = pl.when(takes_age, low.max() - high.min() <= allowed_gap)

    def of_narrowest(bound: pl.Expr) -> pl.Expr:
        return bound.sort_by(high - low, low, nulls_last=True).first()

    return [
        if_agreed.then(median).alias("age"),
        if_agreed.then(pl.coalesce(median, of_narrowest(low))).alias("age_min"),
        if_agreed.then(pl.coalesce(median, of_narrowest(high))).alias("age_max"),
        pl.when(takes_gender).then(_agreed_word("gender")).alias("gender"),
    ]


def without_disputed_genders(rows: pl.DataFrame, sources: list[str]) -> pl.DataFrame:
    """In these sources, a subject who is labelled both female and male loses that label."""
    if not sources:
        return rows
    gender = pl.col("gender")
    disputed = (
        pl.col("source").is_in(sources)
        & pl.col("subject_id").is_not_null()
        & (gender.min() != gender.max()).over("subject_id")
    )
    return rows.with_columns(gender=pl.when(~disputed).then(gender))
