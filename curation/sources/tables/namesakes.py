"""Signs that a file with the right name is another picture than a table means."""

import logging
import re
from collections import Counter
from pathlib import Path

from curation.core.errors import DataError, first_few
from curation.sources.base import File
from curation.sources.names import folded

_COUNTER = re.compile(r"[a-z]*[ _(-]*0*\d{1,6}\)?(\.\w+)?")  # 1.jpg, IMG_0001.jpg, photo (1).jpg
_NUMBER = re.compile(r"\d+")
_FEW = 10  # rows, which may fit the files of an unrelated folder by chance

log = logging.getLogger(__name__)


def without_strays(found: dict[str, File], table: Path) -> dict[str, File]:
    """Drop the few numbered files, such as `1.jpg`, that lie apart from all the others."""
    rows_in = Counter(file.folder for file in found.values())
    if len(rows_in) < 2:
        return found
    (main, most), (_, second_most) = rows_in.most_common(2)
    strays = {
        path: file
        for path, file in found.items()
        if (file.folder != main or most == second_most)
        and rows_in[file.folder] < _FEW
        and has_a_common_name(file)
    }
    if not strays:
        return found
    folders = first_few(sorted({file.folder for file in strays.values()}), 3)
    advice = "If those are the right pictures, give their folders after the table."
    if len(strays) == len(found):
        raise DataError(f"{table}: its paths fit files in several folders: {folders}. {advice}")
    log.warning("%s: %s took no namesake from %s. %s", table, first_few(strays, 3), folders, advice)
    return {path: file for path, file in found.items() if path not in strays}


def has_a_common_name(file: File) -> bool:
    """Whether it is only numbered, so that another folder may hold another picture of its name."""
    name = folded(file.name)
    is_named_for_its_folder = name.startswith(f"{folded(file.folders[0])}_")
    return bool(_COUNTER.fullmatch(name)) and not is_named_for_its_folder


def differ_in_number(one: str, other: str) -> bool:
    """Whether two names are like `week1` and `week2`."""
    if not re.match(r"[^\W\d]", one) or _NUMBER.split(one) != _NUMBER.split(other):
        return False
    return [*map(int, _NUMBER.findall(one))] != [*map(int, _NUMBER.findall(other))]
