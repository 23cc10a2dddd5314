"""Scenes in YOLO's format.

    data.yaml                     names: the classes, by number; or classes.txt, or obj.names
    images/train/000001.jpg       or train/images/, or beside its label file
    labels/train/000001.txt       class, centre x, centre y, width, height, as shares of the picture

A line may also hold a polygon, which is read as the box around it, or a box and key points.
"""

import json
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from curation.core.errors import DataError, first_few
from curation.core.formats.scenes import CLASSES, LABELLED_CLASSES
from curation.sources.base import Download, File, Layout, LayoutError, Sample
from curation.sources.scenes.files import SPLIT_LIST, Size, Splits, picture_size, pictures_of
from curation.sources.scenes.samples import Box, Scene, samples
from curation.sources.tables.text import lines, words

_CLASS_LIST = r"(classes|labels|_darknet)\.(txt|labels)|.*\.names"
_USUAL_TEXTS = rf"{SPLIT_LIST}|(readme|licen[cs]e).*\.txt"
_LARGEST_SHARE = 2  # a box may leave the picture, but a larger number is in pixels


@dataclass(frozen=True)
class Description:
    """What the download says of its label files."""

    class_names: dict[int, str]
    has_key_points: bool


def load(download: Download) -> Iterator[Sample]:
    texts = _label_files(download)
    pictures = pictures_of(texts, download)
    if not pictures:
        raise LayoutError("no text file with the name of a picture")
    label_folders = {posixpath.dirname(file.path) for file in pictures}
    description = _description(download)
    splits = Splits(download)
    one_class = _pictures_with_one_class(download)
    scenes = []
    for file in texts:
        if posixpath.dirname(file.path) in label_folders:
            scene = _scene(file, pictures.get(file), description)
            scene.split = splits.of(scene.file or file)
            if file.stem in one_class:
                scene.unlabelled = set(CLASSES) - {one_class[file.stem]}
            scenes.append(scene)
    return samples(download, scenes)


def _label_files(download: Download) -> list[File]:
    stems = {file.stem for file in download.images}
    others = {path for path in download.named(_USUAL_TEXTS) if path.stem not in stems}
    others.update(download.named(_CLASS_LIST))
    texts = [file for file in download.files if file.name.lower().endswith(".txt")]
    return [file for file in texts if Path(file.path) not in others]


def _scene(file: File, picture: File | None, description: Description) -> Scene:
    path = Path(file.path)
    size = picture_size(picture)
    boxes = []
    for number, cells in words(path):
        try:
            boxes.append(_box(cells, size or Size(1, 1), description))
        except ValueError as error:
            raise DataError(f"{path}, line {number}: {error}.") from None
    return Scene(path, file.name, picture, boxes, size=size)


def _box(cells: list[str], size: Size, description: Description) -> Box:
    malformed = ValueError(
        f'expected a class and four numbers, such as "0 0.5 0.5 0.2 0.4", '
        f'and found "{" ".join(cells)[:60]}"'
    )
    try:
        class_number, *shares = map(float, cells)
    except ValueError:
        raise malformed from None
    if len(shares) == 5 or description.has_key_points:  # a fifth number is a confidence
        shares = shares[:4]
    if len(shares) < 4 or len(shares) % 2 or not class_number.is_integer():
        raise malformed
    if max(map(abs, shares)) > _LARGEST_SHARE:
        raise ValueError("the numbers must be shares of the picture, from 0 to 1, not pixels")
    names = description.class_names
    if names and int(class_number) not in names:
        raise ValueError(f"the class {cells[0]} is not among the {len(names)} that have names")

    if len(shares) == 4:
        x, y, width, height = shares
        shares = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        left, top, right, bottom = shares
    else:
        left, right = min(shares[0::2]), max(shares[0::2])
        top, bottom = min(shares[1::2]), max(shares[1::2])
    return Box(
        names.get(int(class_number), str(int(class_number))),
        (left * size.width, top * size.height, right * size.width, bottom * size.height),
    )


def _description(download: Download) -> Description:
    found: dict[Path, dict[int, str]] = {}
    has_key_points = False
    for path in download.named(r".*\.ya?ml"):
        content = _read_yaml(path)
        if isinstance(content, dict) and isinstance(content.get("names"), list | dict):
            found[path] = _numbered(path, content["names"])
            has_key_points = has_key_points or "kpt_shape" in content
    if not found:
        for path in download.named(_CLASS_LIST):
            found[path] = dict(enumerate(line.strip() for line in lines(path) if line.strip()))
    class_names = next(iter(found.values()), {})
    if any(names != class_names for names in found.values()):
        raise DataError(f"{first_few(found)} name different classes. Ingest each set on its own.")
    return Description(class_names, has_key_points)


def _read_yaml(path: Path) -> Any:
    try:
        # This loader keeps every value as text, so a class called "no" is not False.
        return yaml.load("".join(lines(path)), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise DataError(f"{path} is not well-formed YAML: {error}") from error


def _numbered(path: Path, names: list[Any] | dict[str, Any]) -> dict[int, str]:
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not all(number.isdecimal() and isinstance(name, str) for number, name in names.items()):
        raise DataError(f'{path}: expected names such as "[person, head]" or "0: person".')
    return {int(number): name for number, name in names.items()}


def _pictures_with_one_class(download: Download) -> dict[str, str]:
    """What curate's own export notes beside the labels, since the format cannot say it."""
    classes: dict[str, str] = {}
    for path in download.named(rf"{LABELLED_CLASSES}\.json"):
        try:
            classes.update(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise DataError(f"{path} is damaged: {error}. Export again.") from error
    return classes


LAYOUT = Layout(
    "yolo",
    load,
    expected='a folder with a text file for each picture, as "labels/1.txt" for "images/1.jpg"',
    kinds=("scene",),
)
