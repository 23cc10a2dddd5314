"""Finding a label file's picture and its split."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from curation.core.errors import DataError, first_few
from curation.core.images import is_image_name
from curation.core.schema import Split
from curation.sources.base import Download, File
from curation.sources.cells import split_in_name, split_word
from curation.sources.names import folded, without_archive_suffix
from curation.sources.tables.text import lines

SPLIT_LIST = r"(train|val|valid|validation|test)\.txt"

_PICTURE_FOLDERS = ("images", "jpegimages")
_OTHER_TASKS = ("action", "layout", "segmentation")  # Pascal VOC has split lists for these too


def split_of_folder(file: File, download: Download) -> Split | None:
    """The split that a folder above the file names, inside what the user pointed at."""
    roots = [root.as_posix() for root in download.folders]
    root = max((root for root in roots if file.path.startswith(f"{root}/")), key=len, default=None)
    folders = file.path.removeprefix(root).split("/")[:-1] if root else []
    if root and len(roots) > 1:  # as in "curate ingest voc train/ val/"
        folders.insert(0, without_archive_suffix(posixpath.basename(root)))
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
                name = line.strip().replace("\\", "/")
                if is_image_name(name):
                    name = posixpath.splitext(name)[0]
                for ending in _endings(name):
                    self._lists[ending].add(path)

    def of(self, file: File) -> Split | None:
        by_folder = split_of_folder(file, self._download)
        if by_folder:
            return by_folder
        # Two folders may hold one name, so the line that agrees with most of the path counts.
        endings = _endings(posixpath.splitext(file.path)[0])
        lists = next((self._lists[ending] for ending in endings if ending in self._lists), set())
        splits = {split_in_name(path.stem) for path in lists}
        if len(splits) > 1:
            raise DataError(f"{file.stem} is in two splits: {first_few(sorted(lists))}. Keep one.")
        return splits.pop() if splits else None


def _endings(path: str) -> list[str]:
    """The path, the same without its first folder, and so on down to its name."""
    parts = folded(path).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def pictures_of(label_files: Sequence[File], download: Download) -> dict[File, File]:
    """The picture of each label file that has one. It has the label file's stem.

    It lies beside the label file, or at a path that differs in one folder, as `labels/train` and
    `images/train` do. Where all label files share one folder, it may lie anywhere.
    """
    by_place = defaultdict(list)
    by_stem = defaultdict(list)
    for picture in download.images:
        by_stem[folded(picture.stem)].append(picture)
        for place in _places(picture):
            by_place[place].append(picture)
    picture_folders = {picture.folder for picture in download.images}
    label_folders = {file.folder for file in label_files}

    found = {}
    for file in label_files:
        places = _places(file)
        if file.folder in picture_folders:
            places = places[:1]
        choices = [by_place.get(place, []) for place in places]
        if len(label_folders) == 1:
            choices.append(by_stem.get(folded(file.stem), []))
        for pictures in choices:
            fitting = [each for each in pictures if not _in_other_splits(file, each, download)]
            if fitting:
                found[file] = _only(fitting, file)
                break
    return _without_namesakes(found, download)


def _without_namesakes(found: dict[File, File], download: Download) -> dict[File, File]:
    """A label file whose picture is gone takes no mask, and no frame of another camera."""
    stems_in = defaultdict(set)
    for picture in download.images:
        stems_in[picture.folder].add(folded(picture.stem))
    by_label_folder: defaultdict[str, dict[File, File]] = defaultdict(dict)
    for file, picture in found.items():
        by_label_folder[file.folder][file] = picture
    labelled_beside = {picture for file, picture in found.items() if file.folder == picture.folder}
    counts = Counter(picture.folder for picture in labelled_beside)
    have_own_labels = {folder for folder in counts if 2 * counts[folder] >= len(stems_in[folder])}

    kept = {}
    for label_folder, matches in by_label_folder.items():
        homes = {folded(picture.stem): picture.folder for picture in matches.values()}
        # A folder that holds the names of pictures which were found elsewhere has other pictures.
        wrong = {
            folder
            for folder in set(homes.values())
            if any(homes[stem] != folder for stem in stems_in[folder] & homes.keys())
        }
        if any(map(_is_in_usual_folder, matches.values())):
            wrong |= {each.folder for each in matches.values() if not _is_in_usual_folder(each)}
        for file, picture in matches.items():
            is_anothers = picture.folder != label_folder and picture.folder in have_own_labels
            # A picture with two label files stays, so that the two are compared.
            if picture in labelled_beside or not (picture.folder in wrong or is_anothers):
                kept[file] = picture
    return kept


def _is_in_usual_folder(picture: File) -> bool:
    return any(folder.lower() in _PICTURE_FOLDERS for folder in picture.folders[:2])


def _places(file: File) -> list[str]:
    """The file's path less its suffix; then the same with one folder blanked, innermost first."""
    parts = folded(posixpath.splitext(file.path)[0]).split("/")
    blanked = [[*parts[:depth], "*", *parts[depth + 1 :]] for depth in range(len(parts) - 1)]
    return ["/".join(place) for place in (parts, *reversed(blanked))]


def _in_other_splits(first: File, second: File, download: Download) -> bool:
    splits = {split_of_folder(first, download), split_of_folder(second, download)}
    return len(splits - {None}) > 1


def _only(pictures: list[File], label_file: File) -> File:
    """Of several, the one in the usual folder: beside it may lie masks and previews."""
    pictures = list(filter(_is_in_usual_folder, pictures)) or pictures
    if len(pictures) > 1:
        paths = first_few(sorted(picture.path for picture in pictures))
        raise DataError(f"{label_file.path} could belong to {paths}. Rename or remove one.")
    return pictures[0]
