"""A manifest's rows as they may be passed on. `core/sharing.py` has the rule."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from curation.core.pseudonyms import Origin, may_name_somebody, sample_pseudonym
from curation.core.sharing import CHANGED, share
from curation.sources import registry

_WITHHELD = "(withheld)"
_PATH_ID_OR_ADDRESS = re.compile(r"@|[/\\].*[^\W\d_]|[^\W\d_].*[/\\]")
_MEANT_FOR_OTHERS = ("columns", "keep_columns", "terms")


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


def shareable_ids(sample_ids: Sequence[str], rows: pl.DataFrame) -> list[str]:
    """These ids as shards would have them. `rows` gives their `subject_id`."""
    named = rows.select("sample_id", "subject_id").filter(pl.col("sample_id").is_in(sample_ids))
    subject_of = dict(named.iter_rows())
    shared = []
    for sample_id in sample_ids:
        [origin] = origins([sample_id.partition("/")[0]]).values()
        may_name = may_name_somebody(sample_id, subject_of.get(sample_id), origin)
        shared.append(sample_pseudonym(sample_id) if may_name else sample_id)
    return shared


def shareable_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Recorded settings, at any depth, without the texts that are a path, an id or an address."""
    shared = {}
    for name, value in settings.items():
        if not _PATH_ID_OR_ADDRESS.search(name):
            shared[name] = value if name in _MEANT_FOR_OTHERS else _shareable_value(value)
    return shared


def origins(sources: Iterable[str]) -> dict[str, Origin]:
    found: dict[str, Origin] = {}
    for name in sorted(sources):
        if name not in registry():
            found[name] = "own"
        elif registry()[name].names_people:
            found[name] = "public_figures"
        else:
            found[name] = "public"
    return found


def _shareable_value(value: Any) -> Any:
    if isinstance(value, dict):
        return shareable_settings(value)
    if isinstance(value, list):
        return list(map(_shareable_value, value))
    if isinstance(value, str) and _PATH_ID_OR_ADDRESS.search(value):
        return _WITHHELD
    return value
