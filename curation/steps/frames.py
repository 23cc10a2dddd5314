"""Small operations on manifests that several steps need."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation.core.ages import AgeRanges
from curation.core.formats.schema import MANIFEST, PAIRS, SPLITS
from curation.core.seeds import draws
from curation.sources import registry

MANIFEST_TYPES = pl.Schema(MANIFEST)
PAIR_TYPES = pl.Schema(PAIRS)

USED = pl.col("excluded").is_null()
TRAIN = pl.col("split") == "train"
SPLIT_RANK = pl.col("split").replace_strict(
    {split: rank for rank, split in enumerate(SPLITS)}, default=-1
)


def exclude(condition: pl.Expr, reason: str) -> pl.Expr:
    """Mark the used rows that meet the condition. A row keeps the first reason that it was given."""
    return pl.when(USED & condition).then(pl.lit(reason)).otherwise("excluded").alias("excluded")


def lottery(names: pl.Series, seed: int, purpose: str) -> pl.Series:
    return pl.Series(draws(seed, purpose, names))


def age_range(ranges: AgeRanges) -> pl.Expr:
    """The label of the range that holds a row's age, or the whole of its band."""
    return pl.coalesce(
        pl.when(pl.col("age_min") >= low, pl.col("age_max") <= high).then(pl.lit(label))
        for (low, high), label in zip(ranges.bounds, ranges.labels, strict=True)
    ).alias("age_range")


def counts(values: pl.Series) -> dict[str, int]:
    """How often each value other than null occurs, commonest first."""
    tally = values.drop_nulls().alias("value").value_counts()
    return dict(tally.sort("count", "value", descending=[True, False]).iter_rows())


def components(
    size: int, links: Iterable[tuple[NDArray[np.integer], NDArray[np.integer]]]
) -> NDArray[np.intp]:
    """For each of `size` rows, the first row that the links connect it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    a, b = (np.concatenate(ends) for ends in zip(*links, strict=True))
    _, labels = connected_components(
        coo_array((np.ones(len(a), bool), (a, b)), shape=(size, size)), directed=False
    )
    return np.asarray(np.unique(labels, return_index=True)[1][labels])


def connected(rows: pl.DataFrame, pairs: pl.DataFrame, *shared: str) -> pl.Series:
    """For each row, the id of the first row that it is connected to, by pairs or by a value in a shared column."""
    numbered = rows.select("sample_id", *shared).with_row_index()
    ends = pairs.select("sample_a", "sample_b")
    for end in ("a", "b"):
        ends = ends.join(
            numbered.select(pl.col("index").alias(end), "sample_id"),
            left_on=f"sample_{end}",
            right_on="sample_id",
        )
    links = [ends.select("a", "b")]
    links += [
        numbered.drop_nulls(name).select(a="index", b=pl.col("index").min().over(name))
        for name in shared
    ]
    return rows["sample_id"].gather(
        components(len(rows), ((x["a"].to_numpy(), x["b"].to_numpy()) for x in links))
    )


def source_of(id_column: str) -> pl.Expr:
    return pl.col(id_column).str.extract("^([^/]*)")


def person() -> pl.Expr:
    """The subject; for the sources that name public figures, the name alone, which they share."""
    naming = [name for name, source in registry().items() if source.names_people]
    name = pl.col("subject_id").str.replace("^[^/]*", "")
    return (
        pl.when(pl.col("source").is_in(naming)).then(name).otherwise("subject_id").alias("person")
    )
