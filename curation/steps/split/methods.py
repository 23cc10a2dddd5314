"""The method by which the settings split each source."""

from collections.abc import Iterable

import polars as pl

from curation.core.errors import UsageError
from curation.sources.base import Source
from curation.steps.split.settings import Method, SplitSettings


def is_within(names: Iterable[str]) -> pl.Expr:
    """Whether a sample is in one of these sources, or folders of a source's ids."""
    prefixes = (f"{name.rstrip('/')}/" for name in names)
    return pl.any_horizontal(pl.lit(False), *map(pl.col("sample_id").str.starts_with, prefixes))


def method_of(source: Source, rows: pl.DataFrame, settings: SplitSettings) -> Method:
    """How those samples of a source are split that the ledger does not know yet."""
    has_official = rows["official_split"].is_not_null().any()
    if source.name in settings.official and not has_official:
        raise UsageError(f"{source.name} has no official split to keep.")
    if source.name in settings.holdout:
        return "holdout"
    by_default = source.keeps_official_split and source.name not in settings.resplit
    if has_official and (by_default or source.name in settings.official):
        return "official"
    if not settings.folds:
        return "drawn"
    return "official folds" if settings.folds == source.folds else "folds"
