"""Scenes in YOLO's format.

    data.yaml                     names: the classes, by number; or classes.txt, or obj.names
    images/train/000001.jpg       or train/images/, or beside its label file
    labels/train/000001.txt       class, centre x, centre y, width, height, as shares of the picture

A line may hold more than a box: see `yolo_lines`.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from curation.core.errors import DataError, first_few
from curation.core.scenes import CLASSES, LABELLED_CLASSES
from curation.sources.base import Download, File, Layout, Sample
from curation.sources.scenes.files import SPLIT_LIST, Splits, pictures_of
from curation.sources.scenes.other_formats import lack_of
from curation.sources.scenes.samples import samples
from curation.sources.scenes.scene import Annotation, Scene
from curation.sources.scenes.yolo_lines import LineForm
from curation.sources.scenes.yolo_splits import StatedSplits
from curation.sources.sizes import Size, picture_size
from curation.sources.tables.text import lines, words

Descriptions = Mapping[Path, dict[str, Any]]  # the content of each file such as data.yaml

_CLASS_LIST = r"(classes|labels|_darknet)\.(txt|labels)|.*\.names"
_USUAL_TEXTS = rf"{SPLIT_LIST}|(readme|licen[cs]e).*\.txt"
_LINES_JUDGED = 1000  # of a folder's, to tell their form


def load(download: Download) -> Iterator[Sample]:
    descriptions = _descriptions(download)
    stated = StatedSplits(descriptions, download)
    texts = _label_files(download, stated.lists)
    pictures = pictures_of(texts, download)
    if not pictures:
        raise lack_of("no text file with the name of a picture", download)
    class_names = _class_names(descriptions, download)
    splits = Splits(download)
    one_class = _pictures_with_one_class(download)
    by_folder = defaultdict(list)
    for file in texts:
        by_folder[file.folder].append(file)
    scenes = []
    for folder in dict.fromkeys(file.folder for file in pictures):
        form = _form(by_folder[folder], descriptions, download)
        for file in by_folder[folder]:
            scene = _scene(file, pictures.get(file), form, class_names)
            scene.split = stated.of(scene.file or file) or splits.of(scene.file or file)
            if file.stem in one_class:
                scene.unlabelled = set(CLASSES) - {one_class[file.stem]}
            scenes.append(scene)
    return samples(download, scenes)


def _label_files(download: Download, lists: Collection[Path]) -> list[File]:
    stems = {file.stem for file in download.images}
    others = {path for path in download.named(_USUAL_TEXTS) if path.stem not in stems}
    others.update(download.named(_CLASS_LIST), lists)
    texts = [file for file in download.files if file.name.lower().endswith(".txt")]
    return [file for file in texts if Path(file.path) not in others]


def _form(files: list[File], descriptions: Descriptions, download: Download) -> LineForm:
    """The form of one folder's lines. The summary names any but a plain box."""
    if any("kpt_shape" in content for content in descriptions.values()):
        return LineForm()
    tasks = [each.get("task") for each in descriptions.values()]
    all_lines = (_numbers(cells)[1:] for file in files for _, cells in words(Path(file.path)))
    longer = list(islice((line for line in all_lines if len(line) > 4), _LINES_JUDGED))
    try:
        form = LineForm.of(longer, tasks)
    except ValueError as error:
        raise DataError(f"{files[0].folder}: {error}.") from None
    reading = "as polygons"
    if form.has_boxes:
        reading = f"with the box in numbers {form.before + 1} to {form.before + 4} after the class"
    remark = f"Read the lines that are longer than a box {reading}."
    if longer and remark not in download.remarks:
        download.remarks.append(remark)
    return form


def _numbers(cells: list[str]) -> list[float]:
    """Nothing unless they are all numbers."""
    try:
        return list(map(float, cells))
    except ValueError:
        return []


def _scene(file: File, picture: File | None, form: LineForm, class_names: dict[int, str]) -> Scene:
    path = Path(file.path)
    size = picture_size(picture)
    boxes = []
    for number, cells in words(path):
        try:
            boxes.append(_box(cells, size or Size(1, 1), form, class_names))
        except ValueError as error:
            raise DataError(f"{path}, line {number}: {error}.") from None
    return Scene(path, file.name, picture, boxes, size=size)


def _box(cells: list[str], size: Size, form: LineForm, class_names: dict[int, str]) -> Annotation:
    numbers = _numbers(cells)
    edges = form.edges(numbers[1:])
    if not edges or not numbers[0].is_integer():
        raise ValueError(
            f'expected a class and four numbers, such as "0 0.5 0.5 0.2 0.4", '
            f'and found "{" ".join(cells)[:60]}"'
        )
    class_number = int(numbers[0])
    if class_names and class_number not in class_names:
        raise ValueError(
            f"the class {cells[0]} is not among the {len(class_names)} that have names"
        )
    left, top, right, bottom = edges
    return Annotation(
        class_names.get(class_number, str(class_number)),
        (left * size.width, top * size.height, right * size.width, bottom * size.height),
    )


def _descriptions(download: Download) -> Descriptions:
    contents = {path: _read_yaml(path) for path in download.named(r".*\.ya?ml")}
    return {
        path: content
        for path, content in contents.items()
        if isinstance(content, dict) and content.keys() & {"names", "train"}
    }


def _class_names(descriptions: Descriptions, download: Download) -> dict[int, str]:
    found = {
        path: _numbered(path, content["names"])
        for path, content in descriptions.items()
        if isinstance(content.get("names"), list | dict)
    }
    if not found:
        for path in download.named(_CLASS_LIST):
            found[path] = dict(enumerate(line.strip() for line in lines(path) if line.strip()))
    class_names = next(iter(found.values()), {})
    if any(names != class_names for names in found.values()):
        raise DataError(f"{first_few(found)} name different classes. Ingest each set on its own.")
    return class_names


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
    kinds=("scene", "face", "body"),
)
