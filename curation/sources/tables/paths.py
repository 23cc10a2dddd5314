"""Finding the pictures that a table's paths mean.

A folder that a table names is resolved as a whole, never one path at a time. So a file that is gone
from it is missing, and does not take a namesake from another folder.
"""

import logging
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from curation.core.errors import DataError, first_few
from curation.core.images import is_image_name
from curation.core.schema import Split
from curation.sources.base import File
from curation.sources.cells import plain, split_in_name
from curation.sources.names import folded, with_slash, without_archive_suffix
from curation.sources.tables import label_studio

Parts = tuple[str, ...]

_ANCHOR = re.compile(r"([a-z]+:)?/+|~/|(\.\.(/|$))+")  # how a path from another machine starts
_FEW_PLACES = 10  # in more, an index of their names is quicker than a look into each
_COUNTER = re.compile(r"[a-z]*[ _(-]*0*\d{1,6}\)?(\.\w+)?")  # 1.jpg, IMG_0001.jpg, photo (1).jpg
_NUMBER = re.compile(r"\d+")
_FEW_ROWS = 10  # they may fit the files of an unrelated folder by chance

log = logging.getLogger(__name__)


class _Move(NamedTuple):
    """A guess that the first folders of a path stood, on another machine, for one of ours."""

    dropped: Parts
    base: Parts
    rest: Parts

    @property
    def agreement(self) -> int:
        """How many of the innermost folders have the same name here and there."""
        return len(posixpath.commonprefix([self.dropped[::-1], self.base[::-1]]))

    @property
    def crosses_splits(self) -> bool:
        """Whether it would take `val/` for `train/`."""
        differing = -self.agreement - 1
        if -differing > min(len(self.dropped), len(self.base)):
            return False
        splits = {split_in_name(self.dropped[differing]), split_in_name(self.base[differing])}
        return len(splits - {None}) == 2


class Finder:
    """The files among which tables' paths are looked up.

    A path counts from its table's folder or from one of `folders`. It may differ in letter case,
    and lack its extension and then a number's leading zeros. If no path into its folder fits in
    that way, it may also lack its first folders, or start with those of another machine.
    """

    def __init__(
        self, files: Iterable[File], folders: Sequence[Path], tables: Sequence[Path]
    ) -> None:
        self._bases = list(dict.fromkeys(folder.as_posix() for folder in folders))
        self._homes = {_parts(table.parent.as_posix()) for table in tables}
        self._by_folder: defaultdict[Parts, list[File]] = defaultdict(list)
        self._by_path = {file.path: file for file in files}
        parts_of = cache(_parts)
        for file in self._by_path.values():
            self._by_folder[parts_of(file.folder)].append(file)

    def find(
        self, typed: Collection[str], table: Path, split: Split | None = None
    ) -> dict[str, File]:
        """The file of each path that has one.

        Args:
            typed: The paths, normalised and with forward slashes.
            table: The table that they are from.
            split: That of the paths, where the table's name does not tell it.
        """
        closed = self._closed_to(table, split or split_in_name(table.stem))
        found = self._find(typed, table, closed)
        for rewrite in (label_studio.as_exported, label_studio.as_uploaded):
            meant = rewrite([path for path in typed if path not in found])
            files = self._find(set(meant.values()), table, closed)
            found.update({path: files[name] for path, name in meant.items() if name in files})
        return found

    def _find(self, typed: Collection[str], table: Path, closed: set[Parts]) -> dict[str, File]:
        by_folder = defaultdict(list)
        for path in typed:
            by_folder[posixpath.dirname(path)].append(path)
        found: dict[str, File] = {}
        unresolved: dict[str, list[str]] = {}
        for folder, paths in by_folder.items():
            places = self._places(folder, table, closed)
            found_here = self._in_places(paths, places, table)
            left = [path for path in paths if path not in found_here]
            found_here.update(_on_disk(left, places if found_here else [_place(table, folder)]))
            found.update(found_here)
            if not found_here and not (folder and places):
                unresolved[folder] = paths
        if unresolved:
            moves = self._moves(by_folder.keys(), table, is_all_lost=not found)
            found.update(self._guess(unresolved, moves, table, closed, taken=set(found.values())))
        return found

    def _guess(
        self,
        unresolved: Mapping[str, list[str]],
        moves: Mapping[str, list[Parts]],
        table: Path,
        closed: Collection[Parts],
        taken: Collection[File],
    ) -> dict[str, File]:
        """The files of paths that lack their first folders, or that start with other ones."""
        found = {}
        claims: dict[object, Parts] = {}
        for folder, paths in unresolved.items():
            tail = _tail(folder)
            deeper = self._by_ending.get(tail, []) if tail or not folder else []
            likely = [place for place in deeper or moves[folder] if place not in closed]
            guessed = _without_strays(self._by_name(paths, likely, table, taken), table)
            for path, file in guessed.items():
                # Two folders of one machine may each have had their own 1.jpg and 2.jpg.
                claimed = (file.folder, tail[:1]) if _has_a_common_name(file) else file
                rival = claims.setdefault(file, tail)
                if rival == tail:
                    rival = claims.setdefault(claimed, tail)
                if not (_ends_with(rival, tail) or _ends_with(tail, rival)):
                    raise DataError(
                        f'{table}: {file.path} could be "{path}", or a picture of '
                        f'"{"/".join(rival)}". Write the paths as they are on this machine.'
                    )
            found.update(guessed)
        return found

    def _places(self, folder: str, table: Path, closed: Collection[Parts]) -> list[str]:
        """The folders with files that a typed folder names as it stands."""
        own = _place(table, folder)
        places = [own] if _parts(own) in self._by_folder else []
        if places and folder.startswith(("/", "..")):
            return places
        for base in self._bases:
            place = posixpath.normpath(posixpath.join(base, folder))
            is_open = _parts(place) not in closed or split_in_name(folder)
            if place != own and _parts(place) in self._by_folder and is_open:
                places.append(place)
        return list(dict.fromkeys(places))

    def _in_places(self, paths: list[str], places: list[str], table: Path) -> dict[str, File]:
        found = {}
        prefixes = [with_slash(place) for place in places]
        if len(places) <= _FEW_PLACES:
            for path in paths:
                name = path.rpartition("/")[2]
                files = [self._by_path.get(prefix + name) for prefix in prefixes]
                if any(files):
                    found[path] = _only([file for file in files if file], path, table)
        left = [path for path in paths if path not in found]
        if left:
            folders = list(dict.fromkeys(map(_parts, places)))
            found.update(self._by_name(left, folders, table, taken=set(found.values())))
        return found

    def _by_name(
        self, paths: list[str], places: list[Parts], table: Path, taken: Collection[File]
    ) -> dict[str, File]:
        """The files in these places with the paths' names, in any case, extension or not."""
        named = defaultdict(list)
        numbered = defaultdict(list)  # a spreadsheet turns the name 00009 into the number 9
        for file in (file for place in places for file in self._by_folder[place]):
            if file not in taken:
                named[folded(file.name)].append(file)
                if is_image_name(file.name):
                    named[folded(file.stem)].append(file)
                    if file.stem.isdecimal():
                        numbered[file.stem.lstrip("0") or "0"].append(file)
        found = {}
        for path in paths:
            name = folded(path.rpartition("/")[2])
            files = named.get(name) or numbered.get(plain(name).removesuffix(".0"))
            if files:
                found[path] = _only(files, path, table)
        return found

    def _closed_to(self, table: Path, own_split: Split | None) -> set[Parts]:
        """The folders that belong to another table, or to another split or part than this one's."""
        home = _parts(table.parent.as_posix())
        others = {other for other in self._homes if not _are_nested(other, home)}
        closed = set()
        splits = {}
        for place in self._by_folder:
            if any(place[:depth] in others for depth in range(len(place) + 1)):
                closed.add(place)
            below = place[len(posixpath.commonprefix([place, home])) :]
            if any(_differ_in_number(name, folded(table.stem)) for name in below):
                closed.add(place)
            splits[place] = next(filter(None, map(split_in_name, below)), None)
        if own_split and own_split in splits.values():
            closed |= {place for place, split in splits.items() if split not in (None, own_split)}
        return closed

    def _moves(
        self, folders: Collection[str], table: Path, is_all_lost: bool
    ) -> Mapping[str, list[Parts]]:
        """For each typed folder, the places that it may have been moved to."""
        home = _parts(table.parent.as_posix())
        bases = {home, *map(_parts, self._bases)}
        guesses = []
        best: Counter[Parts] = Counter()
        for folder in folders:
            tail = _tail(folder)
            for cut in range(len(tail) + 1):
                for base in self._bases_above(tail[cut:], bases):
                    move = _Move(tail[:cut], base, tail[cut:])
                    guesses.append((folder, move))
                    best[base] = max(best[base], move.agreement)

        shared = posixpath.commonprefix([_tail(folder) for folder in folders])
        moves: defaultdict[str, list[Parts]] = defaultdict(list)
        for folder, move in guesses:
            if move.agreement < best[move.base] or move.crosses_splits:
                continue
            is_foreign = _ANCHOR.match(folded(folder)) is not None
            moves_whole_table = is_all_lost and len(move.dropped) <= len(shared)
            if move.agreement or move.rest:
                is_likely = is_foreign or moves_whole_table
            else:
                # No name agrees. Only a folder that travels with the table may have a new name.
                name = "".join(move.base[-1:])
                travels = move.base == home or without_archive_suffix(name) != name
                is_likely = is_foreign and moves_whole_table and travels
            if is_likely and move.base + move.rest not in moves[folder]:
                moves[folder].append(move.base + move.rest)
        return moves

    def _bases_above(self, rest: Parts, bases: Collection[Parts]) -> list[Parts]:
        if not rest:
            return [base for base in bases if base in self._by_folder]
        above = (place[: -len(rest)] for place in self._by_ending.get(rest, []))
        return [base for base in above if base in bases]

    @cached_property
    def _by_ending(self) -> dict[Parts, list[Parts]]:
        by_ending = defaultdict(list)
        for place in self._by_folder:
            for start in range(len(place) + 1):
                by_ending[place[start:]].append(place)
        return by_ending


def _without_strays(found: dict[str, File], table: Path) -> dict[str, File]:
    """Drop the few numbered files, such as `1.jpg`, that lie apart from all the others."""
    rows_in = Counter(file.folder for file in found.values())
    if len(rows_in) < 2:
        return found
    (main, most), (_, second_most) = rows_in.most_common(2)
    strays = {
        path: file
        for path, file in found.items()
        if (file.folder != main or most == second_most)
        and rows_in[file.folder] < _FEW_ROWS
        and _has_a_common_name(file)
    }
    if not strays:
        return found
    folders = first_few(sorted({file.folder for file in strays.values()}), 3)
    advice = "If those are the right pictures, give their folders after the table."
    if len(strays) == len(found):
        raise DataError(f"{table}: its paths fit files in several folders: {folders}. {advice}")
    log.warning("%s: %s took no namesake from %s. %s", table, first_few(strays, 3), folders, advice)
    return {path: file for path, file in found.items() if path not in strays}


def _has_a_common_name(file: File) -> bool:
    """Whether it is only numbered, so that another folder may hold another picture of its name."""
    name = folded(file.name)
    is_named_for_its_folder = name.startswith(f"{folded(file.folders[0])}_")
    return bool(_COUNTER.fullmatch(name)) and not is_named_for_its_folder


def _differ_in_number(one: str, other: str) -> bool:
    """Whether two names are like `week1` and `week2`."""
    if not re.match(r"[^\W\d]", one) or _NUMBER.split(one) != _NUMBER.split(other):
        return False
    return [*map(int, _NUMBER.findall(one))] != [*map(int, _NUMBER.findall(other))]


def _place(table: Path, folder: str) -> str:
    return posixpath.normpath(posixpath.join(table.parent.as_posix(), folder))


def _on_disk(paths: list[str], places: list[str]) -> dict[str, File]:
    """The files that no listing has, because they are hidden or lie outside the folders given."""
    found = {}
    for place in filter(os.path.isdir, places if paths else []):
        for path in paths:
            file = with_slash(place) + path.rpartition("/")[2]
            if os.path.isfile(file):  # noqa: PTH113 (a Path costs more than the call)
                found[path] = File.at(file)
    return found


def _only(files: list[File], path: str, table: Path) -> File:
    if len(files) > 1:
        choices = first_few(sorted(file.path for file in files))
        raise DataError(f'{table}: "{path}" could be {choices}. Give its folder and extension.')
    return files[0]


def _parts(path: str) -> Parts:
    return tuple(filter(None, folded(path).split("/")))


def _tail(folder: str) -> Parts:
    """A typed folder without its drive, root or leading `..`."""
    folder = folded(f"{folder}/")
    anchor = _ANCHOR.match(folder)
    return _parts(folder[anchor.end() :] if anchor else folder)


def _ends_with(parts: Parts, ending: Parts) -> bool:
    return not ending or parts[-len(ending) :] == ending


def _are_nested(one: Parts, other: Parts) -> bool:
    return one[: len(other)] == other[: len(one)]
