"""The facts that the report shows, from the manifests alone."""

from typing import Any

import polars as pl

from curation.steps.dedupe.pairs import SAME_PHOTO
from curation.steps.frames import SPLIT_RANK, USED, connected, lottery, source_of

Record = dict[str, Any]
SHOWN = 60


def copy_sets(
    ingested: pl.DataFrame, rows: pl.DataFrame, pairs: pl.DataFrame
) -> tuple[int, list[Record]]:
    """How many photos have copies, and those whose labels as given disagree most."""
    copies = ingested.with_columns(photo=connected(ingested, pairs.filter(SAME_PHOTO)))
    copies = copies.filter(pl.col("photo").is_duplicated()).join(
        rows.select(
            "sample_id",
            fate=pl.coalesce("excluded", "split"),
            new_age="age_min",
            new_gender="gender",
        ),
        on="sample_id",
    )
    photos = copies.group_by("photo").agg(
        count=pl.len(),
        years=(pl.col("age_min").max() - pl.col("age_max").min()).fill_null(0).clip(0),
        genders_differ=pl.col("gender").drop_nulls().n_unique() > 1,
    )
    # A dispute over gender ranks with one over twenty years.
    worst = photos.sort(-(pl.col("years") + 20 * pl.col("genders_differ")), "photo").head(SHOWN)
    members = copies.sort(pl.col("fate") == "duplicate", "sample_id")
    return len(photos), [
        {**photo, "rows": members.filter(photo=photo["photo"]).head(6)}
        for photo in worst.to_dicts()
    ]


def overlap(pairs: pl.DataFrame) -> list[Record]:
    """The pairs within each source and between each two."""
    ends = source_of("sample_a"), source_of("sample_b")
    tallies = pairs.group_by(a=ends[0], b=ends[1]).agg(
        copies=SAME_PHOTO.sum(), similar=(~SAME_PHOTO).sum()
    )
    return tallies.sort(
        pl.col("a") == pl.col("b"), -pl.col("copies").cast(int), "a", "b"
    ).to_dicts()


def leaks(ingested: pl.DataFrame, rows: pl.DataFrame, pairs: pl.DataFrame) -> list[Record]:
    """For each source, the share of held-out pictures whose person or photo an earlier split also has."""
    circles = ingested.select("sample_id", "source", "official_split", "excluded")
    circles = circles.with_columns(circle=connected(ingested, pairs, "subject_id")).filter(USED)
    tenth = lottery(circles["sample_id"], 0, "random split") % 10
    ways = {
        "random": circles.with_columns(
            split=tenth.replace_strict({0: "test", 1: "val"}, default="train")
        ),
        "official": circles.with_columns(split="official_split").drop_nulls("split"),
        "ours": circles.join(rows.filter(USED).select("sample_id", "split"), on="sample_id"),
    }
    table = circles.select("source").unique().sort("source")
    for way, split in ways.items():
        split = split.with_columns(rank=SPLIT_RANK).with_columns(
            leaked=pl.col("rank").min().over("circle") < pl.col("rank")
        )
        last = split.filter(
            pl.col("rank") > 0, pl.col("rank") == pl.col("rank").max().over("source")
        )
        table = table.join(
            last.group_by("source").agg(pl.col("leaked").mean().alias(way)), on="source", how="left"
        )
    return table.sort("source").to_dicts()


def disputed_subjects(ingested: pl.DataFrame) -> pl.DataFrame:
    """The subjects who are labelled female in some rows and male in others."""
    subjects = ingested.drop_nulls("subject_id").group_by("subject_id")
    tallies = subjects.agg(
        female=(pl.col("gender") == "female").sum(), male=(pl.col("gender") == "male").sum()
    )
    return tallies.filter(pl.col("female") > 0, pl.col("male") > 0).sort("subject_id")


def sample(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    """Rows spread evenly through the frame, so the same ones every time."""
    return rows.gather_every(max(len(rows) // count, 1)).head(count)
