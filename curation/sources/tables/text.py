"""Reading label files as people really save them. Every text file that curate reads comes through here."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from curation.core.ages import MAX_AGE
from curation.core.errors import DataError
from curation.core.formats.schema import Gender, Split

MAX_LINE = 2**20  # characters; CrowdHuman's longest line has about a tenth of this
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50  # lines
_BLANKS = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown", "u"}
_GENDERS: dict[str, Gender] = {
    **dict.fromkeys(("f", "female", "woman", "girl"), "female"),
    **dict.fromkeys(("m", "male", "man", "boy"), "male"),
}
_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, each with its newline."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise DataError(
                        f"{path}, line {number}: it is longer than the limit of {MAX_LINE:,} characters."
                    )
                if "\0" in line:
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise DataError(
            f'{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from None


def words(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that has any."""
    return ((number, line.split()) for number, line in enumerate(lines(path), 1) if line.strip())


def column_key(name: str) -> str:
    """`File Name`, `file_name` and `FILENAME` are one column."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Row:
    """A table's row. A cell that is empty or says "unknown" reads as None; one that makes no sense is an error."""

    path: Path
    line: int
    cells: dict[str, str]  # by the header's own spelling
    names: dict[str, str]  # that spelling, by `column_key`

    def __getitem__(self, column: str | None) -> str:
        return self.cells.get(self.names.get(column_key(column), ""), "") if column else ""

    def has(self, column: str) -> bool:
        return column_key(column) in self.names

    def error(self, problem: str) -> DataError:
        return DataError(f"{self.path}, line {self.line}: {problem}")

    def text(self, column: str | None) -> str | None:
        return None if self[column].casefold() in _BLANKS else self[column]

    def number(self, column: str) -> float | None:
        if (text := self.text(column)) is None:
            return None
        if not re.fullmatch(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d{1,2})?", text):
            raise self.error(f'{column} is "{text}", which is not a number.')
        return float(text.replace(",", "."))

    def age(self, column: str | None) -> tuple[int, int] | None:
        """Inclusive bounds in completed years, from `31`, `31.5`, `25-32`, `(25, 32)` or `65+`."""
        if (text := self.text(column)) is None:
            return None
        if exact := re.fullmatch(
            r"\+?(\d{1,3})(?:[.,]\d*)?(?:\s*(?:y|yrs?|years?))?", text, re.IGNORECASE
        ):
            low = high = int(exact[1])
        elif band := re.fullmatch(
            r"\(?(\d{1,3})\s*(?:\+|(?:[-,\N{EN DASH}]|to)\s*(\d{1,3}))\)?", text
        ):
            low, high = int(band[1]), int(band[2] or MAX_AGE)
        else:
            raise self.error(
                f'the age "{text}" is neither years, such as 31, nor a band, such as 25-32 or 65+.'
            )
        if not low <= high <= MAX_AGE:
            raise self.error(
                f'the age "{text}" is not within 0 to {MAX_AGE}. Mend it, or leave the cell empty.'
            )
        return low, high

    def gender(
        self, column: str | None, codes: dict[str, Gender | None] | None = None
    ) -> Gender | None:
        code = re.sub(r"(?<=\d)[.,]0+$", "", self[column].casefold())
        if codes and code in codes:
            return codes[code]
        if code in _BLANKS or code in _GENDERS:
            return _GENDERS.get(code)
        why = (
            "datasets disagree on what a number means"
            if code.lstrip("-").isdigit()
            else "it is not female or male"
        )
        advice = (
            "Write female or male"
            if codes is None
            else "Say what it means, as in --genders 0=male,1=female"
        )
        raise self.error(f'the gender "{self[column]}" cannot be read: {why}. {advice}.')

    def split(self, column: str | None) -> Split | None:
        if (text := self.text(column)) is not None and text.casefold() not in _SPLITS:
            raise self.error(f'the split "{text}" is not train, val or test.')
        return _SPLITS[text.casefold()] if text else None


def gender_word(text: str) -> Gender | None:
    return _GENDERS.get(text.strip().casefold())


def table(path: Path, *required: str | Collection[str], advice: str = "") -> Iterator[Row]:
    """The rows under the first line that names the required columns. Each is a name, or a choice of names."""
    choices = [[names] if isinstance(names, str) else list(names) for names in required]
    header_line, delimiter, header = _find_header(path, choices, advice)
    names = {column_key(name): name for name in header if name}
    if len(names) < sum(map(bool, header)):
        raise DataError(
            f"{path}, line {header_line}: two columns have the same name. Rename or remove one."
        )
    reader = csv.reader(
        islice(lines(path), header_line, None),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if not any(cells) or cells == header:
                continue
            named = {name: cell for name, cell in zip(header, cells, strict=False) if name}
            row = Row(path, header_line + reader.line_num, named, names)
            if any(cells[len(header) :]):
                raise row.error(
                    f'it has {len(cells)} cells under {len(header)} columns. Quote cells with "{delimiter}".'
                )
            yield row
    except csv.Error as error:
        raise DataError(
            f"{path}, line {header_line + reader.line_num}: a quote is out of place ({error})."
        ) from None


def _find_header(
    path: Path, choices: Sequence[Sequence[str]], advice: str
) -> tuple[int, str, list[str]]:
    start = list(islice(lines(path), _HEADER_WITHIN))
    lone = None  # a title such as "Images" looks like a header of one column, so a wider one wins
    for number, line in enumerate(start, 1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = next(
                csv.reader(
                    [line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True
                ),
                [],
            )
            header = [cell.strip() for cell in cells]
            if all(set(map(column_key, header)) & set(map(column_key, names)) for names in choices):
                if sum(map(bool, header)) > 1:
                    return number, delimiter, header
                lone = lone or (number, delimiter, header)
    if lone:
        return lone
    first = next(
        (f'It starts with "{line.strip()[:80]}".' for line in start if line.strip()), "It is empty."
    )
    wanted = " and ".join(f'"{names[0]}"' for names in choices)
    raise DataError(f"{path} has no header line with {wanted}. {first} {advice}".strip())
