"""The one order of each bin's rows, of which a cap keeps the start.

The order does not depend on the cap, so a smaller cap's rows are a subset of a larger one's.

If a cap changed who is in the bins where it bites, and so not in the others, a model could read the
age from the look of a dataset or from the gender. So every start of the order has the bin's own mix
of sources, genders and years. Only in one source with exact ages do years and genders take turns
instead, which evens them out, and only if no cap would then tie gender to age.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation.core.ages import AgeRanges
from curation.core.schema import GENDERS
from curation.steps.balance.bins import IS_BAND, range_of_year
from curation.steps.balance.settings import BalanceSettings
from curation.steps.frames import TRAIN, USED, lottery

_CELL = ["bin", "source", "gender", "year"]
_CAPS_TRIED = 200  # spread evenly on a log scale, up to the largest bin
_CHANCE = 0.001  # a tie counts once chance alone would add so much to a chi-square this seldom


def queue_of(rows: pl.DataFrame, settings: BalanceSettings) -> pl.DataFrame:
    """Each used train row's `place` in its bin, and how many rows are `in_bin`.

    Args:
        rows: A manifest's rows, with the columns that `with_bins` adds.
        settings: The settings of the balancing.
    """
    train = rows.lazy().filter(USED, TRAIN, pl.col("bin").is_not_null())
    queue = train.select(
        "sample_id",
        *_CELL,
        subject=pl.coalesce("subject_id", "sample_id"),
        is_band=IS_BAND,
        in_bin=pl.len().over("bin").cast(pl.Int64),
    ).collect()
    queue = queue.with_columns(hash=lottery(queue["sample_id"], settings.seed, "balance"), place=0)
    # Within a cell the subjects take turns, so that a cap thins the most photographed first.
    queue = _in_turns(queue, [*_CELL, "subject"])
    queue = _in_turns(queue, _CELL)
    return _through_the_bins(queue, settings).select("sample_id", "place", "in_bin")


def _through_the_bins(cells: pl.DataFrame, settings: BalanceSettings) -> pl.DataFrame:
    """Merge the orders of each bin's cells into one."""
    is_by_further_label = settings.class_label not in (None, "gender")
    if cells["source"].n_unique() == 1 and not (cells["is_band"].any() or is_by_further_label):
        evened = _in_turns(_in_turns(cells, ["bin", "year"]), ["bin"])
        if not _ties_gender_to_age(evened, settings):
            return evened
    queue = cells
    for depth in range(len(_CELL), 1, -1):
        queue = _in_proportion(queue, _CELL[:depth], settings.seed)
    return queue


def _in_turns(queue: pl.DataFrame, group: list[str]) -> pl.DataFrame:
    """Number each group's rows: the first of each of its parts, then the second, and so on."""
    return queue.sort("place", "hash").with_columns(place=pl.int_range(pl.len()).over(group))


def _in_proportion(queue: pl.DataFrame, part: list[str], seed: int) -> pl.DataFrame:
    """Number each group's rows, with each of its parts spread evenly from start to end.

    `part` has the columns that name a part. All but the last of them name its group.
    """
    parts = queue.group_by(part).len("size")
    names = pl.Series(map(repr, parts.select(part).iter_rows()), dtype=pl.String)
    # With one offset for all, no part of a single row would ever be near the start.
    parts = parts.with_columns(offset=lottery(names, seed, "offset") / 2.0**63)
    queue = queue.join(parts, on=part, nulls_equal=True)
    queue = queue.sort((pl.col("place") + pl.col("offset")) / pl.col("size"), "hash")
    return queue.with_columns(place=pl.int_range(pl.len()).over(part[:-1])).drop("size", "offset")


def _ties_gender_to_age(queue: pl.DataFrame, settings: BalanceSettings) -> bool:
    """Whether, at any cap, this order ties the two more than keeping each bin's mix would."""
    from scipy.special import chdtri

    age = range_of_year(AgeRanges.parse(settings.ranges)) if settings.class_label else pl.col("bin")
    labelled = queue.select("place", "in_bin", "gender", age=age).drop_nulls()
    if labelled.is_empty():
        return False
    cells = labelled.group_by("age", "gender").agg(pl.col("place").sort(), pl.col("in_bin").first())
    ages = cells["age"].unique().sort().to_list()
    caps = np.unique(np.geomspace(1, cells["in_bin"].to_numpy().max(), _CAPS_TRIED).round())
    kept = np.zeros((len(caps), len(ages), len(GENDERS)))
    with_same_mix = np.zeros_like(kept)
    for age_label, gender, places, in_bin in cells.iter_rows():
        cell = np.s_[:, ages.index(age_label), GENDERS.index(gender)]
        kept[cell] = np.searchsorted(places, caps)
        with_same_mix[cell] = len(places) * np.minimum(caps / in_bin, 1)
    excess = _chi_square(kept) - _chi_square(with_same_mix)
    return len(ages) > 1 and bool(excess.max() > chdtri(len(ages) - 1, _CHANCE))


def _chi_square(tables: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far each table of counts is from independence of its rows and columns."""
    totals = tables.sum(axis=(1, 2), keepdims=True)
    expected = tables.sum(axis=1, keepdims=True) * tables.sum(axis=2, keepdims=True)
    expected = expected / np.maximum(totals, 1e-9)
    return np.asarray(((tables - expected) ** 2 / np.maximum(expected, 1e-9)).sum(axis=(1, 2)))
