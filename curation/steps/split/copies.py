"""Keeping one copy of each photo, with the labels that its copies can agree on."""

import polars as pl

from curation.steps.frames import SPLIT_RANK, USED, exclude, lottery

AGES = ("age", "age_min", "age_max")


def keep_one(
    rows: pl.DataFrame, photos: pl.Series, seed: int, spare_test: bool = False
) -> pl.DataFrame:
    """Mark all used rows of each photo but one as `duplicate`. The one is in the latest split, and drawn by lot.

    The first by name would nearly always be the one labelled youngest.
    """
    copies = rows.select("sample_id", "split", used=USED, photo=photos).filter("used")
    copies = copies.filter(pl.col("photo").is_duplicated())
    copies = copies.with_columns(lot=lottery(copies["sample_id"], seed, "keep"), rank=SPLIT_RANK)
    copies = copies.sort("rank", "lot").with_columns(
        keeper=pl.col("sample_id").last().over("photo")
    )
    losers = copies.filter(
        pl.col("keeper") != pl.col("sample_id"), pl.col("split") != "test" if spare_test else True
    )
    return (
        rows.join(
            losers.select("sample_id", "keeper"), on="sample_id", how="left", maintain_order="left"
        )
        .with_columns(
            exclude(pl.col("keeper").is_not_null(), "duplicate"),
            duplicate_of=pl.coalesce("duplicate_of", "keeper"),
        )
        .drop("keeper")
    )


def merge_labels(rows: pl.DataFrame, max_age_gap: int) -> pl.DataFrame:
    """Give each kept copy the median age and the gender of all its copies, or null for one that they dispute."""
    photo = pl.coalesce("duplicate_of", "sample_id").alias("photo")
    exact = pl.col("age").median().round().cast(pl.Int32)
    agreed = pl.when(pl.col("age_min").max() - pl.col("age_max").min() <= max_age_gap)
    merged = (
        rows.filter(
            photo.is_in(rows["duplicate_of"].drop_nulls().implode()), pl.col("kind") != "scene"
        )
        .group_by(photo)
        .agg(
            age=agreed.then(exact),
            age_min=agreed.then(pl.coalesce(exact, pl.col("age_min").min())),
            age_max=agreed.then(pl.coalesce(exact, pl.col("age_max").max())),
            gender=pl.when(pl.col("gender").drop_nulls().n_unique() == 1).then(
                pl.col("gender").max()
            ),
        )
    )
    rows = rows.update(
        merged.rename({"photo": "sample_id"}),
        on="sample_id",
        include_nulls=True,
        maintain_order="left",
    )
    unlabelled = (
        pl.col("age_min").is_null() & pl.col("gender").is_null() & (pl.col("kind") != "scene")
    )
    return rows.with_columns(exclude(unlabelled, "label_conflict"))


def without_disputed_genders(rows: pl.DataFrame) -> pl.DataFrame:
    disputed = pl.col("subject_id").is_not_null() & (
        pl.col("gender").min() != pl.col("gender").max()
    ).over("subject_id")
    return rows.with_columns(gender=pl.when(~disputed).then("gender"))
