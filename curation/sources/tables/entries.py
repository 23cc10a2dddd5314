"""A user's table, as entries: each row's path, labels and box."""

import json
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from curation.core.errors import DataError, UsageError
from curation.core.formats.shards import INDEX_NAME, Shards
from curation.core.schema import Split
from curation.sources.base import TIGHT, Margin, Region, TableOptions
from curation.sources.cells import plain
from curation.sources.sizes import Size
from curation.sources.tables import json_cells, typed
from curation.sources.tables.columns import PATH_NAMES, Columns, named_columns
from curation.sources.tables.text import Row, column_key, table

# Columns that only curate's own shards have all of. They say how a row was made, not what it shows.
_SHARD_COLUMNS = ("sample_id", "group_id", "parent_id", "attributes")
# Fewer words than in other cells, since Na and Nan are names.
_NOBODY = ("", "-", "?", "-1", "n/a", "#n/a", "<na>", "none", "null", "unknown")
_EMPTY_CELL_AS_WRITTEN = ("NA", "nan", "NaN")  # by R, numpy and pandas
_FEWEST_GAPS = 3  # fewer show no pattern
_TOTAL = re.compile(r"((grand |sub ?)?totals?|sum|average|mean|count):?", re.IGNORECASE)


@dataclass(slots=True)
class Entry:
    """A row of a table, read."""

    table: Path
    line: int
    path: str  # normalised, with forward slashes
    labels: dict[str, Any]  # those that it gives: the age as a band, and each other as a word
    subject: str | None
    split: Split | None
    framing: Region | Margin | None
    attributes: dict[str, Any]
    folder: str = ""  # from a column of its own, with forward slashes
    key: str | None = None  # where the table itself names its samples
    sheet: str = ""
    stated_size: Size | None = None


@dataclass
class LabelTable:
    path: Path
    options: TableOptions
    columns: Columns | None = None
    """Known once the first row has been read."""
    is_shard: bool = False
    """Whether it is one of curate's own shards. Known once the first row has been read."""
    children: int = 0
    """Rows of curate's own shards that were oversampled from others, and are left out."""
    totals: int = 0
    """Rows such as "Total", which are about no picture and are left out."""
    json_columns: set[str] = field(default_factory=set)
    """The columns with JSON in their cells."""
    _columns_of_json: dict[tuple[str, ...], Columns] = field(default_factory=dict)

    @cached_property
    def picture_column(self) -> str | None:
        """The column that may hold the pictures themselves."""
        if self.path.suffix.lower() not in typed.COLUMNAR:
            return None
        columns = typed.ColumnarTable(self.path).picture_columns
        chosen = self.options.columns.get("path")
        if chosen:
            columns = [name for name in columns if column_key(name) == column_key(chosen)]
        if len(columns) > 1:
            raise DataError(
                f"{self.path} has pictures in {' and '.join(columns)}. Choose with --path-column."
            )
        return columns[0] if columns else None

    def folders(self) -> list[Path]:
        """Its own folder, and those outside it that its paths lead to, as `../images` does."""
        if typed.holds_pictures(self.path):
            return []
        home = self.path.parent
        paths = (row[columns.roles["path"]] for row, columns in self._rows())
        as_typed = {path.replace("\\", "/").rpartition("/")[0] for path in paths}
        named = {Path(os.path.normpath(home / folder)) for folder in as_typed}
        outside = [folder for folder in named if not folder.is_relative_to(home)]
        outside = sorted(filter(os.path.isdir, outside))
        above = Path(os.path.commonpath(outside or [home]))
        if home.is_relative_to(above):
            return [*outside, home]
        return [above, home]

    def entries(self) -> Iterator[Entry]:
        ages: defaultdict[str, Counter[str]] = defaultdict(Counter)  # as each sheet writes them
        subjects = _SubjectCells()
        for row, columns in self._rows():
            if _is_a_total(row, columns):
                self.totals += 1
                continue
            if not self.is_shard:
                row, columns = self._with_json_cells(row, columns)
            entry = self._entry(row, columns)
            if "age" in entry.labels and (written := columns.age_as_written(row)):
                ages[row.counted_as][written] += 1
            if "subject" in columns.roles:
                subjects.add(row, columns.roles["subject"])
            if self.is_shard:
                if row["parent_id"]:
                    self.children += 1
                    continue
                self._read_as_shard(row, entry)
            yield entry
        if not self.is_shard:
            for written_in_sheet in (*ages.values(), sum(ages.values(), Counter[str]())):
                self.options.ages.refuse_class_numbers(written_in_sheet, str(self.path))
            subjects.refuse_if_once_merged()

    def passed_over(self) -> list[str]:
        """A sentence on each column that may hold a label which was not read."""
        if self.columns is None:
            return []
        sentences = self.columns.passed_over(self.options)
        if not self.columns.covered(self.options) & {"age", "gender"}:
            sentences += [
                f'the column "{name}" holds JSON, but no object with an "age" or a "gender". '
                "Give each label a column of its own, or export boxes as COCO."
                for name in sorted(self.json_columns)
            ]
        return sentences

    def _with_json_cells(self, row: Row, columns: Columns) -> tuple[Row, Columns]:
        """The row, with a column for each label that it has only inside a JSON object."""
        names = json_cells.columns_with_json(row)
        if not names:
            return row, columns
        self.json_columns.update(names)
        lacking = {"age", "gender", "subject", "split", "box"} - columns.covered(self.options)
        if not {"age", "gender"} <= lacking:  # the labels have columns, so this is other data
            lacking &= {"age", "gender"}
        wider = json_cells.spread(row, names, lacking)
        if len(wider.names) == len(row.names):
            return row, columns
        header = tuple(wider.names.values())
        if header not in self._columns_of_json:
            self._columns_of_json[header] = Columns.of(wider, self.options, self.picture_column)
            self.columns = self._columns_of_json[max(self._columns_of_json, key=len)]
        return wider, self._columns_of_json[header]

    def _rows(self) -> Iterator[tuple[Row, Columns]]:
        path_column = self.picture_column or self.options.columns.get("path") or PATH_NAMES
        advice = "Name other columns with options such as --path-column."
        header = None
        for row in table(self.path, path_column, *named_columns(self.options), advice=advice):
            if row.names is not header:  # each sheet has its own
                header = row.names
                self.columns = columns = Columns.of(row, self.options, self.picture_column)
                self.is_shard = bool(self.picture_column) and all(map(row.has, _SHARD_COLUMNS))
            yield row, columns

    def _entry(self, row: Row, columns: Columns) -> Entry:
        roles = columns.roles
        path = row[roles["path"]]
        if not path and not self.picture_column:
            raise row.error("it has no path.")
        path = path or f"{self.path.stem}-row-{row.line}"
        cells = row.cells
        box = columns.box_of(row) if columns.box else None
        return Entry(
            table=self.path,
            line=row.line,
            path=posixpath.normpath(path.replace("\\", "/")),
            labels=columns.labels(row, self.options),
            subject=subject_key(row[roles.get("subject")]),
            split=row.split(roles.get("split")),
            framing=box,
            attributes={name: cells[name] for name in columns.attributes if cells.get(name)},
            folder=row[columns.folder].replace("\\", "/"),
            sheet=row.sheet,
            stated_size=columns.stated_size(row, box) if columns.size else None,
        )

    def _read_as_shard(self, row: Row, entry: Entry) -> None:
        entry.key = row["sample_id"]
        entry.labels |= json.loads(row["labels"] or "{}")
        entry.attributes = json.loads(row["attributes"] or "{}")
        entry.framing = self._framing_of_shard

    @cached_property
    def _framing_of_shard(self) -> Margin | None:
        """A shard's faces are framed already, unless its index says otherwise."""
        if not (self.path.parent / INDEX_NAME).is_file():
            return TIGHT
        shards = Shards.open(self.path.parent)
        if shards.kind == "scene":
            raise UsageError(
                f'{self.path} holds scenes. Write them with "curate export coco", and ingest that.'
            )
        if shards.kind != self.options.kind:
            raise UsageError(f"{self.path} is of kind {shards.kind}. Add --kind {shards.kind}.")
        for file in shards.files:
            if file.path == self.path.name:
                shards.checked(file)
        return TIGHT if shards.framed else None


@dataclass
class _SubjectCells:
    """Notices subjects that were merged cells, which a CSV file keeps only the tops of."""

    names: set[str] = field(default_factory=set)
    is_ruled_out: bool = False
    gaps: list[Row] = field(default_factory=list)
    """The rows with an empty cell right below a name."""
    last: str | None = None

    def add(self, row: Row, column: str) -> None:
        cell = row[column]
        starts_empty = self.last is None and not cell
        self.is_ruled_out |= cell in self.names or starts_empty
        if cell:
            self.names.add(cell)
        elif self.last and not self.is_ruled_out:
            self.gaps.append(row)
        self.last = cell

    def refuse_if_once_merged(self) -> None:
        """Stop if no name is on two rows, and most have an empty cell below them."""
        if not self.is_ruled_out and len(self.gaps) >= max(_FEWEST_GAPS, len(self.names) / 2):
            raise self.gaps[0].error(
                "it has no subject, and each subject is named only once, as if above merged cells. "
                'Name the subject on every row, or write "unknown" where there is none.'
            )


def subject_key(cell: str) -> str | None:
    """One spelling for a name, however it was typed. None for a word that means nobody."""
    name = plain(cell)
    if name.endswith(".0") and name[:-2].removeprefix("-").isdecimal():
        name = name[:-2]  # pandas writes 7 as 7.0 in a column with an empty cell
    return None if name in _NOBODY or cell in _EMPTY_CELL_AS_WRITTEN else name


def refuse_unread_subjects(entries: Iterable[Entry], titles: Collection[str]) -> None:
    """Stop if one of these attributes may say that two pictures show one person."""
    first_picture: dict[tuple[str, str], str] = {}
    for entry in entries if titles else ():
        for title in titles:
            name = subject_key(entry.attributes.get(title, ""))
            if name and first_picture.setdefault((title, name), entry.path) != entry.path:
                raise DataError(
                    f'{entry.table}: the column "{title}" may say who is in each picture. If it '
                    f'does, give --subject-column "{title}", so that nobody is both in train and '
                    "in test. If not, give --subject-column none. A recipe has that as "
                    f'columns = {{ subject = "{title}" }}.'
                )


def _is_a_total(row: Row, columns: Columns) -> bool:
    title = row[columns.roles["path"]]
    if not title or title.isdecimal():  # a column of numbered pictures has a sum too
        title = next(filter(None, row.cells.values()), "")
    return bool(_TOTAL.fullmatch(title))
