"""The command `balance`."""

from typing import Any

import polars as pl

from curation.core.errors import UsageError
from curation.core.options import takes
from curation.steps.balance import bins
from curation.steps.balance.settings import BalanceSettings
from curation.steps.frames import TRAIN, USED
from curation.workflow.engine.walker import Walker
from curation.workflow.engine.workspace import Where, Workspace, exclusive
from curation.workflow.options import OPTIONS, BalanceOptions
from curation.workflow.recipe import with_source_names
from curation.workflow.stages import STAGES
from curation.workflow.summaries import Balanced, Bin, Mix, Tally, split_counts

_COLUMNS = (*bins.COLUMNS, "source", "split", "excluded", "weight")


@takes(*OPTIONS["balance"])
def balance(*, workspace: Where = None, **given: Any) -> Balanced:
    """Cap and top up a pool's train split, into `manifests/NAME.parquet`."""
    name = BalanceOptions.taken_from(given).name
    given = with_source_names(given)
    with exclusive(workspace) as space:
        kind = given.pop("kind", None) or _kind_meant(space, given)
        settings = BalanceSettings(kind=kind, **given)
        space.require_sources(settings.kind)
        space.require_ingested(settings.sources, settings.kind)
        walker = Walker(STAGES, space, settings.kind, settings.name(name), {"balance": settings})
        rows = walker.run("balance").select(_COLUMNS)
        before = _train(space.manifest(settings.kind).read(*_COLUMNS), settings)
        declared = space.declared_labels(settings.kind)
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
