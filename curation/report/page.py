"""The audit report: one HTML file that needs nothing else."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
import polars as pl

from curation.core.errors import DataError
from curation.core.formats.schema import FLAGS, REASONS, SPLITS, Kind
from curation.core.images import Picture, Pixels, encode
from curation.core.vision.framing import Preprocessing
from curation.report import facts as audit
from curation.report.distribution import Panel, as_svg
from curation.sources.base import Source
from curation.steps.frames import USED, counts
from curation.steps.ingest.manifest import SKIPPED
from curation.steps.pictures import Roots, source_files
from curation.steps.validate import Check

MEAN_OF = 200  # pictures
_TILES = {
    "face": Preprocessing(96, 96),
    "body": Preprocessing(128, 56),
    "scene": Preprocessing(120, 160),
}


@dataclass(frozen=True)
class Evidence:
    name: str
    kind: Kind
    rows: pl.DataFrame
    ingested: pl.DataFrame
    """The sources' rows, with their labels as given."""
    pairs: pl.DataFrame
    sources: Sequence[Source]
    skipped: Mapping[str, Mapping[str, int]]
    methods: Mapping[str, str]
    panels: Sequence[Panel]
    checks: Sequence[Check]
    settings: Mapping[str, Any]
    corrections: Sequence[Mapping[str, Any]]
    roots: Roots | None
    """None for a page without pictures."""


def render(evidence: Evidence) -> str:
    rows, ingested, pairs = evidence.rows, evidence.ingested, evidence.pairs
    originals = rows.filter(pl.col("parent_id").is_null())
    gallery = _Gallery(evidence.kind, evidence.roots)
    photo_count, photos = audit.copy_sets(ingested, rows, pairs)
    people = [source.name for source in evidence.sources if source.subjects_are_people]
    disputed = audit.disputed_subjects(ingested.filter(pl.col("source").is_in(people)))
    flagged = {flag: originals.filter(pl.col("flags").list.contains(flag)) for flag in FLAGS}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("curation.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"n": "{:,}".format, "json": json.dumps}
    return environment.get_template("page.html").render(
        e=evidence,
        meanings=REASONS | SKIPPED,
        pictures=evidence.roots is not None,
        splits={split: len(rows.filter(USED, split=split)) for split in SPLITS},
        funnel=_funnel(evidence),
        sources=[
            _source(source, originals.filter(source=source.name), evidence, gallery)
            for source in evidence.sources
        ],
        plot=_data_uri("image/svg+xml", as_svg(evidence.panels)),
        photo_count=photo_count,
        photos=[{**photo, "rows": gallery.tiles(photo["rows"])} for photo in photos],
        overlap=audit.overlap(pairs),
        leaks=audit.leaks(ingested, rows, pairs),
        flags=[
            {
                "name": flag,
                "count": len(x),
                "used": len(x.filter(USED)),
                "tiles": gallery.tiles(audit.sample(x, 10)),
            }
            for flag, x in flagged.items()
            if len(x)
        ],
        disputed_count=len(disputed),
        disputed=disputed.head(audit.SHOWN).to_dicts(),
    )


def _funnel(evidence: Evidence) -> dict[str, Any]:
    """From files to used rows. Each line adds or takes away, so the last follows from the first."""
    skipped: dict[str, int] = {}
    for reasons in evidence.skipped.values():
        for reason, count in reasons.items():
            skipped[reason] = skipped.get(reason, 0) + count
    pictured = evidence.ingested["path"].count()
    return {
        "files": pictured + sum(skipped.values()),
        "skipped": skipped,
        "absent": len(evidence.ingested) - pictured,
        "samples": len(evidence.ingested),
        "excluded": counts(evidence.rows["excluded"]),
        "copies": evidence.rows["parent_id"].count(),
        "used": evidence.rows["excluded"].null_count(),
    }


def _source(
    source: Source, rows: pl.DataFrame, evidence: Evidence, gallery: "_Gallery"
) -> dict[str, Any]:
    used = rows.filter(USED)
    return {
        "about": source,
        "rows": len(rows),
        "splits": {split: len(used.filter(split=split)) for split in SPLITS},
        "excluded": counts(rows["excluded"]),
        "method": evidence.methods[source.name],
        "mean": gallery.mean(audit.sample(used, MEAN_OF)) if evidence.kind != "scene" else None,
        "tiles": gallery.tiles(audit.sample(used, 6 if evidence.kind == "scene" else 16)),
    }


@dataclass(frozen=True)
class _Gallery:
    kind: Kind
    roots: Roots | None

    def tiles(self, rows: pl.DataFrame) -> list[dict[str, Any]]:
        pictures = (None if pixels is None else _jpeg(pixels) for pixels in self._pixels(rows))
        return [
            {**row, "picture": picture}
            for row, picture in zip(rows.to_dicts(), pictures, strict=True)
        ]

    def mean(self, rows: pl.DataFrame) -> str | None:
        found = [pixels for pixels in self._pixels(rows) if pixels is not None]
        return _jpeg(np.mean(found, axis=0).astype(np.uint8)) if found else None

    def _pixels(self, rows: pl.DataFrame) -> list[Pixels | None]:
        if self.roots is None:
            return [None] * len(rows)
        tile, found = _TILES[self.kind], list[Pixels | None]()
        for file in source_files(rows, self.roots):
            try:
                found.append(tile(tile.region(Picture(file.read()), file.crop)))
            except DataError:  # the validation on the same page names the files that have changed
                found.append(None)
        return found


def _jpeg(pixels: Pixels) -> str:
    return _data_uri("image/jpeg", encode(pixels, quality=82))


def _data_uri(type: str, content: bytes) -> str:
    return f"data:{type};base64,{base64.b64encode(content).decode()}"
