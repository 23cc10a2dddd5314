"""A manifest in other tools' formats."""

import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from curation.core.formats.schema import SPLITS
from curation.core.workers import progress
from curation.steps.frames import USED
from curation.steps.pictures import Roots, source_files
from curation.steps.scenes import BodyBox, clipped_boxes

CATEGORIES = ("person", "head")
_WIDTH, _HEIGHT = pl.col("right") - pl.col("left"), pl.col("bottom") - pl.col("top")


def coco(rows: pl.DataFrame, roots: Roots, folder: Path, body_box: BodyBox) -> dict[str, int]:
    """Write `annotations/instances_SPLIT.json`, and the pictures in `SPLIT2017/`, where YOLOX looks for them."""
    rows, boxes, tally = _scenes(rows, body_box)
    # A region to ignore hides people and heads alike. pycocotools knows only one way to ignore: iscrowd.
    category = pl.when(label="ignore").then([1, 2]).when(label="person").then([1]).otherwise([2])
    boxes = (
        boxes.with_columns(category_id=category)
        .explode("category_id")
        .with_row_index("id", offset=1)
    )
    bodies = boxes.filter(label="person").select(
        "sample_id", "person", body_id="id", label=pl.lit("head")
    )
    boxes = boxes.join(
        bodies, on=["sample_id", "person", "label"], how="left", maintain_order="left"
    )
    (folder / "annotations").mkdir()
    for split in _splits(rows):
        scenes = rows.filter(split=split)
        _copy_pictures(scenes, roots, folder / f"{split}2017")
        annotations = boxes.filter(split=split).select(
            "id",
            "image_id",
            "category_id",
            "body_id",
            bbox=pl.concat_list("left", "top", _WIDTH, _HEIGHT),
            area=_WIDTH * _HEIGHT,
            iscrowd=pl.col("ignore").cast(int),
        )
        content = {
            "info": {"description": "Exported by curate", "body_box": body_box},
            "categories": [
                {"id": number, "name": name} for number, name in enumerate(CATEGORIES, 1)
            ],
            "images": scenes.select(
                "file_name", "width", "height", "sample_id", id="image_id"
            ).to_dicts(),
            "annotations": annotations.to_dicts(),
        }
        (folder / f"annotations/instances_{split}.json").write_text(json.dumps(content))
    return tally


def yolo(rows: pl.DataFrame, roots: Roots, folder: Path, body_box: BodyBox) -> dict[str, int]:
    """Write `images/SPLIT/`, `labels/SPLIT/` and `data.yaml`. The format cannot ignore a region, so those are lost."""
    rows, boxes, tally = _scenes(rows, body_box)
    lines = boxes.filter(~pl.col("ignore")).select(
        "sample_id",
        line=pl.format(
            "{} {} {} {} {}\n",
            (pl.col("label") == "head").cast(int),
            *(
                (length.cast(float) / pl.col(side)).round(6)
                for length, side in (
                    (pl.col("left") + _WIDTH / 2, "width"),
                    (pl.col("top") + _HEIGHT / 2, "height"),
                    (_WIDTH, "width"),
                    (_HEIGHT, "height"),
                )
            ),
        ),
    )
    texts = dict(lines.group_by("sample_id").agg(pl.col("line").str.join()).rows())
    for split in _splits(rows):
        scenes = rows.filter(split=split)
        _copy_pictures(scenes, roots, folder / "images" / split)
        (folder / "labels" / split).mkdir(parents=True)
        for sample_id, name in scenes.select("sample_id", "file_name").rows():
            (folder / "labels" / split / name).with_suffix(".txt").write_text(
                texts.get(sample_id, "")
            )
    places = "".join(f"{split}: images/{split}\n" for split in _splits(rows))
    (folder / "data.yaml").write_text(f"{places}names: {json.dumps(CATEGORIES)}\n")
    return tally


def _scenes(
    rows: pl.DataFrame, body_box: BodyBox
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, int]]:
    rows = rows.filter(USED).with_columns(file_name=pl.col("path").str.extract("([^/]*)$"))
    rows = rows.with_row_index("image_id", offset=1)
    boxes = clipped_boxes(rows, body_box).join(
        rows.select("sample_id", "image_id", "split", "width", "height"),
        on="sample_id",
        maintain_order="left",
    )
    kept = boxes.filter(~pl.col("empty"))
    tally = {name: len(kept.filter(label=name, ignore=False)) for name in CATEGORIES}
    tally |= {"ignored": len(kept.filter("ignore")), "dropped_as_empty": len(boxes) - len(kept)}
    return rows, kept, {"images": len(rows), **tally}


def _splits(rows: pl.DataFrame) -> Sequence[str]:
    return [split for split in SPLITS if split in rows["split"]]


def _copy_pictures(rows: pl.DataFrame, roots: Roots, folder: Path) -> None:
    folder.mkdir(parents=True)
    with progress(f"Copying {folder.name}", len(rows)) as bar:
        for file, name in zip(source_files(rows, roots), rows["file_name"], strict=True):
            (folder / name).write_bytes(file.read())
            bar.update()


def table(rows: pl.DataFrame, roots: Roots) -> pl.DataFrame:
    """One flat row a sample, with the full path of its picture, that a spreadsheet shows without running."""
    absolute = {source: root.as_posix() for source, root in roots.items()}
    flat = rows.with_columns(
        pl.col("crop").name.prefix_fields("crop_"),
        path=pl.col("source").replace_strict(absolute) + "/" + pl.col("path"),
        flags=pl.col("flags").list.join(" "),
    )
    flat = flat.drop("boxes", "descriptor", "seed").unnest("crop")
    return flat.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1"))
