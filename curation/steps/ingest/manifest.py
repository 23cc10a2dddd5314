"""From a download to a source's manifest: one row for each sample, whatever its state."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from curation.core.errors import DataError
from curation.core.files import storable
from curation.core.images import is_image_name
from curation.core.seeds import draw
from curation.sources.base import Download, LayoutError, Sample, Source
from curation.steps.frames import MANIFEST_TYPES, USED, counts, exclude
from curation.steps.ingest.inspect import Request

VERSION = 2
Framing = Literal["auto", "detect", "none"]
SKIPPED = {
    "litter": "hidden files, and what file managers leave",
    "repeat": "a sample's file again, in a repeated folder",
    "other_form": "a sample in another size or alignment",
    "not_a_sample": "a picture that is no part of the dataset",
    "not_a_picture": "labels, landmarks, archives and the like",
}


@dataclass(frozen=True)
class Loaded:
    source: Source
    samples: list[Sample]
    skipped: Counter[str]
    """The files that are no samples, by reason."""


def load(source: Source, download: Download, place: str) -> Loaded:
    """Run the source's loader, and account for every file. `place` names the download in errors."""
    try:
        samples = _one_per_key(source.load(download), download)
        if not any(sample.file and not sample.bad_name for sample in samples):
            labels = sum(not sample.file for sample in samples)
            raise LayoutError(
                f"labels for {labels:,} pictures but none of the pictures"
                if labels
                else "no samples"
            )
    except LayoutError as lack:
        raise DataError(
            f"{place} has {lack}. For {source.title}, expected {source.expected}; found {_contents(download)}. "
            'See "curate sources".'
        ) from None
    taken = {sample.file.path for sample in samples if sample.file}
    skipped = Counter(
        download.skipped.get(
            file.path, "not_a_sample" if is_image_name(file.name) else "not_a_picture"
        )
        for file in download.files
        if file.path not in taken
    )
    return Loaded(source, samples, skipped)


def _one_per_key(samples: Iterable[Sample], download: Download) -> list[Sample]:
    def preference(sample: Sample) -> tuple[int, int, str]:
        # The largest first: where a repeated folder holds a truncated copy, the whole one is taken.
        return (
            (-sample.file.size, sample.file.path.count("/"), sample.file.path)
            if sample.file
            else (1, 0, "")
        )

    chosen: dict[str, Sample] = {}
    for sample in samples:
        if (rival := chosen.setdefault(sample.key, sample)) is not sample:
            chosen[sample.key], other = sorted((rival, sample), key=preference)
            if other.file:
                download.skip(other.file, "repeat")
    return [chosen[key] for key in sorted(chosen)]


def _contents(download: Download) -> str:
    if not download.files:
        return "no files"
    types = Counter(Path(file.name).suffix.lower() or "plain" for file in download.files)
    listed = ", ".join(f"{count:,} {suffix}" for suffix, count in types.most_common(3))
    example = (download.images or download.files)[0]
    return f'{listed} file(s), such as "{storable(f"{example.folders[0]}/{example.name}")}"'


def requests(loaded: Loaded, framing: Framing) -> list[Request | None]:
    """What to find out about each sample's picture; None where it has none."""
    framed = loaded.source.kind == "face" and framing != "none"

    def request(sample: Sample) -> Request | None:
        if not sample.file:
            return None
        known = sample.framing if framing == "auto" else None
        return Request(draw(VERSION, *sample.file, known, framed), sample.file.path, known, framed)

    return [request(sample) for sample in loaded.samples]


def root_of(loaded: Loaded, folders: Sequence[Path]) -> Path:
    """The folder that the manifest's paths count from: the nearest one above all of `folders` that hold samples."""
    holders = {sample.file.path.rpartition("/")[0] for sample in loaded.samples if sample.file}
    return Path(
        os.path.commonpath(
            [next((x for x in folders if Path(at).is_relative_to(x)), at) for at in holders]
        )
    )


def manifest(
    loaded: Loaded, root: Path, asked: Sequence[Request | None], findings: pl.DataFrame
) -> pl.DataFrame:
    """Join the labels to what was found in the pictures."""
    name, samples, prefix = loaded.source.name, loaded.samples, len(root.as_posix().rstrip("/")) + 1
    bands = [(s.age, s.age) if s.age is not None else s.band or (None, None) for s in samples]
    labels = {
        "sample_id": [f"{name}/{storable(s.key)}" for s in samples],
        "path": [s.file and storable(s.file.path[prefix:]) for s in samples],
        "age": [low if low == high else None for low, high in bands],
        "age_min": [band[0] for band in bands],
        "age_max": [band[1] for band in bands],
        "gender": [s.gender for s in samples],
        "subject_id": [s.subject and f"{name}/{storable(s.subject)}" for s in samples],
        "official_split": [s.official_split for s in samples],
        "attributes": [
            json.dumps(s.attributes, sort_keys=True) if s.attributes else None for s in samples
        ],
        "boxes": [s.boxes for s in samples],
    }
    rows = (
        pl.DataFrame(labels, {column: MANIFEST_TYPES[column] for column in labels})
        .with_columns(
            source=pl.lit(name),
            kind=pl.lit(loaded.source.kind),
            stamp=pl.Series([request and request.stamp for request in asked], dtype=pl.Int64),
            bad_name=pl.Series([s.bad_name for s in samples]),
            ruled_out=pl.Series([s.excluded for s in samples], dtype=pl.String),
        )
        .join(findings, on="stamp", how="left")
        .with_columns(exclude(pl.col("path").is_null(), "missing"))
        .with_columns(excluded=pl.coalesce("excluded", "ruled_out"))
        .with_columns(exclude(pl.col("bad_name"), "bad_name"))
        .with_columns(
            exclude(pl.all_horizontal(pl.col("age_min", "gender", "boxes").is_null()), "no_label")
        )
    )
    if rows.filter(USED).is_empty():
        reasons = ", ".join(
            f"{count:,} {reason}" for reason, count in counts(rows["excluded"]).items()
        )
        raise DataError(
            f"No sample of {name} can be used ({reasons}). Expected {loaded.source.expected}."
        )
    return rows.select(
        column if column in rows else pl.lit(None, dtype).alias(column)
        for column, dtype in MANIFEST_TYPES.items()
    ).sort("sample_id")
