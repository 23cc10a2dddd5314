"""The one rule for rows that are passed on: they name nobody."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import compress
from typing import NamedTuple

import pyarrow as pa

from curation.core.categories import Column, name_words
from curation.core.formats.scenes import LABELLED_CLASSES
from curation.core.pseudonyms import Origin, may_name_somebody, sample_pseudonym, subject_pseudonym

NEEDED = ("sample_id", "subject_id")
CHANGED = (*NEEDED, "group_id", "parent_id", "duplicate_of", "attributes")


class Shared(NamedTuple):
    rows: pa.Table
    withheld: dict[str, list[str]]
    """For each source that has any, the extra columns that were taken out of `attributes`."""


def share(
    rows: pa.Table, origins: Mapping[str, Origin], keep_columns: Collection[str] = ()
) -> Shared:
    """The rows with pseudonyms for subjects and for ids that may hold a name, and only categories.

    Args:
        rows: With the columns `NEEDED`. Any of `CHANGED` are changed, and the others are not.
        origins: Of each source.
        keep_columns: Extra columns that are kept whatever they hold, in any letter case.
    """
    sample_ids = rows["sample_id"].to_pylist()
    subject_ids = rows["subject_id"].to_pylist()
    columns = {"subject_id": [each and subject_pseudonym(each) for each in subject_ids]}

    subject_of = dict(zip(sample_ids, subject_ids, strict=True))
    for name in ("sample_id", "group_id", "parent_id", "duplicate_of"):
        if name in rows.column_names:
            ids = rows[name].to_pylist()
            columns[name] = [each and _shared_id(each, subject_of, origins) for each in ids]

    withheld: dict[str, list[str]] = {}
    if "attributes" in rows.column_names:
        sources = list(map(_source_of, sample_ids))
        attributes = rows["attributes"].to_pylist()
        tally = Counter(zip(sources, subject_ids, attributes, strict=True))
        if "parent_id" in rows.column_names:  # a child would make its parent's note seem to repeat
            is_child = rows["parent_id"].is_valid().to_pylist()
            described = zip(sources, subject_ids, attributes, strict=True)
            tally.subtract(compress(described, is_child))
        withheld = _withheld_columns(tally, origins, keep_columns)
        columns["attributes"] = [
            _without(text, withheld.get(source))
            for source, text in zip(sources, attributes, strict=True)
        ]

    for name, values in columns.items():
        place = rows.column_names.index(name)
        rows = rows.set_column(place, name, pa.array(values, pa.string()))
    return Shared(rows, withheld)


def _source_of(any_id: str) -> str:
    return any_id.partition("/")[0]


def _shared_id(
    sample_id: str, subject_of: Mapping[str, str | None], origins: Mapping[str, Origin]
) -> str:
    origin = origins.get(_source_of(sample_id), "own")
    if may_name_somebody(sample_id, subject_of.get(sample_id), origin):
        return sample_pseudonym(sample_id)
    return sample_id


def _withheld_columns(
    tally: Counter[tuple[str, str | None, str | None]],
    origins: Mapping[str, Origin],
    keep_columns: Collection[str],
) -> dict[str, list[str]]:
    """`tally` counts the rows of each source, subject and text of attributes."""
    columns: dict[tuple[str, str], Column] = {}
    subject_words: dict[Origin, set[str]] = {origin: set() for origin in origins.values()}
    for (source, subject_id, text), count in tally.items():
        if origins[source] == "public":
            continue
        if subject_id:
            subject_words[origins[source]].update(name_words(subject_id.rpartition("/")[2]))
        for name, value in json.loads(text or "{}").items():
            if (source, name) not in columns:
                columns[source, name] = Column(name)
            columns[source, name].add(value, subject_id, count)

    kept = {name.casefold() for name in (*keep_columns, LABELLED_CLASSES)}
    withheld: dict[str, list[str]] = {}
    for (source, name), column in sorted(columns.items()):
        travels = column.is_category(subject_words[origins[source]])
        if not travels and name.casefold() not in kept:
            withheld.setdefault(source, []).append(name)
    return withheld


def _without(text: str | None, names: Collection[str] | None) -> str | None:
    if not text or not names:
        return text
    left = {name: value for name, value in json.loads(text).items() if name not in names}
    return json.dumps(left, sort_keys=True) if left else None
