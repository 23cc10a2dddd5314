"""Scenes in COCO's format.

    annotations/instances_train2017.json     images, categories, annotations with bbox: x, y, w, h
    train2017/000001.jpg                     or beside the JSON file, as Roboflow has them

An `iscrowd` box is ignored. One that covers the whole picture says that its class is not labelled.
"""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from curation.core.errors import DataError
from curation.core.formats.schema import Split
from curation.sources.base import Download, File, Layout, LayoutError, Sample
from curation.sources.scenes.files import Size, split_of_folder
from curation.sources.scenes.samples import Box, Scene, samples
from curation.sources.tables import paths
from curation.sources.tables.cells import split_in_name

Entry = dict[str, Any]


def load(download: Download) -> Iterator[Sample]:
    scenes: list[Scene] = []
    for file in download.files:
        if file.name.lower().endswith(".json"):
            scenes += _read(file, download)
    if not scenes:
        raise LayoutError("no JSON file with images, categories and annotations")
    return samples(download, scenes)


def _read(file: File, download: Download) -> list[Scene]:
    path = Path(file.path)
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not whole JSON: {error}.") from error
    if not isinstance(content, dict) or not {"images", "categories", "annotations"} <= {*content}:
        return []  # captions, detections, or another program's settings
    try:
        scenes = _scenes(path, content)
    except KeyError as error:
        raise DataError(f"{path} is not in COCO's format: an entry lacks {error}.") from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise DataError(f"{path} is not in COCO's format: {error}.") from error

    split = split_in_name(file.stem) or split_of_folder(file, download)
    pictures = _pictures({scene.name for scene in scenes}, path, split, download)
    for scene in scenes:
        scene.file = pictures.get(scene.name)
        scene.split = split
        if scene.file and not split:
            scene.split = split_of_folder(scene.file, download)
    return scenes


def _scenes(path: Path, content: Entry) -> list[Scene]:
    class_names = {str(entry["id"]): str(entry["name"]) for entry in content["categories"]}
    images = {str(image["id"]): image for image in content["images"]}
    if len(images) < len(content["images"]):
        raise ValueError("two images have the same id")
    annotations = defaultdict(list)
    for entry in content["annotations"]:
        for column, known in (("image_id", images), ("category_id", class_names)):
            if str(entry[column]) not in known:
                raise ValueError(f"an annotation has the {column} {entry[column]}, which none has")
        annotations[str(entry["image_id"])].append(entry)
    return [_scene(path, image, annotations[key], class_names) for key, image in images.items()]


def _scene(
    path: Path, image: Entry, annotations: list[Entry], class_names: dict[str, str]
) -> Scene:
    name = posixpath.normpath(image["file_name"].replace("\\", "/"))
    scene = Scene(path, name, None, [])
    size = Size(int(image.get("width") or 0), int(image.get("height") or 0))
    if all(size):
        scene.stated_size = size

    # curate's own export gives a head the id of its body.
    linked = dict.fromkeys(entry["body_id"] for entry in annotations if entry.get("body_id"))
    people = {body_id: number for number, body_id in enumerate(linked)}
    for entry in annotations:
        if len(entry["bbox"]) != 4:
            raise ValueError(f"a bbox of {name} is {entry['bbox']}, not x, y, width and height")
        left, top, width, height = map(float, entry["bbox"])
        box = Box(
            class_names[str(entry["category_id"])],
            (left, top, left + width, top + height),
            ignore=bool(int(entry.get("iscrowd") or entry.get("ignore") or 0)),
            person=people.get(entry.get("body_id") or entry.get("id")),
        )
        scene.boxes.append(box)
    _join_ignored_regions(scene)

    whole = {box for box in scene.boxes if box.ignore and box.xyxy == (0, 0, *size)}
    whole = {box for box in whole if box.class_name != "ignore" and box.person is None}
    scene.unlabelled = {box.class_name for box in whole}
    scene.boxes = [box for box in scene.boxes if box not in whole]
    return scene


def _join_ignored_regions(scene: Scene) -> None:
    """The same crowd box for people and for heads is one region to ignore."""
    present = set(scene.boxes)
    boxes = []
    for box in scene.boxes:
        pair = {Box(name, box.xyxy, ignore=True) for name in ("person", "head")}
        if box not in pair or not pair <= present:
            boxes.append(box)
        elif box.class_name == "person":
            boxes.append(box._replace(class_name="ignore"))
    scene.boxes = boxes


def _pictures(
    names: set[str], path: Path, split: Split | None, download: Download
) -> dict[str, File]:
    """The file of each name. Where each split has a `1.jpg`, the one in this split's folder."""
    beside = [file for file in download.images if file.path.startswith(f"{path.parent}/")]
    of_split = [file for file in download.images if split_of_folder(file, download) == split]
    folders = [path.parent, *download.folders]
    choices = ((beside, folders[:1]), (of_split, folders), (download.images, folders))
    # A name that the nearest pictures lack is missing, even if a namesake lies elsewhere.
    for candidates, bases in choices:
        found = paths.match(names, paths.names_of(candidates, bases), bases, path)
        if found and (len(found) == len(names) or _has_namesakes(download)):
            return found
    return found


def _has_namesakes(download: Download) -> bool:
    return len({file.name for file in download.images}) < len(download.images)


LAYOUT = Layout(
    "coco",
    load,
    expected='a JSON file such as "annotations/instances_train2017.json", and its pictures',
    kinds=("scene",),
)
