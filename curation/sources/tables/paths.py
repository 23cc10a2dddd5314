"""Finding the pictures that a table's paths mean."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from curation.core.errors import DataError, first_few
from curation.sources.base import File


def names_of(files: Sequence[File], folders: Sequence[Path]) -> dict[File, str]:
    """Each file's path from the first of the folders that holds it, led by that folder where two would clash."""
    bases = [f"{folder.as_posix().rstrip('/')}/" for folder in folders]
    held = {
        file: next((base for base in bases if file.path.startswith(base)), "") for file in files
    }
    repeats = Counter(file.path.removeprefix(base) for file, base in held.items())
    if max(repeats.values(), default=1) > 1:
        held = dict.fromkeys(files, posixpath.commonpath(list(held.values())).rstrip("/") + "/")
    return {file: file.path.removeprefix(base) for file, base in held.items()}


def match(
    typed: Collection[str], names: dict[File, str], folders: Sequence[Path], table: Path
) -> dict[str, File]:
    """The file of each path that has one.

    A path counts from one of the folders. Failing that, among the files that no path names exactly, it may differ in
    letter case, lack its extension or its first folders, or be a full path from another machine.
    """
    by_path, bases, found = (
        {file.path: file for file in names},
        [folder.as_posix() for folder in folders],
        {},
    )
    for path in typed:
        places = dict.fromkeys(posixpath.normpath(posixpath.join(base, path)) for base in bases)
        if files := [by_path[place] for place in places if place in by_path]:
            found[path] = _only(files, path, table)
    if len(found) == len(typed):
        return found

    whole, by_ending = defaultdict(list), defaultdict(list)
    for file in names.keys() - found.values():
        for form in {_folded(names[file]), _folded(posixpath.splitext(names[file])[0])}:
            whole[form].append(file)
            for ending in _endings(f"{_folded(file.folders[form.count('/')])}/{form}"):
                by_ending[ending].append(file)
    for path in typed:
        wanted = _folded(path)
        tails = _endings(wanted) if re.match(r"/|[a-z]:/", wanted) else [wanted]
        files = next((whole[tail] for tail in tails if tail in whole), by_ending.get(wanted, []))
        if files and path not in found:
            found[path] = _only(files, path, table)
    return found


def _only(files: list[File], path: str, table: Path) -> File:
    if len(files) > 1:
        raise DataError(
            f'{table}: "{path}" could be {first_few(sorted(file.path for file in files))}. Give its folder.'
        )
    return files[0]


def _endings(path: str) -> Iterator[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = path.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()  # as Windows and macOS compare names
