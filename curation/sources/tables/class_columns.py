"""Labels that are given as a column for each class, with 1 in the one that holds.

filename,20-29,30-39,Female,Male
1.jpg,0,1,1,0
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from curation.sources.base import TableOptions
from curation.sources.cells import class_word, yes_no_word
from curation.sources.label_names import check_ages, read_name
from curation.sources.tables.text import Row


@dataclass(frozen=True)
class ClassColumns:
    labels: dict[str, object]
    """The age or the gender that each column stands for."""

    @classmethod
    def by_role(
        cls, row: Row, roles: Collection[str], taken: Collection[str], options: TableOptions
    ) -> dict[str, Self]:
        """The columns of each role that has at least two classes, judged by a table's first row."""
        names = [name for name in row.names.values() if name not in taken]
        names = [name for name in names if _mark(row, name) is not None]
        readings = {name: read_name(name, options) for name in names if _is_named(name, options)}
        found = {}
        for role in sorted(roles):
            labels = {name: each[role] for name, each in readings.items() if role in each}
            if len(set(labels.values())) > 1:
                found[role] = cls(labels)
        if "age" in found:
            _refuse_class_numbers(row, found["age"].labels, options)
        return found

    def label(self, row: Row) -> object:
        """The row's class. None if it has none, or several."""
        marked = set()
        for name, label in self.labels.items():
            mark = _mark(row, name)
            if mark is None:
                raise row.error(f'{name} is "{row[name]}", where 0 or 1 is expected.')
            if mark:
                marked.add(label)
        return marked.pop() if len(marked) == 1 else None


def _mark(row: Row, column: str) -> bool | None:
    cell = class_word(row.text(column) or "")
    word = "no" if cell in ("", "-1") else yes_no_word(cell)
    return None if word is None else word == "yes"


def _is_named(column: str, options: TableOptions) -> bool:
    """A bare number says nothing of its class, unless the user does."""
    is_explained = options.ages.knows(column) or column in options.genders
    return is_explained or options.ages.are_years or not column.isdecimal()


def _refuse_class_numbers(row: Row, columns: Collection[str], options: TableOptions) -> None:
    # Each column counts as several samples, since a class with a column is no chance.
    check_ages(Counter(dict.fromkeys(columns, 2)), options, f"columns of {row.path},")
