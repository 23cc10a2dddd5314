"""A loader's samples, and the manifest that has one row for each, whatever its state."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from curation.core.errors import DataError
from curation.core.files import storable
from curation.core.images import is_image_name
from curation.sources.base import Download, LayoutError, Sample, Source
from curation.steps.frames import MANIFEST_TYPES, USED, counts, exclude
from curation.steps.labels import HAS_A_LABEL

SKIPPED = {
    "litter": "hidden files, and what file managers leave",
    "repeat": "a sample's file again, in a repeated folder",
    "other_form": "a sample in another size or alignment",
    "not_a_sample": "a picture that is no part of the dataset",
    "not_a_picture": "labels, landmarks, archives and the like",
}

_CHUNK = 65_536  # samples that are Python lists at a time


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
            if labels:
                raise LayoutError(f"labels for {labels:,} pictures but none of the pictures")
            raise LayoutError("no samples")
    except LayoutError as lack:
        raise DataError(
            f"{place} has {lack}. For {source.title}, expected {source.expected}; "
            f'found {_contents(download)}. See "curate sources".'
        ) from None
    taken = {sample.file.path for sample in samples if sample.file}
    skipped: Counter[str] = Counter()
    for file in download.files:
        if file.path not in taken:
            usual_reason = "not_a_sample" if is_image_name(file.name) else "not_a_picture"
            skipped[download.skipped.get(file.path, usual_reason)] += 1
    return Loaded(source, samples, skipped)


def _one_per_key(samples: Iterable[Sample], download: Download) -> list[Sample]:
    chosen: dict[str, Sample] = {}
    for sample in samples:
        rival = chosen.setdefault(sample.key, sample)
        if rival is not sample:
            chosen[sample.key], other = sorted((rival, sample), key=_preference)
            if other.file:
                download.skip(other.file, "repeat")
    return [chosen[key] for key in sorted(chosen)]


def _preference(sample: Sample) -> tuple[int, int, str]:
    """The largest first: where a repeated folder holds a truncated copy, the whole one is taken."""
    if sample.file is None:
        return 1, 0, ""
    return -sample.file.size, sample.file.path.count("/"), sample.file.path


def _contents(download: Download) -> str:
    if not download.files:
        return "no files"
    types = Counter(Path(file.name).suffix.lower() or "plain" for file in download.files)
    listed = ", ".join(f"{count:,} {suffix}" for suffix, count in types.most_common(3))
    example = (download.images or download.files)[0]
    name = storable(f"{example.folders[0]}/{example.name}")
    return f'{listed} file(s), such as "{name}"'


def manifest(
    loaded: Loaded,
    root: Path,
    stamps: Sequence[int | None],
    findings: pl.DataFrame,
    own_subjects: bool,
) -> pl.DataFrame:
    """Join the labels to what was found in the pictures.

    Args:
        loaded: The samples.
        root: The folder that their paths count from.
        stamps: For each sample, the key of its findings.
        findings: What was found in the pictures.
        own_subjects: Make the subjects differ from those of every other source.
    """
    source = loaded.source
    subject_prefix = f"{source.name}/" * (2 if own_subjects else 1)
    labels = pl.concat(
        _labels(loaded.samples[start : start + _CHUNK], root)
        for start in range(0, len(loaded.samples), _CHUNK)
    )
    is_unlabelled = ~HAS_A_LABEL & pl.col("boxes").is_null()
    rows = (
        labels.with_columns(
            sample_id=f"{source.name}/" + pl.col("sample_id"),
            subject_id=subject_prefix + pl.col("subject_id"),
            source=pl.lit(source.name),
            kind=pl.lit(source.kind),
            age=pl.when(pl.col("age_min") == pl.col("age_max")).then("age_min"),
            stamp=pl.Series(stamps, dtype=pl.Int64),
        )
        .join(findings, on="stamp", how="left")
        .with_columns(exclude(pl.col("path").is_null(), "missing"))
        .with_columns(excluded=pl.coalesce("excluded", "ruled_out"))
        .with_columns(exclude(is_unlabelled, "no_label"))
    )
    _require_a_usable_row(rows, source)
    return rows.select(
        column if column in rows else pl.lit(None, dtype).alias(column)
        for column, dtype in MANIFEST_TYPES.items()
    ).sort("sample_id")


def label_words(samples: Iterable[Sample], named: Iterable[str]) -> dict[str, list[str]]:
    """The words of each further label that the samples have, or that the user has `named`."""
    found: set[tuple[str, str]] = set()
    for sample in samples:
        found.update((sample.labels or {}).items())
    words: dict[str, list[str]] = {name: [] for name in named}
    for name, word in sorted(found):
        words.setdefault(name, []).append(word)
    return words


def _labels(samples: Sequence[Sample], root: Path) -> pl.DataFrame:
    after_root = len(root.as_posix().rstrip("/")) + 1
    bands = [_band(sample) for sample in samples]
    columns = {
        "sample_id": [storable(sample.key) for sample in samples],
        "path": [sample.file and storable(sample.file.path[after_root:]) for sample in samples],
        "age_min": [low for low, _ in bands],
        "age_max": [high for _, high in bands],
        "gender": [sample.gender for sample in samples],
        "labels": [_as_json(sample.labels) for sample in samples],
        "subject_id": [storable(sample.subject or "") or None for sample in samples],
        "official_split": [sample.official_split for sample in samples],
        "attributes": [_as_json(sample.attributes) for sample in samples],
        "boxes": [sample.boxes for sample in samples],
    }
    ruled_out = [sample.excluded or ("bad_name" if sample.bad_name else None) for sample in samples]
    labels = pl.DataFrame(columns, {name: MANIFEST_TYPES[name] for name in columns})
    return labels.with_columns(ruled_out=pl.Series(ruled_out, dtype=pl.String))


def _band(sample: Sample) -> tuple[int | None, int | None]:
    if sample.age is not None:
        return sample.age, sample.age
    return sample.band or (None, None)


def _as_json(cells: Mapping[str, object] | None) -> str | None:
    return json.dumps(cells, sort_keys=True) if cells else None


def _require_a_usable_row(rows: pl.DataFrame, source: Source) -> None:
    is_usable = USED
    if source.is_own and source.kind != "scene":  # it can be labelled later
        can_be_labelled = pl.col("excluded").is_in(["no_label", "label_conflict"])
        is_usable |= can_be_labelled & pl.col("sha256").is_not_null()
    if not rows.select(is_usable.any()).item():
        tally = counts(rows["excluded"])
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in tally.items())
        raise DataError(
            f"No sample of {source.name} can be used ({reasons}). Expected {source.expected}."
        )
