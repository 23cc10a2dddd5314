"""Scenes in Pascal VOC's format.

    Annotations/000001.xml        object: name, difficult, bndbox with xmin, ymin, xmax, ymax
    JPEGImages/000001.jpg         or beside the XML file, as LabelImg and Roboflow have them
    ImageSets/Main/train.txt      one stem a line; also val.txt and test.txt

A `difficult` box is ignored. The `filename` inside is often out of date, so it is not read.
"""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from curation.core.errors import DataError
from curation.sources.base import Download, File, Layout, Sample
from curation.sources.scenes.files import Splits, pictures_of
from curation.sources.scenes.other_formats import lack_of, refuse_other_format
from curation.sources.scenes.samples import samples
from curation.sources.scenes.scene import Annotation, Scene
from curation.sources.sizes import Size

_OWN_TAGS = ("name", "difficult", "truncated", "occluded", "pose")


def load(download: Download) -> Iterator[Sample]:
    scenes: dict[File, Scene] = {}
    for file in download.files:
        scene = _read(file) if file.name.lower().endswith(".xml") else None
        if scene:
            scenes[file] = scene
    if not scenes:
        raise lack_of("no XML file with an <annotation>", download)
    pictures = pictures_of(list(scenes), download)
    splits = Splits(download)
    for file, scene in scenes.items():
        scene.file = pictures.get(file)
        scene.split = splits.of(scene.file or file)
    return samples(download, scenes.values())


def _read(file: File) -> Scene | None:
    path = Path(file.path)
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DataError(f"{path} is not well-formed XML: {error}.") from error
    if root.tag != "annotation":
        return None
    if root.find("object/polygon/pt") is not None and root.find("object/bndbox") is None:
        refuse_other_format(path)
    # Some tools write an empty object into a picture that shows nobody.
    objects = [each for each in root.findall("object") if "".join(each.itertext()).strip()]
    scene = Scene(path, file.name, None, [_box(path, each) for each in objects])
    texts = (root.findtext(f"size/{side}", "").strip() for side in ("width", "height"))
    sides = [text.partition(".")[0] for text in texts]
    if all(side.isdecimal() and int(side) for side in sides):  # LabelImg may write zero
        scene.stated_size = Size(*map(int, sides))
    return scene


def _box(path: Path, element: ElementTree.Element) -> Annotation:
    left, top, right, bottom = (
        _number(path, element, edge) for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    # The format counts pixels from 1, and includes the last. A box whose edges coincide is a
    # stray click, and stays without area.
    if right > left and bottom > top:
        left -= 1
        top -= 1
    return Annotation(
        element.findtext("name", "").strip(),
        (left, top, right, bottom),
        ignore=element.findtext("difficult", "").strip().lower() in ("1", "true"),
        attributes=_attributes(element),
    )


def _attributes(element: ElementTree.Element) -> tuple[tuple[str, str], ...]:
    """Further elements such as <age>, and CVAT's list of names and values."""
    found = {each.tag: each.text or "" for each in element if each.tag not in _OWN_TAGS}
    for each in element.iterfind("attributes/attribute"):
        found[each.findtext("name", "")] = each.findtext("value", "")
    return tuple((name.strip(), value.strip()) for name, value in found.items() if value.strip())


def _number(path: Path, element: ElementTree.Element, edge: str) -> float:
    text = element.findtext(f"bndbox/{edge}", "")
    try:
        return float(text)
    except ValueError:
        raise DataError(f'{path}: an object\'s {edge} is "{text}", not a number.') from None


LAYOUT = Layout(
    "voc",
    load,
    expected='an XML file for each picture, such as "Annotations/1.xml" for "JPEGImages/1.jpg"',
    kinds=("scene", "face", "body"),
)
