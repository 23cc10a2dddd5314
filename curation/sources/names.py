"""The names of files and folders, and the keys that samples get from them."""

import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from curation.sources.base import File

_UNPACKED_SUFFIX = re.compile(r"\.(zip|tgz|tar(\.\w+)?)-\d+\+*$", re.IGNORECASE)


def names_of(files: Iterable[File], folders: Sequence[Path]) -> dict[File, str]:
    """Each file's path from the first folder that holds it, or a longer one if two would clash."""
    files = list(files)
    holders = first_holders({file.folder for file in files}, folders)
    prefixes = {folder: with_slash(holder) for folder, holder in holders.items()}
    names = {file: file.path.removeprefix(prefixes[file.folder]) for file in files}
    if len(set(names.values())) == len(names):
        return names
    common = with_slash(posixpath.commonpath(list(holders.values())))
    return {file: file.path.removeprefix(common) for file in files}


def first_holders(folders: Collection[str], bases: Sequence[Path]) -> dict[str, str]:
    """For each folder, the first of the bases that holds it. One that none holds is its own."""
    order = {base: rank for rank, base in enumerate(dict.fromkeys(map(Path.as_posix, bases)))}
    holders = {}
    for folder in folders:
        above = [place for place in self_and_parents(folder) if place in order]
        holders[folder] = min(above, key=order.__getitem__, default=folder)
    return holders


def file_keys(names: Collection[str]) -> dict[str, str]:
    """Each file's name without its extension, which stays only where two would be the same."""
    stems = Counter(posixpath.splitext(name)[0] for name in names)
    keys = {}
    for name in names:
        stem = posixpath.splitext(name)[0]
        keys[name] = stem if stems[stem] == 1 else with_extension(name)
    return keys


def with_extension(name: str) -> str:
    """`1_png` for `1.png`."""
    stem, extension = posixpath.splitext(name)
    return f"{stem}_{extension[1:]}"


def without_archive_suffix(folder_name: str) -> str:
    """`train` for `train.zip-4096`, the folder into which `train.zip` is unpacked."""
    return _UNPACKED_SUFFIX.sub("", folder_name)


def with_slash(folder: str) -> str:
    return folder.rstrip("/") + "/"


def folded(text: str) -> str:
    """A name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", text).casefold()


def self_and_parents(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]
    yield "/"
