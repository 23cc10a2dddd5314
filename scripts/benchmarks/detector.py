"""Person AP on Penn-Fudan and head AP on SCUT-HEAD, for the COCO weights and for trained runs.

Usage: detector.py PENN_FUDAN_FOLDER WORKSPACE [RUN...]

The workspace was built by manifests/scut-head.toml. Heads are scored on the pictures of part B in
its test split. Each model runs from its ONNX file on the original pictures, as in the pipeline: at
the size that `predict` chooses for a picture, and with the longer side at 416 pixels. The time is
the network's, for a picture of Penn-Fudan.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl
from faster_coco_eval import COCO, COCOeval_faster

from curation.core.downloads import YOLOX_NANO, model_path
from curation.core.images import decode
from curation.core.scenes import HEAD, PERSON
from curation.pipeline.detection import yolox
from curation.workflow.engine.workspace import open_workspace

MIN_SCORE = 0.01
PENN_FUDAN_BOX = re.compile(r"\((\d+), (\d+)\) - \((\d+), (\d+)\)")


class Labelled(NamedTuple):
    path: Path
    boxes: list[list[float]]
    ignored: list[list[float]]


def penn_fudan(folder: Path) -> Iterator[Labelled]:
    for labels in sorted(folder.glob("Annotation/*.txt")):
        boxes = []
        for edges in PENN_FUDAN_BOX.findall(labels.read_text()):
            left, top, right, bottom = map(float, edges)
            boxes.append([left - 1, top - 1, right, bottom])  # its pixels count from 1
        yield Labelled(folder / "PNGImages" / f"{labels.stem}.png", boxes, [])


def held_out_part_b(folder: Path) -> Iterator[Labelled]:
    space = open_workspace(folder)
    roots = space.roots("scene")
    is_wanted = pl.col("sample_id").str.contains("PartB") & pl.col("excluded").is_null()
    rows = space.manifest("scene").read().filter(is_wanted, split="test")
    for source, path, boxes in rows.select("source", "path", "boxes").rows():
        heads = [box["xyxy"] for box in boxes if not box["ignore"]]
        ignored = [box["xyxy"] for box in boxes if box["ignore"]]
        yield Labelled(roots[source] / path, heads, ignored)


def annotation(image: int, xyxy: list[float], **more: float) -> dict:
    left, top, right, bottom = xyxy
    width = right - left
    height = bottom - top
    box = [left, top, width, height]
    return {"image_id": image, "category_id": 1, "bbox": box, "area": width * height, **more}


def ground_truth(pictures: list[Labelled]) -> COCO:
    boxes = []
    for number, picture in enumerate(pictures):
        boxes += [annotation(number, xyxy, iscrowd=0) for xyxy in picture.boxes]
        boxes += [annotation(number, xyxy, iscrowd=1) for xyxy in picture.ignored]
    return COCO(
        {
            "images": [{"id": number} for number in range(len(pictures))],
            "annotations": [box | {"id": number} for number, box in enumerate(boxes, 1)],
            "categories": [{"id": 1, "name": "object"}],
        }
    )


def score(detector: yolox.Yolox, pictures: list[Labelled], label: str, side: int | None) -> str:
    """AP50 and AP, by COCO's own rules."""
    found = []
    for number, picture in enumerate(pictures):
        pixels = decode(picture.path.read_bytes())
        longer_side = side or yolox.default_side(*pixels.shape[:2], thorough=True)
        boxes, scores = detector(pixels, MIN_SCORE, longer_side)[label]
        for xyxy, box_score in zip(boxes.tolist(), scores.tolist(), strict=True):
            found.append(annotation(number, xyxy, score=box_score))
    truth = ground_truth(pictures)
    evaluation = COCOeval_faster(truth, truth.loadRes(found), "bbox")
    evaluation.run()
    ap, ap50 = evaluation.stats[:2]
    return f"{ap50:.3f} | {ap:.3f}"


def main(penn_fudan_folder: Path, workspace: Path, *runs: Path) -> None:
    people = list(penn_fudan(penn_fudan_folder))
    heads = list(held_out_part_b(workspace))
    for name, pictures in (("Penn-Fudan", people), ("SCUT-HEAD part B", heads)):
        boxes = sum(len(picture.boxes) for picture in pictures)
        print(f"{name}: {len(pictures):,} pictures, {boxes:,} boxes")
    print("| model | size | person AP50 | person AP | head AP50 | head AP | network ms |")
    models = {"COCO weights": model_path(YOLOX_NANO, ""), **{run.name: run for run in runs}}
    for name, path in models.items():
        detector = yolox.Yolox(path)
        for side in (None, 416):
            detector.network_seconds = 0
            of_people = score(detector, people, PERSON, side)
            milliseconds = 1000 * detector.network_seconds / len(people)
            of_heads = score(detector, heads, HEAD, side) if detector.finds_heads else "- | -"
            cells = [name, str(side or "default"), of_people, of_heads, f"{milliseconds:.0f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
