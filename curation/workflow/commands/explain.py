"""`explain`: one sample's story."""

import json
from dataclasses import dataclass
from typing import Any

import polars as pl

from curation.core.errors import UsageError, first_few
from curation.core.files import locate
from curation.core.formats.schema import REASONS, Kind
from curation.steps.frames import connected
from curation.workflow.walker import current
from curation.workflow.workspace import Where, Workspace, exclusive

_LABELS = ("age", "age_min", "age_max", "gender")
_LISTED = 20


@dataclass(frozen=True)
class Fate:
    """What one manifest makes of the sample."""

    manifest: str
    labels: dict[str, Any]
    excluded: str | None
    why: str | None
    duplicate_of: str | None
    oversampled_as: list[str]


@dataclass(frozen=True)
class Story:
    sample_id: str
    file: str | None
    ingested: dict[str, Any]
    """Its row in the source's manifest, with the labels as given."""
    matches: list[dict[str, Any]]
    """The first of the samples that are the same photo or a near shot; `match_count` says how many there are."""
    match_count: int
    corrections: list[dict[str, Any]]
    group_id: str
    group_size: int
    split: str
    split_method: str
    fates: list[Fate]


def explain(sample_id: str, *, workspace: Where = None) -> Story:
    """Tell what became of a sample, and why. It may also be named by its file, or by one of its oversampled rows."""
    with exclusive(workspace) as space:
        given = _find(space, sample_id)
        sample_id, source, kind = given["sample_id"], given["source"], given["kind"]
        pool = current(space, kind)
        rows = pool.read("sample_id", "group_id", "split", "excluded")
        row = rows.row(by_predicate=pl.col("sample_id") == sample_id, named=True)
        matches = _matches(space, kind, sample_id, rows)
        names = [
            kind,
            *(name for name in space.balanced() if space.manifest(name).record.kind == kind),
        ]
        related = {sample_id, *matches["sample_id"]}
        return Story(
            sample_id,
            given["path"] and locate(space.roots(kind)[source], given["path"]),
            {**given, "attributes": json.loads(given["attributes"] or "{}")},
            matches.head(_LISTED).to_dicts(),
            len(matches),
            [
                correction
                for correction in pool.record.notes["corrections"]
                if correction["sample_id"] in related
            ],
            row["group_id"],
            len(rows.filter(group_id=row["group_id"])),
            row["split"],
            pool.record.notes["methods"][source],
            [_fate(space, name, sample_id) for name in names],
        )


def _find(space: Workspace, typed: str) -> dict[str, Any]:
    names = pl.concat(
        source.read("sample_id", "source", "path") for source in space.sources().values()
    )
    tail = "/" + typed.replace("\\", "/").rpartition("/")[2]
    candidates = (
        pl.col("sample_id") == typed,
        pl.col("sample_id") == typed.rpartition("#")[0],
        pl.lit("/" + typed.replace("\\", "/")).str.ends_with("/" + pl.col("path")),
        ("/" + pl.col("path")).str.ends_with(tail) | pl.col("sample_id").str.ends_with(f"/{typed}"),
    )
    found = next((rows for candidate in candidates if len(rows := names.filter(candidate))), None)
    if found is None:
        raise UsageError(
            f'No sample is called "{typed}". An id is SOURCE/KEY, such as "{names["sample_id"][0]}".'
        )
    if len(found) > 1:
        raise UsageError(f'"{typed}" could be {first_few(found["sample_id"])}.')
    rows = (
        space.source(found["source"][0])
        .read()
        .drop("descriptor", "group_id", "split", "duplicate_of", "parent_id", "seed")
    )
    return rows.row(by_predicate=pl.col("sample_id") == found["sample_id"][0], named=True)


def _matches(space: Workspace, kind: Kind, sample_id: str, pool: pl.DataFrame) -> pl.DataFrame:
    pairs = space.duplicates(kind).read()
    circles = connected(pool, pairs)
    circle = pool.filter(
        circles == circles.filter(pool["sample_id"] == sample_id)[0],
        pl.col("sample_id") != sample_id,
    )
    direct = pl.concat(
        pairs.filter(pl.col(own) == sample_id).select("match", "score", sample_id=other)
        for own, other in (("sample_a", "sample_b"), ("sample_b", "sample_a"))
    )
    labels = pl.concat(
        source.read("sample_id", *_LABELS) for source in space.sources(kind).values()
    )
    matches = (
        circle.drop("group_id")
        .join(labels, on="sample_id")
        .join(direct, on="sample_id", how="left")
    )
    return matches.with_columns(pl.col("match").fill_null("indirect")).sort(
        -pl.col("score"), "sample_id", nulls_last=True
    )


def _fate(space: Workspace, name: str, sample_id: str) -> Fate:
    rows = current(space, name).read("sample_id", "parent_id", "excluded", "duplicate_of", *_LABELS)
    row = rows.row(by_predicate=pl.col("sample_id") == sample_id, named=True)
    copies = rows.filter(parent_id=sample_id)["sample_id"].to_list()
    labels = {label: row[label] for label in _LABELS}
    return Fate(
        name, labels, row["excluded"], REASONS.get(row["excluded"]), row["duplicate_of"], copies
    )
