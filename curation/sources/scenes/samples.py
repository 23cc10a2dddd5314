"""From scenes as their label files give them to samples with person and head boxes."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from curation.core.errors import DataError, UsageError, first_few, suggestion
from curation.core.scenes import CLASSES, HEAD, LABELLED_CLASSES
from curation.core.schema import Split
from curation.sources.base import Download, Sample
from curation.sources.scenes.classes import ALL_OTHERS, is_in_doubt, label_of
from curation.sources.scenes.people import people
from curation.sources.scenes.scene import Annotation, Scene, keys_of, pictures_beside
from curation.sources.sizes import Size, SizeCheck, picture_size

_STRAY_SHARE = 0.05  # of the other class's pictures; a class in fewer is there by a slip
_OF_SCUT_HEAD = re.compile(r"(.*/)?Part[AB]_\d{5}(?!\d)")


def samples(download: Download, given: Iterable[Scene]) -> Iterator[Sample]:
    """The scenes, or with another kind than `scene` the people in them."""
    scenes = _one_per_picture(list(given), download)
    _check_classes_option(scenes, download)
    if all(_OF_SCUT_HEAD.match(scene.name) for scene in scenes):
        _read_people_as_heads(scenes, download)
    # Labelling tools call everything "train" until they are told otherwise.
    if not any(scene.split in ("val", "test") for scene in scenes):
        for scene in scenes:
            scene.split = None
    pictures = pictures_beside(scenes, download)
    keys = keys_of(scenes, pictures)
    if download.table.kind != "scene":
        yield from people(scenes, keys, download)
        return
    yield from _whole_scenes(scenes, keys, download)
    labelled = {scene.file for scene in scenes}
    yield from (Sample(key, file) for file, key in pictures.items() if file not in labelled)


def _read_people_as_heads(scenes: list[Scene], download: Download) -> None:
    """SCUT-HEAD calls its heads "person". A copy with a class for heads has been labelled anew."""
    names = {box.class_name for scene in scenes for box in scene.boxes}
    if not any(label_of(name, download) == HEAD for name in names):
        download.classes = {"person": HEAD, **download.classes}


def _whole_scenes(scenes: list[Scene], keys: list[str], download: Download) -> Iterator[Sample]:
    labels = _class_labels(scenes, download)
    _require_a_box_to_learn(scenes, labels)
    labelled = [name for name in CLASSES if name in labels.values()]
    download.facts[LABELLED_CLASSES] = labelled
    if len(labelled) == 1:
        download.remarks.append(
            f"Only the class {labelled[0]} is labelled. The other is neither taught nor scored."
        )
    else:
        _mark_stray_class(scenes, labels, download)
    sizes = SizeCheck(download)
    for scene, key in zip(scenes, keys, strict=True):
        sample = _sample(key, scene, labels, labelled, download.counts)
        if scene.file and not sizes.fits(scene.file, scene.stated_size):
            sample.excluded = "bad_label"
        yield sample
    sizes.report()


def _require_a_box_to_learn(scenes: list[Scene], labels: dict[str, str | None]) -> None:
    boxes = (box for scene in scenes for box in scene.boxes)
    if all(box.ignore for box in boxes if labels[box.class_name] in CLASSES):
        raise DataError(
            f'{scenes[0].label_file}: every box of a person or a head is marked "iscrowd" or '
            '"difficult", so none is left to learn from. Clear that mark on single people.'
        )


def _one_per_picture(scenes: list[Scene], download: Download) -> list[Scene]:
    """Two label files may describe one picture only if they agree on its people and heads."""

    def meaning(box: Annotation) -> object:
        if download.table.kind == "scene":
            return label_of(box.class_name, download)
        return box.class_name, box.attributes

    def content(scene: Scene) -> tuple[set[tuple[object, ...]], Split | None]:
        boxes = [(meaning(box), box.xyxy, box.ignore) for box in scene.boxes]
        return {box for box in boxes if box[0]}, scene.split

    chosen: dict[object, Scene] = {}
    for scene in scenes:
        first = chosen.setdefault(scene.file or (scene.label_file, scene.name), scene)
        if first is not scene and content(first) != content(scene):
            raise DataError(
                f"{scene.name} is labelled twice, with other boxes or another split: in "
                f"{first.label_file} and in {scene.label_file}. Give only one of them."
            )
    return list(chosen.values())


def _check_classes_option(scenes: list[Scene], download: Download) -> None:
    present = {box.class_name.strip().casefold() for scene in scenes for box in scene.boxes}
    wanted = {name for name, label in download.classes.items() if label != "none"}
    if ALL_OTHERS in wanted:
        raise UsageError(f'In --classes, "{ALL_OTHERS}" can only be none. Name each class to keep.')
    for name in sorted(wanted - present):
        message = f'--classes names "{name}", which no box has.{suggestion(name, present)}'
        if not present & wanted:
            raise UsageError(f"{message} The classes are {_listed(sorted(present))}.")
        download.remarks.append(message)


def _listed(class_names: Iterable[str]) -> str:
    return first_few((f'"{name}"' for name in class_names), 20) or "none, since there is no box"


def _class_labels(scenes: list[Scene], download: Download) -> dict[str, str | None]:
    """The label of each class name that has a box. The summary says how each was read."""
    counts = Counter(box.class_name for scene in scenes for box in scene.boxes)
    labels = {name: label_of(name, download) for name, _ in counts.most_common()}
    if not set(labels.values()) & set(CLASSES):
        raise DataError(
            f"No class is a person or a head. The classes are {_listed(labels)}. "
            "Say which are, as in --classes walker=person,1=head."
        )
    in_doubt = [name for name, label in labels.items() if not label and is_in_doubt(name, download)]
    if in_doubt:
        name = in_doubt[0].strip().casefold()
        raise DataError(
            f"It is not clear what the class {_listed(in_doubt)} is. If it is people and is left "
            f'out, they are taught as background. Say which, with --classes "{name}=person", or '
            f'head, ignore or none. "{ALL_OTHERS}=none" there leaves out all that you do not name.'
        )
    read = [f'"{name}" as {label}' for name, label in labels.items() if label]
    download.remarks.append(f"Read the class {first_few(read, 20)}.")
    left_out = [f'"{name}" ({counts[name]:,})' for name, label in labels.items() if not label]
    if left_out:
        download.remarks.append(f"Left out {first_few(left_out, 10)}. To keep one, use --classes.")
    return labels


def _mark_stray_class(
    scenes: list[Scene], labels: dict[str, str | None], download: Download
) -> None:
    """A few boxes called "person" among heads must not make all other bodies background."""
    undeclared = [scene for scene in scenes if not scene.unlabelled]
    present = [{labels[box.class_name] for box in scene.boxes} for scene in undeclared]
    pictures = {name: sum(name in classes for classes in present) for name in CLASSES}
    rare, common = sorted(CLASSES, key=pictures.__getitem__)
    if pictures[rare] >= _STRAY_SHARE * pictures[common]:
        return
    spellings = {name for name, label in labels.items() if label == rare}
    for scene, classes in zip(undeclared, present, strict=True):
        if rare not in classes:
            scene.unlabelled = spellings
    download.remarks.append(
        f"Only {pictures[rare]:,} of the pictures have a {rare} box. "
        "In the others, that class is neither taught nor scored."
    )


def _sample(
    key: str, scene: Scene, labels: dict[str, str | None], labelled: list[str], counts: Counter[str]
) -> Sample:
    size = scene.size or picture_size(scene.file)
    boxes: list[dict[str, Any]] = []
    faulty = 0
    for box in scene.boxes:
        label = labels[box.class_name]
        fault = _fault(box, size)
        if not label:
            counts["boxes of other classes"] += 1
        elif fault:
            counts[fault] += 1
            faulty += 1
        else:
            ignore = box.ignore or label == "ignore"
            counts["ignored boxes" if ignore else f"{label} boxes"] += 1
            boxes.append(
                {"label": label, "xyxy": list(box.xyxy), "ignore": ignore, "person": box.person}
            )
    sample = Sample(key, scene.file, boxes=boxes, official_split=scene.split)
    unlabelled = {labels.get(name) for name in scene.unlabelled}
    classes = [name for name in labelled if name not in unlabelled]
    if len(classes) == 1:
        sample.attributes = {LABELLED_CLASSES: classes[0]}
    if not classes or (faulty and not boxes):
        sample.excluded = "bad_label"
    return sample


def _fault(box: Annotation, size: Size | None) -> str | None:
    left, top, right, bottom = box.xyxy
    if not all(map(math.isfinite, box.xyxy)) or right <= left or bottom <= top:
        return "boxes without area"
    if size and (right <= 0 or bottom <= 0 or left >= size.width or top >= size.height):
        return "boxes outside their picture"
    return None
