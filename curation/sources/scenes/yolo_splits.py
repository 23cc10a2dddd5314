"""The splits that a YOLO set's `data.yaml` gives, each as folders or as lists of pictures."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from curation.core.errors import DataError, first_few
from curation.core.schema import Split
from curation.sources.base import Download, File
from curation.sources.cells import split_word
from curation.sources.names import folded, self_and_parents
from curation.sources.tables.text import lines

_ORDER: tuple[Split, ...] = ("train", "test", "val")  # what two of them name is in the first


class StatedSplits:
    """Its paths are often those of another machine, so each means what ends most like it."""

    def __init__(self, descriptions: Mapping[Path, dict[str, Any]], download: Download) -> None:
        self.lists: set[Path] = set()
        self._claims: dict[str, tuple[int, Split]] = {}  # by picture or folder: agreement, split
        folders = {file.folder for file in download.images}
        places = {place for folder in folders for place in self_and_parents(folder)}
        places.update(file.path for file in download.files if file.name.lower().endswith(".txt"))
        self._places = _by_last_name(places)
        self._pictures = _by_last_name([file.path for file in download.images])
        agreed: dict[str, tuple[int, Split]] = {}
        for path, content in descriptions.items():
            self._claims = {}
            for split in _ORDER:
                for typed in _paths(path, content, split):
                    self._add(typed, split)
            for place, claim in self._claims.items():
                if agreed.setdefault(place, claim)[1] != claim[1]:
                    names = first_few(each.name for each in descriptions)
                    raise DataError(f"{names} give {place} different splits. Keep only one.")
        self._claims = agreed

    def of(self, picture: File) -> Split | None:
        claims = map(self._claims.get, self_and_parents(picture.path))
        return next((claim[1] for claim in claims if claim), None)

    def _add(self, typed: str, split: Split) -> None:
        place, agreement = _closest(typed, self._places)
        if not place.lower().endswith(".txt"):
            # Every split has a folder "images", so that name alone shows nothing.
            if agreement > 1 or posixpath.basename(folded(place)) != "images":
                self._claim(place, agreement, split)
            return
        self.lists.add(Path(place))
        for line in lines(Path(place)):
            listed = posixpath.join(posixpath.dirname(place), line.strip().replace("\\", "/"))
            self._claim(*_closest(posixpath.normpath(listed), self._pictures), split)

    def _claim(self, place: str, agreement: int, split: Split) -> None:
        if agreement > self._claims.get(place, (0,))[0]:
            self._claims[place] = agreement, split


def _paths(path: Path, content: dict[str, Any], split: Split) -> Iterator[str]:
    root = content.get("path")
    start = [path.parent.as_posix(), root if isinstance(root, str) else ""]
    for key, value in content.items():
        if split_word(key) == split:
            for typed in value if isinstance(value, list) else [value]:
                if typed and isinstance(typed, str):
                    yield posixpath.normpath(posixpath.join(*start, typed).replace("\\", "/"))


def _by_last_name(paths: Collection[str]) -> dict[str, list[str]]:
    by_name = defaultdict(list)
    for path in paths:
        by_name[folded(posixpath.basename(path))].append(path)
    return by_name


def _closest(typed: str, by_last_name: Mapping[str, list[str]]) -> tuple[str, int]:
    """The one path that ends most like this one, and in how many names. Else nothing and 0."""
    names = folded(typed).split("/")[::-1]
    agreements = {
        path: len(posixpath.commonprefix([names, folded(path).split("/")[::-1]]))
        for path in by_last_name.get(names[0], [])
    }
    most = max(agreements.values(), default=0)
    best = [path for path, agreement in agreements.items() if agreement == most]
    return (best[0], most) if len(best) == 1 else ("", 0)
