"""The sheets of a workbook, each cell as the text that a CSV file would hold."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile
from zlib import error as ZlibError

import polars as pl

from curation.core.errors import DataError
from curation.sources.tables.sheet_outlines import Outline, outlines
from curation.sources.tables.typed import Record, as_text

if TYPE_CHECKING:
    from fastexcel import ExcelSheet

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_EMPTY_CELLS = 20_000_000  # among a sheet's filled ones; the reader takes 32 bytes for each

_DAMAGE = (BadZipFile, ZlibError, ParseError, KeyError, ValueError, EOFError, NotImplementedError)


def sheets(path: Path) -> Iterator[tuple[str, list[Record]]]:
    """The name and the rows of each sheet that has any. A merged cell is in each of its rows."""
    import fastexcel

    try:
        by_sheet = outlines(path)
        for name, outline in by_sheet.items():
            _refuse_stray_cell(path, name, outline)
        workbook = fastexcel.read_excel(path.read_bytes())
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            records = _records(sheet, by_sheet.get(name, Outline()))
            if records:
                yield name, records
    except (fastexcel.FastExcelError, *_DAMAGE) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{path} cannot be read as a workbook ({cause}). "
            'Save it again as .xlsx without a password, or as "CSV UTF-8".'
        ) from error


def _refuse_stray_cell(path: Path, name: str, outline: Outline) -> None:
    if outline.empty_cells > MAX_EMPTY_CELLS:
        far = " and ".join(dict.fromkeys(map(str, (outline.lowest, outline.rightmost))))
        raise DataError(
            f'{path}, sheet "{name}": its cells reach as far as {far}, with more than the limit of '
            f"{MAX_EMPTY_CELLS:,} empty ones between. Delete what lies outside the table."
        )


def _records(sheet: "ExcelSheet", outline: Outline) -> list[Record]:
    frame = sheet.to_polars()
    if frame.is_empty():
        return []
    is_filled = pl.any_horizontal(pl.nth(range(1, frame.width + 1)).is_not_null())
    rows = {
        number: [as_text(cell).removesuffix(" 00:00:00") for cell in cells]
        for number, *cells in frame.with_row_index().filter(is_filled).iter_rows()
    }
    for top, last_row in outline.merged:
        column = top.column - outline.first_column
        if top.row in rows and 0 <= column < frame.width:
            for number in filter(rows.__contains__, range(top.row, min(last_row + 1, len(frame)))):
                rows[number][column] = rows[top.row][column]
    return [(number + 1, cells) for number, cells in rows.items()]
