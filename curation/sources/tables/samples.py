"""From a table's entries to samples: one for each box, and never a blend of two rows."""

import logging
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from curation.core.errors import DataError, first_few
from curation.sources.base import Download, File, Region, Sample
from curation.sources.sizes import SizeCheck
from curation.sources.tables.columns import is_no_box
from curation.sources.tables.entries import Entry

log = logging.getLogger(__name__)


class SampleMaker:
    """Makes a download's samples, and keeps what is wrong with them for one report."""

    def __init__(self, download: Download) -> None:
        self._download = download
        self._sizes = SizeCheck(download)
        self._disputes: list[str] = []

    def embedded(self, embedded: list[tuple[File | None, Entry]]) -> Iterator[Sample]:
        """Each row that holds its picture is a sample. Dedupe finds those that are one photo."""
        seen: Counter[str] = Counter()
        for file, row in embedded:
            key = row.key or posixpath.splitext(row.path)[0]
            if isinstance(row.framing, Region):
                key += _box_suffix(row.framing)
            seen[key] += 1
            yield self._sample(key if seen[key] == 1 else f"{key}-{seen[key]}", file, row)

    def of_photo(self, key: str, file: File | None, rows: list[Entry]) -> Iterator[Sample]:
        """One sample for each box in a photo. Only several need their boxes in their keys."""
        if len(rows) == 1:
            yield self._sample(key, file, rows[0])
            return
        by_box = defaultdict(list)
        for row in rows:
            if not isinstance(row.framing, Region):
                by_box[""].append(row)
            elif is_no_box(row.framing):
                by_box[f"@none-{len(by_box)}"].append(row)  # each is another person
            else:
                by_box[_box_suffix(row.framing)].append(row)
        for suffix, same in by_box.items():
            sample_key = key + suffix if len(by_box) > 1 else key
            fullest = _fullest(key, same)
            taken = fullest or _agreed(same)
            sample = self._sample(sample_key, file, taken)
            sample.official_split = next((row.split for row in same if row.split), None)
            if len(same) > 1:
                self._download.counts["repeated rows"] += len(same) - 1
            if not fullest:
                self._disputes.append(f"{key} ({_lines(same)})")
            if not (fullest or taken.labels):
                sample.excluded = "label_conflict"
            elif not suffix and len(by_box) > 1:  # it could be about any of the people with a box
                sample.excluded = "bad_label"
            yield sample

    def report(self) -> None:
        self._sizes.report()
        if self._disputes:
            log.warning(
                "Rows for one photo disagree: %s. It keeps only a label that all of them give. "
                "If they are about different people, give each row a box.",
                first_few(sorted(self._disputes), 3),
            )

    def _sample(self, key: str, file: File | None, row: Entry) -> Sample:
        labels = dict(row.labels)
        sample = Sample(
            key,
            file,
            band=labels.pop("age", None),
            gender=labels.pop("gender", None),
            labels=labels,
            subject=row.subject,
            official_split=row.split,
            attributes=row.attributes,
            framing=row.framing,
        )
        if not isinstance(row.framing, Region):
            return sample
        if is_no_box(row.framing):
            sample.excluded = "no_face" if self._download.table.kind == "face" else "bad_label"
            sample.is_read = False
        elif file and not self._sizes.fits(file, row.stated_size, row.framing.is_in_shares):
            sample.excluded = "bad_label"
        return sample


def _agreed(rows: list[Entry]) -> Entry:
    """Only the labels that every one of the rows gives."""
    return replace(
        rows[0],
        labels=_in_all([row.labels for row in rows]),
        subject=next((row.subject for row in rows if row.subject), None),
        attributes=_in_all([row.attributes for row in rows]),
    )


def _in_all(cells: list[dict[str, Any]]) -> dict[str, Any]:
    first = cells[0]
    return {
        name: cell for name, cell in first.items() if all(each.get(name) == cell for each in cells)
    }


def _fullest(key: str, rows: list[Entry]) -> Entry | None:
    """The row that says all that the others say of one sample. None if there is no such row."""
    subjects = {row.subject for row in rows} - {None}
    splits = {row.split for row in rows} - {None}
    for label, given in (("subject", subjects), ("split", splits)):
        if len(given) > 1:
            raise DataError(
                f"{key} is listed twice with a different {label} ({_lines(rows)}). Keep one row, "
                "or give each a box if they are about different people."
            )
    labels = {label for row in rows for label in row.labels.items()}
    for row in rows:
        if labels <= row.labels.items() and subjects <= {row.subject}:
            return row
    return None


def _box_suffix(box: Region) -> str:
    return "@" + "_".join(f"{edge:g}" for edge in box)


def _lines(rows: Sequence[Entry]) -> str:
    return first_few((f"{row.table.name}:{row.line}" for row in rows), 3)
