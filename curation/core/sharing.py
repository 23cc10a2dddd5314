"""The one rule for rows that are passed on: they name nobody."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import pyarrow as pa

from curation.core import pseudonyms
from curation.core.pseudonyms import Origin
from curation.core.scenes import LABELLED_CLASSES

ID_COLUMNS = ("sample_id", "sha256", "descriptor", "parent_id")
"""What a row's shared id is made from."""
COLUMNS = (*ID_COLUMNS, "subject_id", "subject_pseudonym", "group_id")

OriginOf = Callable[[str], Origin]


def shared_ids(rows: pa.Table, origin_of: OriginOf) -> list[str]:
    """Each row's id if its dataset is public, or else `SOURCE/~HASH`. A child keeps its `#N`."""
    shared = []
    columns = (_values(rows, name) for name in ID_COLUMNS)
    for sample_id, sha256, descriptor, parent_id in zip(*columns, strict=True):
        source = _source_of(sample_id)
        if origin_of(source) != "public":
            number = re.findall(r"#\d+$", sample_id) if parent_id else []
            sample_id = "".join([source, "/", pseudonyms.of_picture(sha256, descriptor), *number])
        shared.append(sample_id)
    return shared


def with_pseudonyms(rows: pa.Table, origin_of: OriginOf) -> pa.Table:
    """The rows with pseudonyms for samples, subjects and groups. It reads any of `COLUMNS`."""
    ids = shared_ids(rows, origin_of)
    subjects = _shared_subjects(rows, origin_of)
    parents = zip(ids, _values(rows, "parent_id"), strict=True)
    columns = {
        "sample_id": ids,
        "subject_id": subjects,
        "parent_id": [parent and child.rpartition("#")[0] for child, parent in parents],
        "group_id": _shared_groups(_values(rows, "group_id"), ids, subjects, origin_of),
    }
    for name, values in columns.items():
        if name in rows.column_names:
            rows = rows.set_column(rows.column_names.index(name), name, pa.array(values, "string"))
    return rows


def only_columns(attributes: str | None, named: Collection[str]) -> str | None:
    """A row's `attributes` with only the extra columns that are named, in any letter case."""
    kept = {name.casefold() for name in (*named, LABELLED_CLASSES)}
    columns = json.loads(attributes or "{}")
    left = {name: value for name, value in columns.items() if name.casefold() in kept}
    return json.dumps(left, sort_keys=True) if left else None


def _shared_subjects(rows: pa.Table, origin_of: OriginOf) -> list[str | None]:
    """A pool has its subjects' pseudonyms. Other rows get theirs from the pictures at hand."""
    subject_ids = _values(rows, "subject_id")
    pictures = defaultdict(list)
    given = {}
    columns = (_values(rows, name) for name in ("subject_pseudonym", "sha256", "descriptor"))
    for subject_id, pseudonym, sha256, descriptor in zip(subject_ids, *columns, strict=True):
        if subject_id is None or subject_id in given:
            continue
        source, _, name = subject_id.partition("/")
        if origin_of(source) == "public":
            given[subject_id] = pseudonyms.of_text(pseudonyms.without_leading_zeros(name))
        elif pseudonym:
            given[subject_id] = pseudonym
        else:
            pictures[subject_id].append(pseudonyms.of_picture(sha256, descriptor))
    given |= {subject_id: pseudonyms.of_subject(each) for subject_id, each in pictures.items()}
    return [each and f"{_source_of(each)}/{given[each]}" for each in subject_ids]


def _shared_groups(
    groups: list[str | None], ids: list[str], subjects: list[str | None], origin_of: OriginOf
) -> list[str | None]:
    """A group that has no public name takes that of a subject in it, or else of a sample."""
    names: dict[str, tuple[bool, str]] = {}
    for group, sample_id, subject in zip(groups, ids, subjects, strict=True):
        if group and origin_of(_source_of(group)) != "public":
            own = (subject is None, subject or sample_id)
            names[group] = min(names.get(group, own), own)
    return [names[group][1] if group in names else group for group in groups]


def _values(rows: pa.Table, name: str) -> list[Any]:
    return list(rows[name].to_pylist()) if name in rows.column_names else [None] * len(rows)


def _source_of(any_id: str) -> str:
    return any_id.partition("/")[0]
