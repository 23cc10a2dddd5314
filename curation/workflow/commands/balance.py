"""The command `balance`."""

from collections.abc import Collection
from typing import Any, Literal

import polars as pl

from curation.core.errors import UsageError
from curation.steps.balance import BalanceSettings, bins
from curation.steps.frames import TRAIN, USED
from curation.workflow.engine.walker import Walker
from curation.workflow.engine.workspace import Where, Workspace, exclusive
from curation.workflow.recipe import with_source_names
from curation.workflow.stages import STAGES
from curation.workflow.stored.declared_labels import declared_labels
from curation.workflow.summaries import Balanced, Bin, Mix, Tally, split_counts

_COLUMNS = (*bins.COLUMNS, "source", "split", "excluded", "weight")


def balance(
    *,
    workspace: Where = None,
    name: str | None = None,
    per_range: int | None = None,
    per_age: int | None = None,
    per_gender: int | None = None,
    per_class: int | None = None,
    label: str | None = None,
    kind: Literal["face", "body"] | None = None,
    max_age: int | None = None,
    ranges: str | None = None,
    sources: str | Collection[str] | None = None,
    oversample: bool | None = None,
    weights: bool | None = None,
    max_copies: int | None = None,
    preset: Literal["default", "thesis"] | None = None,
    seed: int | None = None,
) -> Balanced:
    """Cap and top up a pool's train split, into `manifests/NAME.parquet`.

    Args:
        name: By default it is made from the options, as `per-range-5000`.
        per_range: At most this many train rows in each age range.
        per_age: At most this many train rows of each year of age.
        per_gender: At most this many train rows of each gender.
        per_class: At most this many train rows with each word of `label`.
        label: The yes-or-no label, or the one with classes, that `per_class` balances.
        kind: The pool to balance, where both are ingested.
        max_age: Older train rows are excluded.
        ranges: The age ranges, as `0-17,18-64,65+`.
        sources: Train on these sources alone. It needs no cap.
        oversample: Top short bins up toward the cap with augmented children of their rows.
        weights: Keep every row, with a weight, so that each epoch draws another part of a crowded
            bin, and a short bin more often.
        max_copies: The most children of one row; with weights, its most extra draws in an epoch.
        preset: The children's brightness: 70 to 130%, or 50 to 100% with `thesis`.
        seed: Of the choice of rows.
    """
    options = {
        "per_range": per_range,
        "per_age": per_age,
        "per_gender": per_gender,
        "per_class": per_class,
        "label": label,
        "kind": kind,
        "max_age": max_age,
        "ranges": ranges,
        "sources": sources,
        "oversample": oversample,
        "weights": weights,
        "max_copies": max_copies,
        "preset": preset,
        "seed": seed,
    }
    given = with_source_names({key: value for key, value in options.items() if value is not None})
    with exclusive(workspace) as space:
        settings = BalanceSettings(**{"kind": kind or _kind_meant(space, given), **given})
        space.require_sources(settings.kind)
        space.require_ingested(settings.sources, settings.kind)
        walker = Walker(STAGES, space, settings.kind, settings.name(name), {"balance": settings})
        rows = walker.run("balance").select(_COLUMNS)
        before = _train(space.manifest(settings.kind).read(*_COLUMNS), settings)
        declared = declared_labels(space, settings.kind)
    after = _train(rows, settings)
    summaries = _bins(before, after, bins.bin_labels(before, settings, declared))
    return Balanced(
        walker.manifest.path,
        *Tally.of(rows),
        name=walker.name,
        cap=settings.cap,
        splits=split_counts(rows),
        bins=summaries,
        short=[each.name for each in summaries if settings.cap and each.after < settings.cap],
        outside_the_caps=int(after[bins.OUTSIDE_THE_CAPS].sum()) if settings.cap else 0,
        epoch=_size(after) if settings.weights else None,
    )


def _kind_meant(space: Workspace, given: dict[str, Any]) -> str:
    faces = space.sources("face")
    bodies = space.sources("body")
    if "sources" in given:
        return "body" if set(given["sources"]) & set(bodies) else "face"
    if faces and bodies and given.keys() & {"per_gender", "per_class"}:
        raise UsageError(
            "Both faces and bodies are ingested. Choose with --kind face or --kind body."
        )
    return "body" if bodies and not faces else "face"


def _train(rows: pl.DataFrame, settings: BalanceSettings) -> pl.DataFrame:
    train = rows.filter(USED, TRAIN).with_columns(pl.col("weight").fill_null(1))
    return bins.with_bins(train, settings)


def _bins(before: pl.DataFrame, after: pl.DataFrame, names: list[str]) -> list[Bin]:
    bins_before = before.partition_by("bin", as_dict=True)
    bins_after = after.partition_by("bin", as_dict=True)
    summaries = []
    for name in names:
        old = bins_before.get((name,), before.clear())
        new = bins_after.get((name,), after.clear())
        children = new["parent_id"].count()
        summaries.append(Bin(name, _size(old), _size(new), children, _mix(old), _mix(new)))
    return summaries


def _size(rows: pl.DataFrame) -> int:
    return round(rows["weight"].sum())


def _mix(rows: pl.DataFrame) -> Mix:
    """A bin's rows all have one weight, so counting them gives its shares."""

    def shares(column: str) -> dict[str, float]:
        tally = rows[column].drop_nulls().value_counts(normalize=True)
        return dict(tally.sort(column).iter_rows())

    return Mix(sources=shares("source"), genders=shares("gender"))
