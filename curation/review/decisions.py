"""A person's decisions. corrections.csv is their only store, so it is read before every use."""

import hashlib
import os
import shutil
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from filelock import FileLock

from curation.core.errors import DataError
from curation.review.sheet import DECISION_COLUMNS, Cells, Sheet, Wording
from curation.steps.split import corrections

UNDECIDED: Cells = dict.fromkeys(DECISION_COLUMNS, "")
_ATTEMPTS = 5


@dataclass(frozen=True)
class Snapshot:
    """What corrections.csv held at one moment."""

    version: str
    by_sample: Mapping[str, Cells]


@dataclass(frozen=True)
class _Change:
    sample_id: str
    before: Cells
    after: Cells


class Decisions:
    """Reads and changes corrections.csv, beside other threads, other reviews and the user's editor.

    Args:
        path: The file, which need not exist yet.
        mutex: A file in the workspace's cache, by which two reviews take turns.
        copies: For each sample with copies, all the samples of its photo.
        samples: The `sample_id` and `sha256` of all samples.
        bound: For each line that the file has now, by its number, the present id of its sample.
    """

    def __init__(
        self,
        path: Path,
        mutex: Path,
        copies: Mapping[str, Sequence[str]],
        samples: pl.DataFrame,
        bound: Mapping[int, str | None],
    ) -> None:
        self._ids_by_cell = corrections.ids_by_cell(samples["sample_id"])
        self._files = dict(zip(samples["sample_id"], samples["sha256"], strict=True))
        self.path = path
        wordings = Sheet(path, self._read(), lambda _: None).wordings() if bound else {}
        self._bound = {wordings[line]: bound[line] for line in bound.keys() & wordings.keys()}
        self._copies = copies
        self._thread_mutex = threading.RLock()
        self._process_mutex = FileLock(mutex)
        self._content: bytes | None = None
        self._snapshot = Snapshot("", {})
        self._edits: list[list[_Change]] = []
        self._written: dict[str, Cells] = {}

    def snapshot(self) -> Snapshot:
        with self._thread_mutex:
            content = self._read()
            if content != self._content:
                if content.strip():
                    corrections.read(self.path)  # names the line of any fault
                self._remember(content, Sheet(self.path, content, self._sample_of))
            return self._snapshot

    def of(self, sample_id: str, snapshot: Snapshot) -> Cells:
        """What has been decided about a sample, or about any copy of its photo."""
        cells = dict(UNDECIDED)
        for copy in (*self._copies.get(sample_id, ()), sample_id):
            for column, text in snapshot.by_sample.get(copy, UNDECIDED).items():
                cells[column] = text or cells[column]
        return cells

    def wrote(self, sample_id: str, column: str, snapshot: Snapshot) -> bool:
        """Whether this cell holds what this review put there, and not the user's own text."""
        with self._thread_mutex:
            for changes in reversed(self._edits):
                for change in changes:
                    text = change.after[column]
                    if change.sample_id == sample_id and text != change.before[column]:
                        return text == self.of(sample_id, snapshot)[column]
            return False

    def decide(self, wanted: Mapping[str, Cells]) -> int:
        """Write these samples' cells to disk. The result is the number that `undo` takes."""
        with self._thread_mutex, self._process_mutex:
            for _ in range(_ATTEMPTS):
                changes = self._changes(wanted, self.snapshot())
                if self._write({change.sample_id: change.after for change in changes}):
                    self._edits.append(changes)
                    return len(self._edits) - 1
            raise self._busy()

    def undo(self, edit: int) -> list[str]:
        """Take back what one call of `decide` wrote, and name its samples."""
        with self._thread_mutex, self._process_mutex:
            if not 0 <= edit < len(self._edits):
                raise DataError("There is no such decision to undo.")
            changes = self._edits[edit]
            current = self.snapshot().by_sample
            for change in changes:
                if current.get(change.sample_id, UNDECIDED) != change.after:
                    raise DataError(
                        f"Nothing was undone: {change.sample_id} has been changed since, "
                        f"in another tab or in {self.path.name}."
                    )
            if not self._write({change.sample_id: change.before for change in changes}):
                raise self._busy()
            return [change.sample_id for change in changes]

    def lost(self) -> dict[str, Cells]:
        """Decisions of this review whose lines are gone, as when an editor saves an older text."""
        with self._thread_mutex:
            snapshot = self.snapshot()
            return {
                sample_id: cells
                for sample_id, cells in self._written.items()
                if cells != UNDECIDED and self.of(sample_id, snapshot) == UNDECIDED
            }

    def forget_lost(self) -> None:
        """The user deleted those lines on purpose."""
        with self._thread_mutex:
            for sample_id in self.lost():
                del self._written[sample_id]

    def count(self) -> int:
        """How many samples this review has decided."""
        with self._thread_mutex:
            return sum(any(cells.values()) for cells in self._written.values())

    def _sample_of(self, line: Wording) -> str | None:
        """A line that is newer than this review is about the sample that has its id."""
        return self._bound.get(line, self._ids_by_cell.get(line[0], line[0]))

    def _changes(self, wanted: Mapping[str, Cells], snapshot: Snapshot) -> list[_Change]:
        after: dict[str, Cells] = {}
        for sample_id, cells in wanted.items():
            # A line about a copy must not contradict the new one, or `split` would refuse both.
            for copy in self._copies.get(sample_id, (sample_id,)):
                old = after.get(copy) or snapshot.by_sample.get(copy, UNDECIDED)
                new = {name: cells[name] for name in cells if copy == sample_id or old[name]}
                if new:
                    after[copy] = old | new
        return [
            _Change(sample_id, snapshot.by_sample.get(sample_id, UNDECIDED), cells)
            for sample_id, cells in after.items()
        ]

    def _write(self, cells_by_sample: Mapping[str, Cells]) -> bool:
        """Change the file as `snapshot` last read it. False if it has been saved since."""
        old = self._content or b""
        sheet = Sheet(self.path, old, self._sample_of)
        for sample_id, cells in cells_by_sample.items():
            sheet.write(sample_id, self._files.get(sample_id), cells)
        new = sheet.content()
        target = self.path.resolve()  # a link stays a link
        partial = target.with_name(f".{target.name}.partial")
        try:
            with partial.open("wb") as file:
                file.write(new)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            # This is the user's file, so the last look at it comes after the slow fsync.
            if self._read() != old:
                return False
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        self._remember(new, sheet)
        self._written.update(cells_by_sample)
        return True

    def _remember(self, content: bytes, sheet: Sheet) -> None:
        self._snapshot = Snapshot(hashlib.sha256(content).hexdigest(), sheet.decisions())
        self._content = content

    def _read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""

    def _busy(self) -> DataError:
        return DataError(f"Another program keeps changing {self.path}. Close it, and try again.")
