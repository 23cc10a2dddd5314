"""corrections.csv as text: some cells are changed, and all else stays as the user saved it."""

import codecs
import csv
import io
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from curation.sources.tables.text import column_key, find_header

ID_COLUMNS = ("sample_id", "sample")
DECISION_COLUMNS = ("exclude", "age", "gender")
FILE_COLUMN = "sha256"  # it binds a line to its picture
NEW_HEADER = ("sample_id", *DECISION_COLUMNS, "note", FILE_COLUMN)

Cells = dict[str, str]
"""A sample's text under each of `DECISION_COLUMNS`."""
Wording = tuple[str, ...]
"""A line's id, and its cells under `FILE_COLUMN` and `DECISION_COLUMNS`."""


@dataclass
class _Line:
    cells: list[str]
    text: str | None = None
    """As it was read. None once a cell has changed."""
    number: int = 0


class Sheet:
    """The content of a corrections file, with its delimiter, line ends and the user's columns.

    Args:
        path: The file, which `corrections.read` must have accepted.
        content: Its bytes; none for a file that does not exist yet.
        sample_of: The present id of the sample that a line is about, or None if that is gone.
    """

    def __init__(
        self, path: Path, content: bytes, sample_of: Callable[[Wording], str | None]
    ) -> None:
        self._sample_of = sample_of
        self._encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
        self._newline = "\r\n" if b"\r\n" in content else "\n"
        self._delimiter = ","
        self._title = ""
        self._header = _Line(list(NEW_HEADER))
        self._lines: list[_Line] = []
        self._lines_of: dict[str, list[_Line]] = defaultdict(list)
        text = content.decode(self._encoding)
        if text.strip():
            self._parse(path, text)

    def _parse(self, path: Path, text: str) -> None:
        header_number, self._delimiter, header = find_header(path, ID_COLUMNS)
        lines = io.StringIO(text, newline="").readlines()
        self._title = "".join(lines[: header_number - 1])
        self._header = _Line(header, lines[header_number - 1])
        body = lines[header_number:]
        reader = csv.reader(body, delimiter=self._delimiter, skipinitialspace=True)
        self._places = [self._id_place(), *map(self._place, (FILE_COLUMN, *DECISION_COLUMNS))]
        start = 0
        for cells in reader:
            line = _Line(
                cells, "".join(body[start : reader.line_num]), header_number + reader.line_num
            )
            start = reader.line_num
            self._lines.append(line)
            wording = self._wording(line)
            sample_id = self._sample_of(wording)
            if sample_id and wording[0] != header[self._places[0] or 0]:
                self._lines_of[sample_id].append(line)

    def wordings(self) -> dict[int, Wording]:
        """Of each line as it was read, by its number."""
        return {line.number: self._wording(line) for line in self._lines}

    def _wording(self, line: _Line) -> Wording:
        return tuple(_cell(line, place) for place in self._places)

    def decisions(self) -> dict[str, Cells]:
        """The cells of each sample that the file says something about."""
        places = {column: self._place(column) for column in DECISION_COLUMNS}
        decisions = {}
        for sample_id, lines in self._lines_of.items():
            cells = dict.fromkeys(DECISION_COLUMNS, "")
            for line in lines:
                for column, place in places.items():
                    cells[column] = _cell(line, place) or cells[column]
            if any(cells.values()):
                decisions[sample_id] = cells
        return decisions

    def write(self, sample_id: str, sha256: str | None, cells: Mapping[str, str]) -> None:
        """Change these cells of a sample. A line that is left with only its id and file goes."""
        lines = self._lines_of[sample_id]
        if not lines:
            lines.append(_Line([]))
            self._lines.append(lines[0])
        for column, text in cells.items():
            place = self._place(column)
            if place is None and not text:
                continue
            if place is None:
                place = self._add_column(column)
            filled = [line for line in lines if _cell(line, place)]
            for line in filled or lines[:1]:
                self._put(line, place, text)
        for line in list(lines):
            self._put(line, self._id_place(), sample_id)
            place = self._place(FILE_COLUMN)
            if sha256:
                self._put(line, self._add_column(FILE_COLUMN) if place is None else place, sha256)
            if sum(bool(cell.strip()) for cell in line.cells) == 1 + bool(sha256):
                line.cells = []
                line.text = ""
                lines.remove(line)

    def content(self) -> bytes:
        text = io.StringIO()
        text.write(self._title)
        writer = csv.writer(text, delimiter=self._delimiter, lineterminator=self._newline)
        for line in (self._header, *self._lines):
            if line.text is None:
                padding = [""] * (len(self._header.cells) - len(line.cells))
                writer.writerow(line.cells + padding)
            elif line.text and not line.text.endswith(("\n", "\r")):
                text.write(line.text + self._newline)
            else:
                text.write(line.text)
        return text.getvalue().encode(self._encoding)

    def _place(self, column: str) -> int | None:
        keys = [column_key(name) for name in self._header.cells]
        return keys.index(column_key(column)) if column_key(column) in keys else None

    def _id_place(self) -> int:
        places = map(self._place, ID_COLUMNS)
        return next(place for place in places if place is not None)

    def _add_column(self, column: str) -> int:
        self._header = _Line([*self._header.cells, column])
        for line in self._lines:
            if line.cells:
                line.text = None  # so that it gets the new cell
        return len(self._header.cells) - 1

    @staticmethod
    def _put(line: _Line, place: int, text: str) -> None:
        line.cells += [""] * (place + 1 - len(line.cells))
        line.cells[place] = text
        line.text = None


def _cell(line: _Line, place: int | None) -> str:
    if place is None or place >= len(line.cells):
        return ""
    return line.cells[place].strip()
