"""From scenes as their label files give them to samples with person and head boxes."""

import math
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from curation.core.errors import DataError, UsageError, first_few, suggestion
from curation.core.formats.scenes import CLASSES, LABELLED_CLASSES
from curation.core.formats.schema import Split
from curation.sources.base import Download, File, Sample
from curation.sources.names import names_of, with_extension
from curation.sources.scenes.files import Size, picture_size

USUAL_CLASSES = {
    **dict.fromkeys(("person", "persons", "people", "pedestrian", "pedestrians"), "person"),
    **dict.fromkeys(("human", "body", "man", "woman", "child"), "person"),
    **dict.fromkeys(("head", "heads"), "head"),
    **dict.fromkeys(("ignore", "ignored", "crowd"), "ignore"),
}
_STRAY_SHARE = 0.05  # of the other class's pictures; a class in fewer is there by a slip


class Box(NamedTuple):
    class_name: str  # as the label file spells it
    xyxy: tuple[float, float, float, float]  # in pixels
    ignore: bool = False
    person: int | None = None  # a head has the number of its body


@dataclass
class Scene:
    """One picture's labels, as one label file gives them."""

    label_file: Path
    name: str  # of the picture, as the label file calls it
    file: File | None
    boxes: list[Box]
    split: Split | None = None
    stated_size: Size | None = None
    size: Size | None = None  # of the picture itself, where the reader has already looked
    unlabelled: set[str] = field(default_factory=set)  # class names that it says are not labelled


def samples(download: Download, given: Iterable[Scene]) -> Iterator[Sample]:
    """A sample for each scene, and one without labels for each picture that lies beside them."""
    scenes = _one_per_picture(list(given), download)
    labels = _class_labels(scenes, download)
    labelled = [name for name in CLASSES if name in labels.values()]
    download.facts[LABELLED_CLASSES] = labelled
    if len(labelled) == 1:
        download.remarks.append(
            f"Only the class {labelled[0]} is labelled. The other is neither taught nor scored."
        )
    else:
        _mark_stray_class(scenes, labels, download)
    # Labelling tools call everything "train" until they are told otherwise.
    has_split = any(scene.split in ("val", "test") for scene in scenes)

    files = {scene.file for scene in scenes if scene.file}
    folders = {posixpath.dirname(file.path) for file in files}
    pictures = [file for file in download.images if posixpath.dirname(file.path) in folders]
    keys = _keys(pictures, download)
    taken = set(keys.values())
    for scene in scenes:
        sample = _sample(scene, labels, labelled, download.counts)
        if scene.file:
            sample.key = keys[scene.file]
        else:
            while sample.key in taken:
                sample.key += "+"
            taken.add(sample.key)
        if has_split:
            sample.official_split = scene.split
        yield sample
    yield from (Sample(keys[file], file) for file in pictures if file not in files)


def _label(class_name: str, download: Download) -> str | None:
    """Person, head or ignore; None for a class that is left out."""
    name = class_name.strip().casefold()
    plain_name = unicodedata.normalize("NFKC", name).strip(" .,;")
    label = download.classes.get(name, USUAL_CLASSES.get(plain_name))
    return label if label in (*CLASSES, "ignore") else None


def _one_per_picture(scenes: list[Scene], download: Download) -> list[Scene]:
    """Two label files may describe one picture only if they agree on its people and heads."""

    def content(scene: Scene) -> tuple[set[tuple[object, ...]], Split | None]:
        boxes = [(_label(box.class_name, download), box.xyxy, box.ignore) for box in scene.boxes]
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


def _class_labels(scenes: list[Scene], download: Download) -> dict[str, str | None]:
    """The label of each class name that has a box. The summary says how each was read."""
    counts = Counter(box.class_name for scene in scenes for box in scene.boxes)
    labels = {name: _label(name, download) for name, _ in counts.most_common()}
    present = {name.strip().casefold() for name in counts}
    listed = first_few((f'"{name}"' for name in labels), 20) or "none, since there is no box"
    wanted = {name for name, label in download.classes.items() if label != "none"}
    for name in sorted(wanted - present):
        message = f'--classes names "{name}", which no box has.{suggestion(name, present)}'
        if not present & wanted:
            raise UsageError(f"{message} The classes are {listed}.")
        download.remarks.append(message)
    if not set(labels.values()) & set(CLASSES):
        raise DataError(
            f"No class is a person or a head. The classes are {listed}. "
            "Say which are, as in --classes walker=person,1=head."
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
    scene: Scene, labels: dict[str, str | None], labelled: list[str], counts: Counter[str]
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
    sample = Sample(posixpath.splitext(scene.name)[0], scene.file, boxes=boxes)
    unlabelled = {labels.get(name) for name in scene.unlabelled}
    classes = [name for name in labelled if name not in unlabelled]
    if len(classes) == 1:
        sample.attributes = {LABELLED_CLASSES: classes[0]}
    if size and scene.stated_size and size != scene.stated_size:
        # It was resized or turned after it was labelled, so its boxes may lie anywhere.
        counts["pictures of another size than their labels state"] += 1
        sample.excluded = "bad_label"
    elif not classes or (faulty and not boxes):
        sample.excluded = "bad_label"
    return sample


def _fault(box: Box, size: Size | None) -> str | None:
    left, top, right, bottom = box.xyxy
    if not all(map(math.isfinite, box.xyxy)) or right <= left or bottom <= top:
        return "boxes without area"
    if size and (right <= 0 or bottom <= 0 or left >= size.width or top >= size.height):
        return "boxes outside their picture"
    return None


def _keys(pictures: list[File], download: Download) -> dict[File, str]:
    """Each picture's stem; where two share one, its whole path."""
    stems = Counter(file.stem for file in pictures)
    keys = {file: file.stem for file in pictures}
    clashing = [file for file in pictures if stems[file.stem] > 1]
    for file, name in names_of(clashing, download.folders).items():
        keys[file] = with_extension(name)
    return keys
