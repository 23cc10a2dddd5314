"""One review: what the page asks for, answered from a manifest, its queues and corrections.csv."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl

from curation.core.ages import AgeRanges
from curation.core.errors import UsageError
from curation.core.schema import GENDERS, SPLITS, Kind
from curation.core.settings import Settings
from curation.review.decisions import Decisions, Snapshot
from curation.review.labels import age_text, label_text, typed_cells
from curation.review.queues import Label, Queue
from curation.review.sheet import Cells
from curation.steps.pictures import Roots, SourceFile, source_files
from curation.steps.split.corrections import verdict_of

Json = dict[str, Any]

PAGE = 60  # samples in one answer
RELATIVES_SHOWN = 48


class View(Settings):
    """Which samples of a queue the page shows."""

    queue: str
    source: str = ""
    split: str = ""
    gender: str = ""
    age: str = ""
    """Ranges, as `0-12,65+`."""
    state: Literal["open", "decided", "any"] = "open"
    after: int = -1
    """The rank of the last sample that the page has already."""


class Decision(Settings):
    id: str
    action: Literal["keep", "exclude", "label"]
    text: str = ""
    """The label as typed."""
    asked: Label | None = None
    """The label that the sample's queue is about."""


class UnknownSampleError(UsageError):
    pass


@dataclass(frozen=True)
class Material:
    """What is reviewed."""

    name: str
    kind: Kind
    samples: pl.DataFrame
    """The manifest's rows without its children, with `photo`, which copies share."""
    given: pl.DataFrame
    """The labels that the sources give those rows that have copies."""
    lines: Mapping[int, str | None]
    """For each line of corrections.csv, the present id of its sample, or None if that is gone."""
    queues: Sequence[Queue]
    roots: Roots


class Session:
    """A review of `material`, whose decisions go to the file `corrections`."""

    def __init__(self, material: Material, corrections: Path, mutex: Path) -> None:
        self.material = material
        self._samples = material.samples
        self._places = {id: place for place, id in enumerate(self._samples["sample_id"].to_list())}
        self._copies = _ids_of_each_photo(material)
        self._queues = {
            queue.name: _Listing(queue, self._samples)
            for queue in material.queues
            if len(queue.items)
        }
        self.decisions = Decisions(corrections, mutex, self._copies, self._samples, material.lines)
        self._at_start = self.decisions.snapshot()

    def about(self) -> Json:
        """What stays the same throughout the review."""
        return {
            "name": self.material.name,
            "kind": self.material.kind,
            "sources": sorted(self.material.roots),
            "splits": SPLITS,
            "genders": GENDERS,
        }

    def progress(self) -> Json:
        snapshot = self.decisions.snapshot()
        return {
            "version": snapshot.version,
            "decided": self.decisions.count(),
            "lost": len(self.decisions.lost()),
            "queues": [
                {
                    "name": queue.name,
                    "title": queue.title,
                    "hint": queue.hint,
                    "total": len(queue.items),
                    "decided": queue.items.select(self._is_decided(queue, snapshot).sum()).item(),
                }
                for queue in (listing.queue for listing in self._queues.values())
            ],
        }

    def page(self, view: View) -> Json:
        """The next samples of a view, and how many it has in all."""
        if view.queue not in self._queues:
            raise UsageError(f'There is no queue "{view.queue}".')
        listing = self._queues[view.queue]
        snapshot = self.decisions.snapshot()
        rows = listing.rows.filter(*_filters(view))
        if view.state != "any":
            is_decided = self._is_decided(listing.queue, snapshot)
            rows = rows.filter(is_decided if view.state == "decided" else ~is_decided)
        coming = rows.filter(pl.col("rank") > view.after)
        shown = coming.head(PAGE).with_columns(asked=pl.lit(listing.queue.label, pl.String))
        of_queue = [name for name in listing.queue.items.columns if name != "sample_id"]
        return {
            "total": len(rows),
            "more": len(coming) > PAGE,
            "cards": self._cards(shown, snapshot, "rank", "asked", *of_queue),
        }

    def details(self, sample_id: str) -> Json:
        """A sample's photo, its copies with the labels that they were given, and its group."""
        row = self._row(sample_id).row(0, named=True)
        snapshot = self.decisions.snapshot()
        is_copy = pl.col("photo") == row["photo"]
        given = self.material.given.select("sample_id", given=label_text())
        copies = self._samples.filter(is_copy).join(given, on="sample_id", maintain_order="left")
        group = self._samples.filter(
            pl.col("group_id").eq_missing(row["group_id"]) & pl.col("group_id").is_not_null(),
            pl.col("excluded").ne_missing("duplicate"),
            ~is_copy,
        )
        return {
            **{name: row[name] for name in ("width", "height", "crop", "flags", "path")},
            "copies": self._cards(copies.head(RELATIVES_SHOWN), snapshot, "given"),
            "copy_count": len(copies),
            "group": self._cards(group.head(RELATIVES_SHOWN), snapshot),
            "group_count": len(group),
        }

    def decide(self, decisions: Sequence[Decision]) -> int:
        """Save the decisions together. The result is the number by which they are undone."""
        snapshot = self.decisions.snapshot()
        return self.decisions.decide({each.id: self._cells(each, snapshot) for each in decisions})

    def decided(self, sample_ids: Sequence[str]) -> dict[str, Json]:
        snapshot = self.decisions.snapshot()
        return {sample_id: self._decision(sample_id, snapshot) for sample_id in sample_ids}

    def file(self, sample_id: str) -> SourceFile:
        row = self._row(sample_id)
        if row["width"].item() is None:
            raise UnknownSampleError(f"{sample_id} has no picture.")
        return source_files(row, self.material.roots)[0]

    def _row(self, sample_id: str) -> pl.DataFrame:
        if sample_id not in self._places:
            raise UnknownSampleError(f'There is no sample "{sample_id}".')
        return self._samples.slice(self._places[sample_id], 1)

    def _cells(self, decision: Decision, snapshot: Snapshot) -> Cells:
        row = self._row(decision.id).select("gender", "excluded", age=age_text()).row(0, named=True)
        if decision.action == "exclude":
            return {"exclude": "yes"}
        if decision.action == "keep":
            return self._kept(decision, snapshot)
        if self.material.kind == "scene":
            raise UsageError("A scene has no age or gender. Keep it, or exclude it.")
        cells = typed_cells(decision.text)
        is_unchanged = all(row[label] == text for label, text in cells.items())
        if is_unchanged and not any(self.decisions.of(decision.id, snapshot).values()):
            return {"exclude": "no"}  # so that it is not counted as a correction
        # Whoever labels a picture wants it used.
        if row["excluded"] == "not_a_face":
            cells["exclude"] = "no"
        elif self._decision(decision.id, snapshot)["excluded"]:
            cells["exclude"] = ""
        return cells

    def _kept(self, decision: Decision, snapshot: Snapshot) -> Cells:
        """Keeping takes back this review's answer to the same question, and no other label."""
        cells = {"exclude": "no"}
        label = decision.asked
        if label and self.decisions.wrote(decision.id, label, snapshot):
            cells[label] = self.decisions.of(decision.id, self._at_start)[label]
        return cells

    def _decision(self, sample_id: str, snapshot: Snapshot) -> Json:
        cells = self.decisions.of(sample_id, snapshot)
        excluded = verdict_of(cells["exclude"]) == "yes"
        return {
            "excluded": excluded,
            "kept": bool(cells["exclude"]) and not excluded,
            "age": cells["age"].replace(" to ", "-"),
            "gender": cells["gender"],
        }

    def _cards(self, rows: pl.DataFrame, snapshot: Snapshot, *columns: str) -> list[Json]:
        cards = rows.select(
            "split", "gender", "excluded", *columns, id="sample_id", age=age_text()
        ).to_dicts()
        return [{**card, "decision": self._decision(card["id"], snapshot)} for card in cards]

    def _is_decided(self, queue: Queue, snapshot: Snapshot) -> pl.Expr:
        columns = ("exclude", queue.label) if queue.label else ("exclude", "age", "gender")
        decided = [
            copy
            for sample_id, cells in snapshot.by_sample.items()
            if any(cells[column] for column in columns)
            for copy in self._copies.get(sample_id, (sample_id,))
        ]
        return pl.col("sample_id").is_in(pl.Series(decided, dtype=pl.String).implode())


@dataclass(frozen=True)
class _Listing:
    queue: Queue
    samples: pl.DataFrame

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The queue's items, with all that a card shows or a filter asks about."""
        shown = ("sample_id", "source", "split", "age_min", "age_max", "gender", "excluded")
        ranked = self.queue.items.with_row_index("rank").cast({"rank": pl.Int64})
        return ranked.join(self.samples.select(shown), on="sample_id", maintain_order="left")


def _ids_of_each_photo(material: Material) -> Mapping[str, Sequence[str]]:
    """For each id that shares its photo with others, all of them."""
    ids = material.samples.select("sample_id", "photo")
    repeated = ids.filter(pl.col("photo").is_duplicated())
    photos = repeated.group_by("photo").agg("sample_id")["sample_id"].to_list()
    return {sample_id: copies for copies in photos for sample_id in copies}


def _filters(view: View) -> list[pl.Expr]:
    filters = [pl.lit(True)]
    for column in ("source", "split", "gender"):
        if getattr(view, column):
            filters.append(pl.col(column) == getattr(view, column))
    if view.age.strip():
        overlaps = (
            (pl.col("age_min") <= high) & (pl.col("age_max") >= low)
            for low, high in AgeRanges.parse(view.age).bounds
        )
        filters.append(pl.any_horizontal(overlaps))
    return filters
