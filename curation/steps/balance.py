"""Capping crowded bins of train, and topping up short ones."""

from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, model_validator

from curation.core.ages import DEFAULT_RANGES, MAX_AGE, AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.files import json_sha256
from curation.core.formats.schema import GENDERS, KINDS
from curation.core.settings import Names, RangesText, Settings, checked_name
from curation.steps.frames import TRAIN, USED, age_range, counts, exclude, lottery
from curation.steps.render import Preset

VERSION = 1

_LONGEST_NAME = 100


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
    """Top short bins up toward the cap with augmented children of their rows."""
    max_copies: int = Field(1, ge=1, le=100)
    """The most children that are made of one row."""
    preset: Preset = "default"
    """The children's brightness: 70 to 130% by default, 50 to 100% as in the PAGE thesis."""
    seed: int = 0

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        caps = [cap for cap in (self.per_range, self.per_age, self.per_gender) if cap]
        needs_a_cap = not self.sources or self.oversample or self.max_age is not None
        if len(caps) > 1 or (needs_a_cap and not caps):
            raise UsageError("Give one of --per-range N, --per-age N and --per-gender N.")
        if self.kind == "body" and (self.per_range or self.per_age or self.max_age is not None):
            raise UsageError(
                "Bodies cannot be balanced by age: their age bands fit no range. "
                "Use --per-gender N."
            )
        if not self.oversample and (self.max_copies != 1 or self.preset != "default"):
            raise UsageError(
                "--max-copies and --preset describe the rows that --oversample adds. "
                "Add --oversample."
            )
        return self

    @property
    def cap(self) -> int | None:
        return self.per_range or self.per_age or self.per_gender

    def name(self, chosen: str | None = None) -> str:
        """The manifest's name. By default it tells every setting, so that no two share one."""
        if chosen and chosen.lower() in KINDS:
            raise UsageError(f'"{chosen}" is the name of a pool. Choose another.')
        if chosen:
            return checked_name(chosen)
        given = self.model_dump(exclude_defaults=True)
        name = "-".join(_in_a_name(key, value) for key, value in given.items())
        if len(name) > _LONGEST_NAME:
            name = f"{name[: _LONGEST_NAME - 9]}-{json_sha256(name)[:8]}"
        return checked_name(name)

    @property
    def bin(self) -> pl.Expr:
        """The label of each row's bin, or null."""
        if self.per_gender or self.kind == "body":
            label = pl.col("gender")
        elif self.per_age:
            label = pl.col("age").cast(pl.String)
        else:
            label = age_range(AgeRanges.parse(self.ranges))
        if self.max_age is not None:
            label = pl.when(pl.col("age_max") <= self.max_age).then(label)
        return label.alias("bin")

    def bins(self, rows: pl.DataFrame) -> list[str]:
        """Every bin's label in order, the empty ones too."""
        oldest = MAX_AGE if self.max_age is None else self.max_age
        if self.per_gender or self.kind == "body":
            return list(GENDERS)
        if self.per_age:
            ages = [age for age in rows["age"].drop_nulls().unique() if age <= oldest]
            return [str(age) for age in range(min(ages, default=0), max(ages, default=-1) + 1)]
        ranges = AgeRanges.parse(self.ranges)
        labelled = zip(ranges.labels, ranges.bounds, strict=True)
        return [label for label, (low, _) in labelled if low <= oldest]


def _in_a_name(setting: str, value: Any) -> str:
    setting = setting.replace("_", "-")
    if value is True:
        return setting
    text = "+".join(value) if isinstance(value, tuple) else str(value).replace(",", "_")
    return text if setting in ("kind", "preset") else f"{setting}-{text}"


def balance(pool: pl.DataFrame, settings: BalanceSettings) -> pl.DataFrame:
    """The pool with train capped and topped up. Rows of val and test come through unchanged."""
    rows = pool
    if settings.sources:
        rows = _of_sources(rows, settings.sources)
    if settings.per_gender:
        rows = rows.with_columns(exclude(TRAIN & pl.col("gender").is_null(), "no_gender"))
    if settings.cap:
        rows = rows.with_columns(exclude(TRAIN & settings.bin.is_null(), "no_age_bin"))
    _require_train(rows)
    if not settings.cap:
        return rows

    queue = _queue(rows, settings)
    over_cap = queue.filter(pl.col("place") >= settings.cap)["sample_id"]
    rows = rows.with_columns(exclude(pl.col("sample_id").is_in(over_cap.implode()), "over_cap"))
    if settings.oversample:
        rows = pl.concat([rows, _children(rows, queue, settings)]).sort("sample_id")
    return rows


def _require_train(rows: pl.DataFrame) -> None:
    train = rows.select("split", "excluded").filter(TRAIN)
    if train.filter(USED).is_empty():
        reasons = ", ".join(f"{count:,} {why}" for why, count in counts(train["excluded"]).items())
        raise DataError(f"No train row is left to balance ({reasons or 'the split has no train'}).")


def _of_sources(rows: pl.DataFrame, sources: tuple[str, ...]) -> pl.DataFrame:
    """Exclude the other sources' train rows.

    Where one of those was the kept copy of a photo, a copy in the chosen sources is used instead.
    """
    is_chosen = TRAIN & pl.col("source").is_in(sources)
    rows = rows.with_columns(exclude(TRAIN & ~is_chosen, "other_source"))
    gone = rows.filter(excluded="other_source")["sample_id"].implode()
    is_first_copy = pl.struct("duplicate_of", is_chosen).is_first_distinct()
    stands_in = (is_chosen & pl.col("duplicate_of").is_in(gone) & is_first_copy).fill_null(False)
    return rows.with_columns(
        pl.when(~stands_in).then(column).alias(column) for column in ("excluded", "duplicate_of")
    )


def _queue(rows: pl.DataFrame, settings: BalanceSettings) -> pl.DataFrame:
    """Each used train row's place in one fixed order of its bin.

    Ages take turns; within an age, genders do; within those, sources; and within those, subjects.
    So the first N rows are as even as they can be, and a cap thins the most crowded first.
    """
    levels = ["bin", "age_min", "gender", "source", "subject"]
    subject = pl.coalesce("subject_id", "sample_id").alias("subject")
    columns = ["sample_id", settings.bin, "age_min", "gender", "source", subject]
    queue = rows.lazy().filter(USED, TRAIN).select(columns).collect()
    queue = queue.with_columns(hash=lottery(queue["sample_id"], settings.seed, "balance"), place=0)
    for depth in range(len(levels), 0, -1):
        place = pl.int_range(pl.len()).over(levels[:depth])
        queue = queue.sort("place", "hash").with_columns(place=place)
    return queue.select("sample_id", "place", in_bin=pl.len().over("bin").cast(pl.Int64))


def _children(rows: pl.DataFrame, queue: pl.DataFrame, settings: BalanceSettings) -> pl.DataFrame:
    """Go round each short bin's queue until the bin is full or every row has all its children."""
    rounds = pl.DataFrame({"round": range(1, settings.max_copies + 1)})
    wanted = queue.filter(pl.col("in_bin") < settings.cap).join(rounds, how="cross")
    wanted = wanted.filter(pl.col("round") * pl.col("in_bin") + pl.col("place") < settings.cap)
    children = rows.join(wanted, on="sample_id").with_columns(
        parent_id="sample_id", sample_id=pl.format("{}#{}", "sample_id", "round")
    )
    seeds = lottery(children["sample_id"], settings.seed, "copy")
    return children.with_columns(seed=seeds).select(rows.columns)
