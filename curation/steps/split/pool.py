"""From the sources of one kind to its pool: groups, splits and exclusions."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import BeforeValidator, Field, model_validator

from curation.core.ages import DEFAULT_RANGES, AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.formats.schema import SPLITS, Flag
from curation.core.settings import AS_SET, Names, RangesText, Settings
from curation.sources import lookup
from curation.sources.base import Source
from curation.steps.dedupe.pairs import SAME_PHOTO
from curation.steps.frames import SPLIT_RANK, USED, age_range, connected, exclude, lottery, person
from curation.steps.split import corrections
from curation.steps.split.copies import keep_one, merge_labels, without_disputed_genders

VERSION = 1

Method = Literal["drawn", "official", "folds", "official folds", "imported"]


def _as_percentages(ratios: Any) -> str:
    parts = (
        ratios
        if isinstance(ratios, list | tuple)
        else re.split(r"\s*[/,:]\s*", str(ratios).strip())
    )
    try:
        shares = [float(str(part).removesuffix("%")) for part in parts]
    except ValueError:
        shares = []
    scale = 100 if abs(sum(shares) - 1) < 1e-6 else 1
    if len(shares) != 3 or min(shares) < 0 or not abs(sum(shares) * scale - 100) < 1e-4:
        raise UsageError(
            f'The ratios "{ratios}" must be train/val/test and add up to 100, such as 80/10/10.'
        )
    return "/".join(f"{share * scale:g}" for share in shares)


class SplitSettings(Settings):
    ratios: Annotated[str, BeforeValidator(_as_percentages)] = "80/10/10"
    """Percentages for train, val and test."""
    seed: int = 0
    ranges: RangesText = DEFAULT_RANGES
    """The age ranges to stratify by."""
    folds: int | None = Field(None, ge=3)
    """Make this many folds in place of ratios. `fold` is test, the one after it val, and the rest train."""
    fold: int = Field(0, ge=0)
    official: Names = ()
    """Sources that keep their owners' split, besides those that do by default."""
    resplit: Names = ()
    """Sources that are split anew although they keep their owners' split by default."""
    exclude_flags: Annotated[tuple[Flag, ...], AS_SET] = ()
    """Rows with any of these flags are excluded."""
    imported: bool = False
    """Take the splits of the sources that manifests/splits/KIND.csv names from there."""

    @classmethod
    def merged(cls, remembered: Mapping[str, Any], given: Mapping[str, Any]) -> Self:
        """Ratios take the place of remembered folds, and folds that of remembered ratios."""
        replaced = {"ratios": ("folds", "fold"), "folds": ("ratios", "fold")}
        dropped = [name for option in given for name in replaced.get(option, ())]
        return super().merged({k: v for k, v in remembered.items() if k not in dropped}, given)

    @model_validator(mode="after")
    def _fold_exists(self) -> Self:
        if self.fold >= (self.folds or 1):
            raise UsageError(
                f"There is no fold {self.fold}: with --folds K, --fold runs from 0 to K-1."
            )
        if self.folds and self.ratios != "80/10/10":
            raise UsageError("Give --ratios or --folds, not both.")
        return self


def method(
    source: Source, rows: pl.DataFrame, settings: SplitSettings, listed: pl.DataFrame
) -> Method:
    """How this source is split."""
    has_official = rows["official_split"].is_not_null().any()
    if source.name in settings.official and not has_official:
        raise UsageError(f"{source.name} has no official split to keep.")
    if listed["sample_id"].str.starts_with(f"{source.name}/").any():
        return "imported"
    wanted = source.name in settings.official or (
        source.keeps_official_split and source.name not in settings.resplit
    )
    if wanted and has_official:
        return "official"
    if settings.folds:
        return "official folds" if settings.folds == source.folds else "folds"
    return "drawn"


def pool(
    sources: Mapping[str, pl.DataFrame],
    methods: Mapping[str, Method],
    pairs: pl.DataFrame,
    settings: SplitSettings,
    max_age_gap: int,
    listed: pl.DataFrame,
    corrected: pl.DataFrame,
) -> pl.DataFrame:
    """Split each source as if it were alone; then let matches between them exclude rows, but move none."""
    parts = []
    for name in sorted(sources):
        rows = sources[name].sort("sample_id")
        photos = connected(rows, pairs.filter(SAME_PHOTO))
        rows = _given_splits(
            rows.with_columns(group_id=connected(rows, pairs, "subject_id")),
            methods[name],
            settings,
            listed,
        )
        if (source := lookup(name)) and source.one_gender_per_subject:
            rows = without_disputed_genders(rows)
        rows = _draw_the_rest(
            merge_labels(keep_one(rows, photos, settings.seed), max_age_gap), settings
        )
        # Corrections come after the draw, so that they move no sample. One may revive a copy that had no label.
        if len(own := corrected.join(rows, on="sample_id", how="semi")):
            rows = keep_one(corrections.apply(rows, photos, own), photos, settings.seed)
        parts.append(rows)
    rows = pl.concat(parts)
    for flag in settings.exclude_flags:
        rows = rows.with_columns(exclude(pl.col("flags").list.contains(flag), "flagged"))
    if len(sources) > 1:
        rows = keep_one(
            rows, connected(rows, pairs.filter(SAME_PHOTO)), settings.seed, spare_test=True
        )
    latest = SPLIT_RANK.filter(USED).max().over("circle")
    return (
        rows.with_columns(
            circle=connected(rows.with_columns(person()), pairs, "group_id", "person")
        )
        .with_columns(exclude(latest > SPLIT_RANK, "leak"))
        .drop("circle")
        .sort("sample_id")
    )


def _given_splits(
    rows: pl.DataFrame, method: Method, settings: SplitSettings, listed: pl.DataFrame
) -> pl.DataFrame:
    if method == "official":
        rows = rows.with_columns(split="official_split")
    elif method == "official folds":
        rows = rows.with_columns(
            split=_split_of_fold(pl.col("attributes").str.json_path_match("$.fold"), settings)
        )
    elif method == "imported":
        rows = rows.update(listed, on="sample_id", maintain_order="left")
        rows = rows.with_columns(exclude(pl.col("split").is_null(), "unlisted"))
    else:
        return rows
    # A row that was given no split joins its group.
    latest = SPLIT_RANK.max().over("group_id").replace_strict(dict(enumerate(SPLITS)), default=None)
    return rows.with_columns(pl.col("split").fill_null(latest))


def _draw_the_rest(rows: pl.DataFrame, settings: SplitSettings) -> pl.DataFrame:
    drawn = _draw(rows.filter(pl.col("split").is_null()), settings)
    return rows.update(drawn, on="group_id", maintain_order="left")


def _draw(rows: pl.DataFrame, settings: SplitSettings) -> pl.DataFrame:
    """A split for each group, stratified by age range and gender."""
    groups = (
        rows.select("group_id", "gender", age_range(AgeRanges.parse(settings.ranges)), size=USED)
        .group_by("group_id", "gender", "age_range")
        .agg(pl.col("size").sum())
        .sort("size", "gender", "age_range")
        .group_by("group_id")
        .agg(
            pl.col("gender", "age_range").last(), pl.col("size").sum()
        )  # a group is of its commonest stratum
    )
    groups = groups.with_columns(lot=lottery(groups["group_id"], settings.seed, "split"))
    groups = groups.sort("gender", "age_range", "lot", "group_id")
    if not settings.folds:
        dealt = deal(
            groups["size"].to_list(), [float(share) / 100 for share in settings.ratios.split("/")]
        )
        return groups.select(
            "group_id", split=pl.Series(SPLITS).gather(pl.Series(dealt, dtype=pl.UInt32))
        )
    if 0 < (usable := (groups["size"] > 0).sum()) < settings.folds:
        raise DataError(
            f"{rows['source'][0]} has {usable} groups, too few for {settings.folds} folds."
        )
    dealt = deal(groups["size"].to_list(), [1 / settings.folds] * settings.folds)
    return groups.select(
        "group_id", split=_split_of_fold(pl.lit(pl.Series(dealt, dtype=pl.Int64)), settings)
    )


def deal(sizes: Sequence[int], shares: Sequence[float]) -> list[int]:
    """Give each group in turn to the part that is furthest behind its share.

    No part is ever more than one group off, at any point in the order, so every run of the order is shared fairly too.
    """
    parts = [part for part, share in enumerate(shares) if share > 0]
    held, total, dealt = [0] * len(shares), 0, []
    for size in sizes:
        total += size
        behind = [shares[part] * total - held[part] for part in parts]
        part = parts[behind.index(max(behind))]
        held[part] += size
        dealt.append(part)
    return dealt


def _split_of_fold(fold: pl.Expr, settings: SplitSettings) -> pl.Expr:
    after_test = (fold.cast(pl.Int64) - settings.fold) % settings.folds
    return pl.when(fold.is_not_null()).then(
        after_test.replace_strict({0: "test", 1: "val"}, default="train")
    )
