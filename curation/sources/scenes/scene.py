"""A picture's boxes as its label file gives them, whatever the format."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import splitext
from typing import NamedTuple

from curation.core.schema import Split
from curation.sources.base import Download, File
from curation.sources.names import names_of, with_extension
from curation.sources.sizes import Size


class Annotation(NamedTuple):
    class_name: str  # as the label file spells it
    xyxy: tuple[float, float, float, float]  # in pixels
    ignore: bool = False
    person: int | None = None  # a head has the number of its body
    attributes: tuple[tuple[str, str], ...] = ()  # names and values, such as its age


@dataclass
class Scene:
    label_file: Path
    name: str  # of the picture, as the label file calls it
    file: File | None
    boxes: list[Annotation]
    split: Split | None = None
    stated_size: Size | None = None
    size: Size | None = None  # of the picture itself, where the reader has already looked
    unlabelled: set[str] = field(default_factory=set)  # class names that it says are not labelled


def pictures_beside(scenes: Sequence[Scene], download: Download) -> dict[File, str]:
    """The key of each picture in the scenes' folders: its stem, or its path if two share one."""
    files = dict.fromkeys(scene.file for scene in scenes if scene.file)
    folders = {file.folder for file in files}
    files.update(dict.fromkeys(file for file in download.images if file.folder in folders))
    stems = Counter(file.stem for file in files)
    keys = {file: file.stem for file in files}
    clashing = [file for file in files if stems[file.stem] > 1]
    for file, name in names_of(clashing, download.folders).items():
        keys[file] = with_extension(name)
    return keys


def keys_of(scenes: Sequence[Scene], pictures: Mapping[File, str]) -> list[str]:
    """Each scene's key. One whose picture is missing takes no picture's key."""
    taken = set(pictures.values())
    keys = []
    for scene in scenes:
        key = pictures[scene.file] if scene.file else splitext(scene.name)[0]
        while not scene.file and key in taken:
            key += "+"
        taken.add(key)
        keys.append(key)
    return keys
