"""A manifest's rows as they may be passed on. `core/sharing.py` has the rule."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import polars as pl

from curation.core.pseudonyms import Origin
from curation.core.sharing import CHANGED, share
from curation.sources import registry


class Shareable(NamedTuple):
    rows: pl.DataFrame
    withheld: dict[str, list[str]]
    """For each source that has any, the extra columns that were taken out of `attributes`."""


def shareable(rows: pl.DataFrame, keep_columns: Collection[str] = ()) -> Shareable:
    """The rows in their order, naming nobody.

    Args:
        rows: A whole manifest, since all of a column's values tell whether it is a category. It
            needs `sample_id`, `subject_id` and `source`. `path` is dropped.
        keep_columns: The user's extra columns that are kept although they are no categories.
    """
    changed = rows.select(name for name in CHANGED if name in rows.columns)
    shared = share(changed.to_arrow(), origins(rows["source"].unique()), keep_columns)
    renamed = rows.drop("path", strict=False).with_columns(pl.DataFrame(shared.rows))
    return Shareable(renamed, shared.withheld)


def origins(sources: Iterable[str], separate: Collection[str] = ()) -> dict[str, Origin]:
    """`separate` names the user's sources whose subjects are not those of their other sources."""
    found: dict[str, Origin] = {}
    for name in sorted(sources):
        if name not in registry():
            found[name] = "own_separate" if name in separate else "own"
        else:
            found[name] = "public_figures" if registry()[name].names_people else "public"
    return found
