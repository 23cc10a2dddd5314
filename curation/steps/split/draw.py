"""Assigning new groups to splits, so that each source and stratum comes close to the ratios."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation.core.ages import AgeRanges
from curation.core.errors import DataError
from curation.core.schema import SPLITS
from curation.steps.frames import SPLIT_RANK, USED, age_range, lottery
from curation.steps.split.settings import SplitSettings

# A source with fewer new groups cannot meet the ratios alone, and evens out the whole pool instead.
_FEW_GROUPS = 30
_ENOUGH_GROUPS = 5  # from here on, val and test each get one, however uneven their sizes
# Pictures that may be labelled or listed later count for nothing now. They are shared out among
# themselves, or they would all end in one split.
_WAITING = pl.col("sha256").is_not_null() & pl.col("excluded").is_in(["no_label", "unlisted"])

_STRATUM = ("gender", "age_range")
_PARTS = pl.Schema({"group_id": pl.String(), "part": pl.Int64()})

Amounts = NDArray[np.float64]  # a number of rows for each part


def draw(rows: pl.DataFrame, settings: SplitSettings) -> pl.DataFrame:
    """Give a split to the rows that have none. The rest of their groups get it too.

    A part is a fold, or else one of train, val and test. A group that spans sources is assigned
    with the first of them.
    """
    if not rows["split"].has_nulls():
        return rows
    shares = np.array(settings.part_shares)
    # Rows that their owners have split are not made up for, and nor are rows lost as leaks.
    has_given = pl.col("origin").is_in(["official", "holdout"]).any().over("source")
    outside_the_ratios = (has_given & (pl.col("origin") != "drawn")).fill_null(False)
    leaks = SPLIT_RANK.filter(USED).max().over("group") > SPLIT_RANK
    part = pl.col("fold") if settings.folds else pl.when(SPLIT_RANK >= 0).then(SPLIT_RANK)
    narrow = rows.select(
        "source",
        "group_id",
        "gender",
        age_range(AgeRanges.parse(settings.ranges)),
        is_new=pl.col("split").is_null(),
        part=part.cast(pl.Int64),
        size=USED & ~outside_the_ratios & ~leaks.fill_null(False),
        waiting=_WAITING.fill_null(False),
    )
    pool_lacks = _lacking(narrow.filter(~pl.col("is_new")), shares)

    drawn = [pl.DataFrame(schema=_PARTS)]
    spanning = narrow.filter("is_new").select("group_id", "source").unique()
    spanning_ids = spanning.filter(pl.col("group_id").is_duplicated()).select("group_id")
    spanning_parts = drawn[0]
    for _, source in sorted(narrow.partition_by("source", as_dict=True).items()):
        source = source.update(spanning_parts, on="group_id", maintain_order="left")
        is_new = pl.col("is_new") & pl.col("part").is_null()
        new = source.filter(is_new)
        if new.is_empty():
            continue
        parts = _draw_source(new, source.filter(~is_new), pool_lacks, settings)
        if pool_lacks.any():
            pool_lacks += _lacking(new.drop("part").join(parts, on="group_id"), shares)
        drawn.append(parts)
        spanning_parts = pl.concat(
            [spanning_parts, parts.join(spanning_ids, on="group_id", how="semi")]
        )
    parts = _with_no_part_empty(pl.concat(drawn), narrow, shares)
    return rows.update(_places(parts, settings), on="group_id", maintain_order="left")


def _with_no_part_empty(parts: pl.DataFrame, rows: pl.DataFrame, shares: Amounts) -> pl.DataFrame:
    """Give a part that the whole pool would lack the new group that is closest to its share."""
    rows = rows.filter(pl.col("size") | pl.col("waiting"))
    sizes = rows.group_by("group_id").agg(pl.len().cast(pl.Int64), pl.col("part").max())
    for part in np.flatnonzero(shares).tolist():
        groups = sizes.update(parts, on="group_id")
        if len(groups) < _ENOUGH_GROUPS or part in groups["part"]:
            continue
        spare = groups.filter(pl.col("part").is_duplicated()).join(parts, on="group_id", how="semi")
        closest = spare.sort((pl.col("len") - shares[part] * len(rows)).abs(), "group_id").head(1)
        chosen = closest.select("group_id", part=pl.lit(part, pl.Int64))
        parts = parts.update(chosen, on="group_id", maintain_order="left")
    return parts


def _draw_source(
    new: pl.DataFrame, old: pl.DataFrame, pool_lacks: Amounts, settings: SplitSettings
) -> pl.DataFrame:
    """The `part` of each new `group_id` of one source."""
    shares = np.array(settings.part_shares)
    groups = _in_drawing_order(new, settings.seed)
    usable = int((groups["size"] > 0).sum())
    is_first_draw = old.is_empty() and not pool_lacks.any()
    if is_first_draw and settings.folds and 0 < usable < settings.folds:
        raise DataError(
            f"{new['source'][0]} has {usable} groups, too few for {settings.folds} folds."
        )

    results = []
    is_waiting = (pl.col("waiting") > 0) & (pl.col("size") == 0)
    waiting = groups.filter(is_waiting)
    if len(waiting):
        parts = _share_out_waiting(waiting["waiting"], old, shares)
        results.append(waiting.select("group_id", part=pl.Series(parts, dtype=pl.Int64)))
        groups = groups.filter(~is_waiting)

    strata = groups.partition_by(_STRATUM, as_dict=True)
    old_strata = old.partition_by(_STRATUM, as_dict=True)
    sizes = {key: int(stratum["size"].sum()) for key, stratum in strata.items()}
    made_up = {
        key: _within_reach(_lacking(old_strata.get(key, old.clear()), shares), shares * size)
        for key, size in sizes.items()
    }
    # What the strata cannot make up for themselves is spread over all of them.
    lacks = pool_lacks if usable < _FEW_GROUPS else _lacking(old, shares)
    rest_per_row = (lacks - sum(made_up.values())) / max(sum(sizes.values()), 1)

    assigner = Assigner(shares)
    for key, stratum in strata.items():
        assigner.owe(made_up[key] + rest_per_row * sizes[key])
        parts = assigner.assign(stratum["size"].to_list())
        results.append(stratum.select("group_id", part=pl.Series(parts, dtype=pl.Int64)))
    return pl.concat(results)


def _share_out_waiting(sizes: pl.Series, old: pl.DataFrame, shares: Amounts) -> list[int]:
    """The parts of waiting groups. They make up for what the source's old rows lack."""
    counted = old.with_columns(size=pl.col("size") | pl.col("waiting"))
    assigner = Assigner(shares)
    assigner.owe(_within_reach(_lacking(counted, shares), shares * int(sizes.sum())))
    return assigner.assign(sizes.to_list())


def _in_drawing_order(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The groups with their sizes, by their commonest stratum and then by a seeded hash."""
    totals = pl.col("size").sum(), pl.col("waiting").sum()
    cells = rows.group_by("group_id", *_STRATUM).agg(*totals).sort("size", *_STRATUM)
    groups = cells.group_by("group_id").agg(pl.col(_STRATUM).last(), *totals)
    groups = groups.with_columns(hash=lottery(groups["group_id"], seed, "split"))
    return groups.sort(*_STRATUM, "hash", "group_id")


def _lacking(rows: pl.DataFrame, shares: Amounts) -> Amounts:
    """How many rows each part is short of its share; negative for a surplus."""
    parts = rows.filter("size")["part"].drop_nulls().to_numpy()
    held = np.bincount(parts, minlength=len(shares))
    return np.asarray(shares * held.sum() - held)


def _within_reach(lacking: Amounts, due: Amounts) -> Amounts:
    """As much of `lacking` as new rows can make up, of which each part is `due` so many."""
    surplus = (lacking < 0) & (due > 0)
    reach = np.min(due[surplus] / -lacking[surplus], initial=1)
    return np.asarray(lacking * reach * due.any())


class Assigner:
    """Gives each group in turn to the part that is furthest behind its share.

    No part gets far off at any point, so each stretch of the order is shared out fairly too.
    """

    def __init__(self, shares: Amounts) -> None:
        self._shares: list[float] = shares.tolist()
        self._held = [0.0] * len(shares)
        self._total = 0

    def owe(self, rows: Amounts) -> None:
        """Count each part as so many rows further behind."""
        self._held = (np.array(self._held) - rows).tolist()

    def assign(self, sizes: Sequence[int]) -> list[int]:
        open_parts = [part for part, share in enumerate(self._shares) if share > 0]
        assigned = []
        for size in sizes:
            self._total += size
            behind = [self._shares[part] * self._total - self._held[part] for part in open_parts]
            part = open_parts[behind.index(max(behind))]
            self._held[part] += size
            assigned.append(part)
        return assigned


def _places(parts: pl.DataFrame, settings: SplitSettings) -> pl.DataFrame:
    part = pl.col("part")
    if settings.folds:
        places = parts.with_columns(split=settings.split_of_fold(part), fold=part.cast(pl.Int32))
    else:
        places = parts.with_columns(split=part.replace_strict(range(len(SPLITS)), SPLITS))
    return places.drop("part").with_columns(origin=pl.lit("drawn"))
