"""Finding the pairs of samples that are one photo, or nearly."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from pydantic import Field

from curation.core.formats.schema import SAME_PHOTO_MATCHES
from curation.core.settings import Settings
from curation.core.vision import matching
from curation.core.vision.search import Rows, nearest_pairs
from curation.core.workers import Engine, progress
from curation.steps.dedupe.compare import Verdict, verify
from curation.steps.frames import PAIR_TYPES, components, source_of
from curation.steps.pictures import Roots, chunk_size, source_files

VERSION = 1

NEIGHBOURS = 3
MIN_COSINE = 0.88
_ALL_PAIRS_UP_TO = 8  # files with the same bytes

SAME_PHOTO = pl.col("match").is_in(SAME_PHOTO_MATCHES)


class DedupeSettings(Settings):
    max_age_gap: int = Field(5, ge=0)
    """Copies whose ages differ by more than this many years lose their age."""


def pairs_within(rows: pl.DataFrame, roots: Roots, engine: Engine) -> pl.DataFrame:
    """The matches in one source. Of files with the same bytes, only the first is searched and compared."""
    rows = _readable(rows)
    distinct = rows.filter(pl.col("sha256").is_first_distinct())
    found = _search(
        distinct, np.arange(len(distinct)), partial(_verify_all, distinct, roots, engine)
    )
    return _with_twins(pl.concat([_exact_pairs(rows), found]), rows)


def pairs_across(rows: pl.DataFrame, roots: Roots, engine: Engine) -> pl.DataFrame:
    """The matches between sources."""
    rows = _readable(rows)
    distinct = rows.filter(pl.struct("source", "sha256").is_first_distinct())
    found = _search(
        distinct,
        distinct["source"].rank("dense").to_numpy(),
        partial(_verify_all, distinct, roots, engine),
    )
    pairs = _with_twins(pl.concat([_exact_pairs(distinct), found]), rows)
    return pairs.filter(source_of("sample_a") != source_of("sample_b"))


def _with_twins(pairs: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Repeat each pair for the files with the same bytes, unless they are so many that pairs would be their square."""
    same = ["source", "sha256"]
    twins = rows.select(*same, twin="sample_id").filter(
        pl.len().over(same).is_between(2, _ALL_PAIRS_UP_TO)
    )
    twins = twins.join(twins.rename({"twin": "sample_id"}), on=same).select("sample_id", "twin")
    for end in ("sample_a", "sample_b"):
        pairs = pairs.join(
            twins, left_on=end, right_on="sample_id", how="left", maintain_order="left"
        )
        pairs = pairs.with_columns(pl.coalesce("twin", end).alias(end)).drop("twin")
    ends = "sample_a", "sample_b"
    pairs = pairs.with_columns(sample_a=pl.min_horizontal(ends), sample_b=pl.max_horizontal(ends))
    return (
        pairs.filter(pl.col("sample_a") != pl.col("sample_b")).unique(ends, keep="first").sort(ends)
    )


def _readable(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("descriptor").is_not_null()).sort("sample_id")


def _exact_pairs(rows: pl.DataFrame) -> pl.DataFrame:
    pairs = rows.select(
        sample_a=pl.col("sample_id").first().over("sha256"),
        sample_b="sample_id",
        match=pl.lit("exact"),
        score=1.0,
    )
    return pairs.filter(pl.col("sample_a") != pl.col("sample_b"))


def _search(
    rows: pl.DataFrame, labels: Rows, verify: Callable[[Rows], pl.DataFrame]
) -> pl.DataFrame:
    """Verify each row's nearest rows of another label.

    A photo with many copies fills all its rows' places with each other, which could hide a second such cluster. So the
    rows that matched are searched again, looking past the copies already joined, until nothing more joins.
    """
    descriptors = matching.stack(rows["descriptor"])
    found = verify(tried := nearest_pairs(descriptors, labels, MIN_COSINE, NEIGHBOURS))
    fresh = found
    while len(fresh):
        a, b = found["a"].to_numpy(), found["b"].to_numpy()
        matched, joined = np.union1d(a, b), components(len(rows), [(a, b)])
        pairs = matched[
            nearest_pairs(descriptors[matched], joined[matched], MIN_COSINE, NEIGHBOURS)
        ]
        pairs = pairs[
            (labels[pairs[:, 0]] != labels[pairs[:, 1]])
            & ~np.isin(pairs @ (len(rows), 1), tried @ (len(rows), 1))
        ]
        fresh, tried = verify(pairs), np.concatenate([tried, pairs])
        found = pl.concat([found, fresh])
    ids = rows["sample_id"]
    named = found.with_columns(sample_a=ids.gather(found["a"]), sample_b=ids.gather(found["b"]))
    return named.select(PAIR_TYPES.names())


def _verify_all(rows: pl.DataFrame, roots: Roots, engine: Engine, pairs: Rows) -> pl.DataFrame:
    """The pairs that match, as row numbers `a` and `b` with `match` and `score`."""
    verdicts: list[Verdict] = []
    if len(pairs):
        size = chunk_size(rows.select("width", "height")[pairs[:, 0]])
        jobs = (
            list(
                zip(
                    *(source_files(rows[ends], roots) for ends in pairs[start : start + size].T),
                    strict=True,
                )
            )
            for start in range(0, len(pairs), size)
        )
        with (
            engine.start(2 * len(pairs)) as workers,
            progress("Comparing", len(pairs), "pair") as bar,
        ):
            for chunk in workers.map(partial(verify, rows["kind"][0]), jobs):
                verdicts += chunk
                bar.update(len(chunk))
    found = pl.DataFrame(verdicts, {"match": pl.String, "score": pl.Float64}, orient="row")
    return found.with_columns(a=pairs[:, 0], b=pairs[:, 1]).drop_nulls("match")
