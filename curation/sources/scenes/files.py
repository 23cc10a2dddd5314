"""Finding a label file's picture, its size and its split."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from curation.core.errors import DataError, first_few
from curation.core.formats.schema import Split
from curation.core.images import Picture, is_image_name, read_bytes
from curation.sources.base import Download, File
from curation.sources.tables.cells import split_in_name, split_word
from curation.sources.tables.text import lines

SPLIT_LIST = r"(train|val|valid|validation|test)\.txt"

_PICTURE_FOLDERS = ("images", "jpegimages")
_OTHER_TASKS = ("action", "layout", "segmentation")  # Pascal VOC has split lists for these too


class Size(NamedTuple):
    width: int
    height: int


def picture_size(file: File | None) -> Size | None:
    """The size as displayed. None for a file that ingest will find missing or unreadable."""
    if not file:
        return None
    try:
        picture = Picture(read_bytes(file.path))
    except (OSError, DataError):
        return None
    return Size(picture.width, picture.height)


def split_of_folder(file: File, download: Download) -> Split | None:
    """The split that a folder above the file names, inside what the user pointed at."""
    roots = [root.as_posix() for root in download.folders]
    root = max((root for root in roots if file.path.startswith(f"{root}/")), key=len, default=None)
    folders = file.path.removeprefix(root).split("/")[:-1] if root else []
    if root and len(roots) > 1:  # as in "curate ingest voc train/ val/"
        folders.insert(0, posixpath.basename(root))
    for folder in reversed(folders):
        split = split_word(folder.rstrip("0123456789_-"))
        if split:
            return split
    return None


class Splits:
    """The split of a picture: by its folder, or else by lists such as `train.txt`."""

    def __init__(self, download: Download) -> None:
        self._download = download
        self._lists: defaultdict[str, set[Path]] = defaultdict(set)
        for path in download.named(SPLIT_LIST):
            if path.parent.name.lower() in _OTHER_TASKS:
                continue
            for line in lines(path):
                name = posixpath.basename(line.strip().replace("\\", "/"))
                stem = posixpath.splitext(name)[0] if is_image_name(name) else name
                self._lists[_folded(stem)].add(path)

    def of(self, file: File) -> Split | None:
        by_folder = split_of_folder(file, self._download)
        if by_folder:
            return by_folder
        lists = self._lists.get(_folded(file.stem), set())
        splits = {split_in_name(path.stem) for path in lists}
        if len(splits) > 1:
            raise DataError(f"{file.stem} is in two splits: {first_few(sorted(lists))}. Keep one.")
        return splits.pop() if splits else None


def pictures_of(label_files: Sequence[File], download: Download) -> dict[File, File]:
    """The picture of each label file that has one. It has the label file's stem.

    It lies beside the label file, or at a path that differs in one folder, as `labels/train` and
    `images/train` do. Where all label files share one folder, it may lie anywhere.
    """
    by_place = defaultdict(list)
    by_stem = defaultdict(list)
    for picture in download.images:
        by_stem[_folded(picture.stem)].append(picture)
        for place in _places(picture):
            by_place[place].append(picture)
    picture_folders = {posixpath.dirname(picture.path) for picture in download.images}
    label_folders = {posixpath.dirname(file.path) for file in label_files}

    found = {}
    for file in label_files:
        places = _places(file)
        if posixpath.dirname(file.path) in picture_folders:
            places = places[:1]
        choices = [by_place.get(place, []) for place in places]
        if len(label_folders) == 1:
            choices.append(by_stem.get(_folded(file.stem), []))
        for pictures in choices:
            fitting = [each for each in pictures if not _in_other_splits(file, each, download)]
            if fitting:
                found[file] = _only(fitting, file)
                break
    return found


def _places(file: File) -> list[str]:
    """The file's path less its suffix; then the same with one folder blanked, innermost first."""
    parts = _folded(posixpath.splitext(file.path)[0]).split("/")
    blanked = [[*parts[:depth], "*", *parts[depth + 1 :]] for depth in range(len(parts) - 1)]
    return ["/".join(place) for place in (parts, *reversed(blanked))]


def _in_other_splits(first: File, second: File, download: Download) -> bool:
    splits = {split_of_folder(first, download), split_of_folder(second, download)}
    return len(splits - {None}) > 1


def _only(pictures: list[File], label_file: File) -> File:
    """Of several, the one in the usual folder: beside it may lie masks and previews."""
    usual = [
        picture
        for picture in pictures
        if any(folder.lower() in _PICTURE_FOLDERS for folder in picture.folders[:2])
    ]
    pictures = usual or pictures
    if len(pictures) > 1:
        paths = first_few(sorted(picture.path for picture in pictures))
        raise DataError(f"{label_file.path} could belong to {paths}. Rename or remove one.")
    return pictures[0]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()  # as Windows and macOS compare names
