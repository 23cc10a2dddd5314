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
from typing import Any, NamedTuple

from curation.core.errors import DataError
from curation.core.scenes import CLASSES
from curation.sources.base import Download, File, Layout, Sample
from curation.sources.cells import split_in_name
from curation.sources.scenes.classes import label_of
from curation.sources.scenes.files import split_of_folder
from curation.sources.scenes.other_formats import lack_of
from curation.sources.scenes.samples import samples
from curation.sources.scenes.scene import Annotation, Scene
from curation.sources.sizes import Size
from curation.sources.tables.paths import Finder
from curation.sources.tables.typed import as_text

Entry = dict[str, Any]

_OWN_KEYS = {
    *("id", "image_id", "category_id", "body_id"),
    *("iscrowd", "ignore", "area", "num_keypoints"),
}


class _Labels(NamedTuple):
    scenes: list[Scene]
    is_panoptic: bool = False


def load(download: Download) -> Iterator[Sample]:
    files = [file for file in download.files if file.name.lower().endswith(".json")]
    by_file = {file: labels for file in files if (labels := _read(Path(file.path))).scenes}
    if not by_file:
        raise lack_of("no JSON file with images, categories and annotations", download)
    label_paths = [Path(file.path) for file in by_file]
    main: list[Scene] = []
    aside: list[Scene] = []
    for file, labels in by_file.items():
        _add_pictures(labels.scenes, file, label_paths, download)
        (main if _is_about_people(labels, download) else aside).extend(labels.scenes)
    # A panoptic file, or one with no people, counts only for pictures that no other file has.
    covered = {scene.file or scene.name for scene in main}
    further = [scene for scene in aside if (scene.file or scene.name) not in covered]
    return samples(download, [*main, *further])


def _is_about_people(labels: _Labels, download: Download) -> bool:
    classes = {box.class_name for scene in labels.scenes for box in scene.boxes}
    return not labels.is_panoptic and any(label_of(name, download) for name in classes)


def _read(path: Path) -> _Labels:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not whole JSON: {error}.") from error
    if not isinstance(content, dict) or not {"images", "categories", "annotations"} <= {*content}:
        return _Labels([])  # captions, detections, or another program's settings
    try:
        entries = [entry for entry in content["annotations"] if entry]
        segments = [
            {**segment, "image_id": entry["image_id"]}
            for entry in entries
            for segment in entry.get("segments_info", ())
        ]
        is_panoptic = any("segments_info" in entry for entry in entries)
        content["annotations"] = segments if is_panoptic else entries
        return _Labels(_scenes(path, content), is_panoptic)
    except KeyError as error:
        raise DataError(f"{path} is not in COCO's format: an entry lacks {error}.") from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise DataError(f"{path} is not in COCO's format: {error}.") from error


def _scenes(path: Path, content: Entry) -> list[Scene]:
    class_names = {str(entry["id"]): str(entry["name"]) for entry in content["categories"]}
    images = {str(image["id"]): image for image in content["images"]}
    if len(images) < len(content["images"]):
        raise ValueError("two images have the same id")
    annotations = defaultdict(list)
    for entry in content["annotations"]:
        for column, known in (("image_id", images), ("category_id", class_names)):
            if str(entry[column]) not in known:
                raise ValueError(f"an annotation has the unknown {column} {entry[column]}")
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
        box = Annotation(
            class_names[str(entry["category_id"])],
            (left, top, left + width, top + height),
            ignore=_is_a_crowd(entry) or bool(int(entry.get("ignore") or 0)),
            person=people.get(entry.get("body_id") or entry.get("id")),
            attributes=_attributes(entry),
        )
        scene.boxes.append(box)
    _join_ignored_regions(scene)

    whole = {box for box in scene.boxes if box.ignore and box.xyxy == (0, 0, *size)}
    whole = {box for box in whole if box.class_name != "ignore" and box.person is None}
    scene.unlabelled = {box.class_name for box in whole}
    scene.boxes = [box for box in scene.boxes if box not in whole]
    return scene


def _is_a_crowd(entry: Entry) -> bool:
    # CVAT, which alone writes "occluded", marks every painted mask as a crowd.
    is_mask = isinstance(entry.get("segmentation"), dict)
    is_from_cvat = "occluded" in (entry.get("attributes") or ())
    return bool(int(entry.get("iscrowd") or 0)) and not (is_mask and is_from_cvat)


def _attributes(entry: Entry) -> tuple[tuple[str, str], ...]:
    """Further keys such as `age`, and those that CVAT keeps under `attributes`."""
    found = {key: value for key, value in entry.items() if key not in _OWN_KEYS}
    if isinstance(entry.get("attributes"), dict):
        found.update(entry["attributes"])
    plain = {key: value for key, value in found.items() if not isinstance(value, list | dict)}
    return tuple((key, as_text(value)) for key, value in plain.items())


def _join_ignored_regions(scene: Scene) -> None:
    """The same crowd box for people and for heads is one region to ignore."""
    present = set(scene.boxes)
    boxes = []
    for box in scene.boxes:
        pair = {Annotation(name, box.xyxy, ignore=True) for name in CLASSES}
        if box not in pair or not pair <= present:
            boxes.append(box)
        elif box.class_name == "person":
            boxes.append(box._replace(class_name="ignore"))
    scene.boxes = boxes


def _add_pictures(
    scenes: list[Scene], file: File, label_paths: list[Path], download: Download
) -> None:
    """Give one label file's scenes their pictures and their split."""
    split = split_in_name(file.stem) or split_of_folder(file, download)
    pictures = download.images
    splits = {picture: split_of_folder(picture, download) for picture in pictures}
    if split and split in splits.values():  # another split's folder may hold the same names
        pictures = [picture for picture in pictures if splits[picture] in (split, None)]
    finder = Finder(pictures, download.folders, label_paths)
    found = finder.find({scene.name for scene in scenes}, Path(file.path))
    for scene in scenes:
        scene.file = found.get(scene.name)
        scene.split = split
        if scene.file and not split:
            scene.split = splits.get(scene.file)


LAYOUT = Layout(
    "coco",
    load,
    expected='a folder with the pictures and a file such as "annotations/instances_val.json"',
    kinds=("scene", "face", "body"),
)
