"""Where a workbook's cells are, and which are merged.

fastexcel tells neither before it has made room for every cell up to the farthest. Only the formats
that are XML in a zip are looked into: .xlsx, .xlsm and .ods.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple, Self
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile, is_zipfile

_ADDRESS = re.compile(r"\$?([A-Z]{1,3})\$?(\d+)")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Cell(NamedTuple):
    row: int  # from 0, as is the column
    column: int

    @classmethod
    def at(cls, address: str) -> Self:
        match = _ADDRESS.fullmatch(address.upper())
        if not match:
            raise ValueError(f'"{address}" is not the address of a cell')
        return cls(int(match[2]) - 1, _column_number(match[1]))

    def __str__(self) -> str:
        letters = ""
        rest = self.column + 1
        while rest:
            rest, digit = divmod(rest - 1, 26)
            letters = chr(ord("A") + digit) + letters
        return f"{letters}{self.row + 1}"


@dataclass
class Outline:
    filled: int = 0
    first_column: int = 0
    lowest: Cell = Cell(0, 0)  # noqa: RUF009 (a tuple)
    rightmost: Cell = Cell(0, 0)  # noqa: RUF009
    merged: list[tuple[Cell, int]] = field(default_factory=list)
    """The top left cell and the last row of each merged range."""

    @property
    def empty_cells(self) -> int:
        return (self.lowest.row + 1) * (self.rightmost.column + 1) - self.filled

    def add(self, cell: Cell) -> None:
        if cell.column < self.first_column or not self.filled:
            self.first_column = cell.column
        if cell.column >= self.rightmost.column:
            self.rightmost = cell
        self.lowest = max(self.lowest, cell)
        self.filled += 1


def outlines(path: Path) -> dict[str, Outline]:
    """By the name of the sheet."""
    if not is_zipfile(path):
        return {}
    with ZipFile(path) as archive:
        if "content.xml" in archive.namelist():
            return _of_ods(archive.open("content.xml"))
        if "xl/workbook.xml" in archive.namelist():
            return {name: _of_xlsx(archive.open(part)) for name, part in _xlsx_sheets(archive)}
    return {}


def _xlsx_sheets(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """The name of each sheet, and that of its file."""
    links = ElementTree.parse(archive.open("xl/_rels/workbook.xml.rels")).getroot()
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    parts = {name.lower(): name for name in archive.namelist()}
    for sheet in ElementTree.parse(archive.open("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
        target = posixpath.join("/xl", targets.get(link, "")).lstrip("/").lower()
        if target in parts:
            yield sheet.attrib["name"], parts[target]


def _of_xlsx(file: IO[bytes]) -> Outline:
    outline = Outline()
    row = -1
    for _, element in ElementTree.iterparse(file):
        if element.tag.endswith("}row"):
            row = int(element.get("r", row + 2)) - 1
            cell = Cell(row, -1)
            for each in element:
                address = each.get("r")
                cell = Cell.at(address) if address else Cell(row, cell.column + 1)
                if any(each.itertext()):
                    outline.add(cell)
            element.clear()
        elif element.tag.endswith("}mergeCell"):
            corners = element.attrib["ref"].split(":")
            outline.merged.append((Cell.at(corners[0]), Cell.at(corners[-1]).row))
    return outline


def _of_ods(file: IO[bytes]) -> dict[str, Outline]:
    by_sheet = {}
    outline = Outline()
    row = 0
    for _, element in ElementTree.iterparse(file):
        if element.tag == f"{_ODS}table-row":
            repeats = _count(element, "rows-repeated")
            column = 0
            for each in element:
                width = _count(each, "columns-repeated")
                if any(key.endswith("}value-type") for key in each.attrib):
                    outline.add(Cell(row, column))
                    outline.add(Cell(row + repeats - 1, column + width - 1))
                    outline.filled -= 1
                if (height := _count(each, "rows-spanned")) > 1:
                    outline.merged.append((Cell(row, column), row + height - 1))
                column += width
            row += repeats
            element.clear()
        elif element.tag == f"{_ODS}table":
            by_sheet[element.get(f"{_ODS}name", "")] = outline
            outline = Outline()
            row = 0
    return by_sheet


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_ODS}number-{what}", 1))


@cache
def _column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1
