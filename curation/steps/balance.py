"""Capping crowded bins of train, and topping up short ones."""

from typing import Literal, Self

import polars as pl
from pydantic import Field, model_validator

from curation.core.ages import DEFAULT_RANGES, MAX_AGE, AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.files import json_sha256
from curation.core.formats.schema import GENDERS
from curation.core.settings import Names, RangesText, Settings
from curation.steps.frames import TRAIN, USED, age_range, counts, exclude, lottery
from curation.steps.render import Preset

VERSION = 1

_CAPS = ("per_range", "per_age", "per_gender")


class BalanceSettings(Settings):
    per_range: int | None = Field(None, ge=1, le=10**9)
    """At most this many train rows in each age range."""
    per_age: int | None = Field(None, ge=1, le=10**9)
    """At most this many train rows of each year of age."""
    per_gender: int | None = Field(None, ge=1, le=10**9)
    """At most this many train rows of each gender."""
    kind: Literal["face", "body"] = "face"
    max_age: int | None = Field(None, ge=0, le=MAX_AGE)
    """Older train rows are excluded."""
    ranges: RangesText = DEFAULT_RANGES
    sources: Names = ()
    """Train on these sources alone."""
    oversample: bool = False
    """Top short bins up toward the cap with augmented copies."""
    max_copies: int = Field(1, ge=1, le=100)
    """The most copies that are made of one row."""
    preset: Preset = "default"
    """The copies' brightness: 70 to 130% by default, 50 to 100% as in the thesis."""
    seed: int = 0

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if sum(getattr(self, cap) is not None for cap in _CAPS) != 1:
            raise UsageError("Give one of --per-range N, --per-age N and --per-gender N.")
        if self.kind == "body" and (self.per_gender is None or self.max_age is not None):
            raise UsageError(
                "Bodies cannot be balanced by age: their age bands fit no range. Use --per-gender N."
            )
        if not self.oversample and (self.max_copies, self.preset) != (1, "default"):
            raise UsageError(
                "--max-copies and --preset describe the copies of --oversample. Add --oversample."
            )
        return self

    @property
    def cap(self) -> int:
        return self.per_range or self.per_age or self.per_gender or 0

    @property
    def default_name(self) -> str:
        """The cap, then every other setting that is not the default, so that two balancings never share a name."""
        parts = []
        for key, value in self.model_dump(exclude_defaults=True).items():
            text = "+".join(value) if isinstance(value, tuple) else str(value).replace(",", "_")
            key = key.replace("_", "-")
            parts.append(
                key if value is True else text if key in ("kind", "preset") else f"{key}-{text}"
            )
        name = "-".join(parts)
        return name if len(name) <= 100 else f"{name[:91]}-{json_sha256(name)[:8]}"

    @property
    def bin(self) -> pl.Expr:
        """The label of each row's bin, or null."""
        label = (
            pl.col("gender")
            if self.per_gender
            else age_range(AgeRanges.parse(self.ranges))
            if self.per_range
            else pl.col("age").cast(pl.String)
        )
        return (
            label
            if self.max_age is None
            else pl.when(pl.col("age_max") <= self.max_age).then(label)
        ).alias("bin")

    def bins(self, rows: pl.DataFrame) -> list[str]:
        """Every bin's label in order, the empty ones too."""
        limit = MAX_AGE if self.max_age is None else self.max_age
        if self.per_gender:
            return list(GENDERS)
        if self.per_range:
            ranges = AgeRanges.parse(self.ranges)
            return [
                label
                for label, (low, _) in zip(ranges.labels, ranges.bounds, strict=True)
                if low <= limit
            ]
        ages = [age for age in rows["age"].drop_nulls().unique() if age <= limit]
        return [str(age) for age in range(min(ages, default=0), max(ages, default=-1) + 1)]


def balance(pool: pl.DataFrame, settings: BalanceSettings) -> pl.DataFrame:
    """The pool with train capped and topped up. Rows of val and test come through unchanged."""
    rows = pool
    if settings.sources:
        rows = _of_sources(rows, settings.sources)
    if settings.per_gender:
        rows = rows.with_columns(exclude(TRAIN & pl.col("gender").is_null(), "no_gender"))
    rows = rows.with_columns(exclude(TRAIN & settings.bin.is_null(), "no_age_bin"))
    queue = _queue(rows, settings)
    if queue.is_empty():
        reasons = ", ".join(
            f"{count:,} {why}" for why, count in counts(rows.filter(TRAIN)["excluded"]).items()
        )
        raise DataError(f"No train row is left to balance ({reasons or 'the split has no train'}).")
    over = queue.filter(pl.col("place") >= settings.cap)["sample_id"]
    rows = rows.with_columns(exclude(pl.col("sample_id").is_in(over.implode()), "over_cap"))
    return (
        pl.concat([rows, _copies(rows, queue, settings)]).sort("sample_id")
        if settings.oversample
        else rows
    )


def _of_sources(rows: pl.DataFrame, sources: tuple[str, ...]) -> pl.DataFrame:
    """Exclude the other sources' train rows. Where one stood for a photo, a copy in the chosen sources steps in."""
    chosen = TRAIN & pl.col("source").is_in(sources)
    rows = rows.with_columns(exclude(TRAIN & ~chosen, "other_source"))
    gone = rows.filter(excluded="other_source")["sample_id"].implode()
    stands_in = (
        chosen
        & pl.col("duplicate_of").is_in(gone)
        & pl.struct("duplicate_of", chosen).is_first_distinct()
    )
    return rows.with_columns(
        pl.when(~stands_in.fill_null(False)).then(x).alias(x) for x in ("excluded", "duplicate_of")
    )


def _queue(rows: pl.DataFrame, settings: BalanceSettings) -> pl.DataFrame:
    """Each used train row's place in its bin's one fixed order.

    Ages take turns; within an age, genders do; within those, sources; and within those, subjects. So any prefix is as
    even as it can be, and what a cap removes comes from the most crowded.
    """
    levels = ["bin", "age_min", "gender", "source", "subject"]
    subject = pl.coalesce("subject_id", "sample_id").alias("subject")
    queue = (
        rows.lazy()
        .filter(USED, TRAIN)
        .select("sample_id", settings.bin, *levels[1:-1], subject)
        .collect()
    )
    queue = queue.with_columns(lot=lottery(queue["sample_id"], settings.seed, "balance"), place=0)
    for depth in range(len(levels), 0, -1):
        queue = queue.sort("place", "lot").with_columns(
            place=pl.int_range(pl.len()).over(levels[:depth])
        )
    return queue.select("sample_id", "place", in_bin=pl.len().over("bin").cast(pl.Int64))


def _copies(rows: pl.DataFrame, queue: pl.DataFrame, settings: BalanceSettings) -> pl.DataFrame:
    """Go round each short bin's queue until it is full or every row has all its copies."""
    rounds = pl.DataFrame({"copy": range(1, settings.max_copies + 1)})
    wanted = queue.filter(pl.col("in_bin") < settings.cap).join(rounds, how="cross")
    wanted = wanted.filter(pl.col("copy") * pl.col("in_bin") + pl.col("place") < settings.cap)
    copies = rows.join(wanted, on="sample_id").with_columns(
        parent_id="sample_id", sample_id=pl.format("{}#{}", "sample_id", "copy")
    )
    return copies.with_columns(seed=lottery(copies["sample_id"], settings.seed, "copy")).select(
        rows.columns
    )
