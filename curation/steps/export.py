"""A manifest in other tools' formats."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import polars as pl
from PIL import ExifTags, Image

from curation.core.choices import BodyBox
from curation.core.images import decode, encode
from curation.core.labels import Label, further
from curation.core.scenes import CLASSES, LABELLED_CLASSES, labelled_classes
from curation.core.schema import SPLITS
from curation.core.workers import progress
from curation.steps.frames import USED
from curation.steps.labels import column_of, spread
from curation.steps.pictures import Roots, source_files
from curation.steps.scenes import clipped_boxes

_WIDTH = pl.col("right") - pl.col("left")
_HEIGHT = pl.col("bottom") - pl.col("top")
_END_OF_JPEG = b"\xff\xd9"


class _Scenes(NamedTuple):
    rows: pl.DataFrame  # the used ones, with `image_id`, `stem` and `unlabelled`
    boxes: pl.DataFrame  # those that are not empty, with their picture's id, split and size
    counts: dict[str, int]

    def splits(self) -> list[str]:
        return [split for split in SPLITS if split in self.rows["split"]]

    def is_mixed(self) -> bool:
        """Whether a class is labelled in some pictures and not in others."""
        return self.rows["unlabelled"].n_unique() > 1


def coco(rows: pl.DataFrame, roots: Roots, folder: Path, body_box: BodyBox) -> dict[str, int]:
    """Write `annotations/instances_SPLIT2017.json` and `SPLIT2017/`, where YOLOX looks for them."""
    scenes = _scenes(rows, body_box)
    annotations = _coco_annotations(scenes)
    (folder / "annotations").mkdir()
    for split in scenes.splits():
        images = _write_pictures(scenes.rows.filter(split=split), roots, folder / f"{split}2017")
        images = images.select("file_name", "width", "height", "sample_id", id="image_id")
        content = {
            "info": {"description": "Exported by curate", "body_box": body_box},
            "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)],
            "images": images.to_dicts(),
            "annotations": annotations.filter(split=split).drop("split").to_dicts(),
        }
        (folder / f"annotations/instances_{split}2017.json").write_text(json.dumps(content))
    return scenes.counts


def _coco_annotations(scenes: _Scenes) -> pl.DataFrame:
    """COCO's only way to ignore something is `iscrowd`, which holds for one category."""
    boxes = scenes.boxes
    if scenes.is_mixed():
        whole_pictures = scenes.rows.drop_nulls("unlabelled").select(
            "image_id",
            "split",
            label="unlabelled",
            ignore=True,
            left=0,
            top=0,
            right="width",
            bottom="height",
        )
        boxes = pl.concat([boxes, whole_pictures], how="diagonal_relaxed")
    # A region to ignore hides people and heads alike.
    categories = pl.when(label="ignore").then([1, 2]).when(label="person").then([1]).otherwise([2])
    boxes = boxes.with_columns(category_id=categories).explode("category_id")
    boxes = boxes.with_row_index("id", offset=1)
    bodies = boxes.filter(label="person").select(
        "image_id", "person", body_id="id", label=pl.lit("head")
    )
    boxes = boxes.join(
        bodies, on=["image_id", "person", "label"], how="left", maintain_order="left"
    )
    return boxes.select(
        "split",
        "id",
        "image_id",
        "category_id",
        "body_id",
        bbox=pl.concat_list("left", "top", _WIDTH, _HEIGHT),
        area=_WIDTH * _HEIGHT,
        iscrowd=pl.col("ignore").cast(int),
    )


def yolo(rows: pl.DataFrame, roots: Roots, folder: Path, body_box: BodyBox) -> dict[str, int]:
    """Write `images/SPLIT/`, `labels/SPLIT/` and `data.yaml`."""
    scenes = _scenes(rows, body_box)
    texts = _yolo_texts(scenes.boxes.filter(~pl.col("ignore")))
    for split in scenes.splits():
        in_split = scenes.rows.filter(split=split)
        _write_pictures(in_split, roots, folder / "images" / split)
        (folder / "labels" / split).mkdir(parents=True)
        for image_id, stem in in_split.select("image_id", "stem").rows():
            (folder / "labels" / split / f"{stem}.txt").write_text(texts.get(image_id, ""))
    places = "".join(f"{split}: images/{split}\n" for split in scenes.splits())
    (folder / "data.yaml").write_text(f"{places}names: {json.dumps(CLASSES)}\n")
    if scenes.is_mixed():
        partly_labelled = scenes.rows.drop_nulls("unlabelled").select("stem", "attributes")
        classes = {stem: labelled_classes(text)[0] for stem, text in partly_labelled.rows()}
        (folder / f"{LABELLED_CLASSES}.json").write_text(json.dumps(classes, indent=0))
    return scenes.counts


def _yolo_texts(boxes: pl.DataFrame) -> dict[int, str]:
    """The content of each picture's label file, by `image_id`."""

    def share(length: pl.Expr, side: str) -> pl.Expr:
        return (length.cast(float) / pl.col(side)).round(6)

    line = pl.format(
        "{} {} {} {} {}\n",
        (pl.col("label") == "head").cast(int),
        share(pl.col("left") + _WIDTH / 2, "width"),
        share(pl.col("top") + _HEIGHT / 2, "height"),
        share(_WIDTH, "width"),
        share(_HEIGHT, "height"),
    )
    lines = boxes.select("image_id", line=line)
    return dict(lines.group_by("image_id").agg(pl.col("line").str.join()).rows())


def limits(format: str, rows: pl.DataFrame, body_box: BodyBox) -> list[str]:
    """What these scenes hold and the format, `coco` or `yolo`, cannot express."""
    scenes = _scenes(rows, body_box)
    notes = []
    ignored = scenes.counts["ignored"]
    if ignored and format == "yolo":
        notes.append(f"YOLO cannot ignore a region, so {ignored:,} ignored boxes are left out.")
    elif ignored:
        notes.append(
            f"{ignored:,} ignored boxes are marked iscrowd. COCO's scoring skips them, "
            "but YOLOX's own trainer takes them for background."
        )
    is_linked_head = (pl.col("label") == "head") & pl.col("person").is_not_null()
    if format == "yolo" and len(scenes.boxes.filter(is_linked_head)):
        notes.append("YOLO cannot say which head belongs to which body.")
    unlabelled = Counter(scenes.rows["unlabelled"].drop_nulls())
    for name, count in sorted(unlabelled.items()):
        note = (
            f"{count:,} of {len(scenes.rows):,} pictures do not label the class {name}, and "
            f"{format.upper()} cannot say so: another trainer takes each {name} for background."
        )
        if scenes.is_mixed() and format == "coco":
            note += " For scoring, each has an iscrowd box over the whole picture."
        elif scenes.is_mixed():
            note += f" They are listed in {LABELLED_CLASSES}.json."
        notes.append(note)
    return notes


def _scenes(rows: pl.DataFrame, body_box: BodyBox) -> _Scenes:
    rows = rows.filter(USED).with_row_index("image_id", offset=1)
    unlabelled = [_unlabelled_class(attributes) for attributes in rows["attributes"]]
    rows = rows.with_columns(
        stem=pl.Series(_stems(rows), dtype=pl.String),
        unlabelled=pl.Series(unlabelled, dtype=pl.String),
    )
    pictures = rows.select("sample_id", "image_id", "split", "width", "height")
    boxes = clipped_boxes(rows, body_box).join(pictures, on="sample_id", maintain_order="left")
    kept = boxes.filter(~pl.col("empty"))
    counts = {
        "images": len(rows),
        **{name: len(kept.filter(label=name, ignore=False)) for name in CLASSES},
        "ignored": len(kept.filter("ignore")),
        "dropped_as_empty": len(boxes) - len(kept),
    }
    return _Scenes(rows, kept, counts)


def _unlabelled_class(attributes: str | None) -> str | None:
    labelled = labelled_classes(attributes)
    return next((name for name in CLASSES if name not in labelled), None)


def _stems(rows: pl.DataFrame) -> list[str]:
    """Each picture's stem. Where two share one, in any letter case, a hash of the id follows."""
    stems = [re.sub(r'[\\:*?"<>|]', "_", PurePosixPath(path).stem) for path in rows["path"]]
    uses = Counter(stem.casefold() for stem in stems)
    unique = []
    for stem, sample_id in zip(stems, rows["sample_id"], strict=True):
        if uses[stem.casefold()] > 1:
            stem = f"{stem}-{hashlib.sha256(sample_id.encode()).hexdigest()[:12]}"
        unique.append(stem)
    return unique


def _write_pictures(rows: pl.DataFrame, roots: Roots, folder: Path) -> pl.DataFrame:
    """Write the pictures, and give the rows with their `file_name`."""
    folder.mkdir(parents=True)
    names = []
    with progress(f"Writing {folder.name}", len(rows)) as bar:
        for file, stem in zip(source_files(rows, roots), rows["stem"], strict=True):
            data, suffix = _portable(file.read())
            names.append(stem + suffix)
            (folder / names[-1]).write_bytes(data)
            bar.update()
    return rows.with_columns(file_name=pl.Series(names))


def _portable(data: bytes) -> tuple[bytes, str]:
    """The bytes and suffix of a file that every tool decodes to the pixels that the boxes mean."""
    is_png = data.startswith(b"\x89PNG")
    if not _is_plain(data):
        data = encode(decode(data), "png" if is_png else "jpeg")
    return data, ".png" if is_png else ".jpg"


def _is_plain(data: bytes) -> bool:
    """Whether this is a whole, upright JPEG or PNG, in RGB or grey."""
    # Pillow raises many unrelated types for another format or a damaged EXIF block.
    with suppress(Exception), Image.open(BytesIO(data), formats=("JPEG", "PNG")) as image:
        is_whole_jpeg = image.format == "JPEG" and data.endswith(_END_OF_JPEG)
        return (
            (is_whole_jpeg or image.format == "PNG")
            and image.mode in ("RGB", "L")
            and not image.has_transparency_data
            and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        )
    return False


def table(rows: pl.DataFrame, roots: Roots, declared: Sequence[Label]) -> pl.DataFrame:
    """One flat row a sample, with its picture's full path and no cell that a spreadsheet runs."""
    absolute = {source: root.as_posix() for source, root in roots.items()}
    names = {column_of(label): label.name for label in further(declared)}
    flat = spread(rows, declared).rename(names)
    flat = flat.with_columns(
        pl.col("crop").name.prefix_fields("crop_"),
        path=pl.col("source").replace_strict(absolute) + "/" + pl.col("path"),
        flags=pl.col("flags").list.join(" "),
    )
    flat = flat.drop("labels", "boxes", "descriptor", "seed").unnest("crop")
    return flat.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1"))
