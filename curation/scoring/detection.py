"""COCO average precision for people and for heads."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray

from curation.core.images import Pixels
from curation.core.scenes import CLASSES, labelled_classes
from curation.core.vision.boxes import clip
from curation.pipeline.detection import yolox

Annotation = dict[str, Any]
Detector = Callable[[NDArray[np.float32]], NDArray[np.float32]]

MAX_DETECTIONS = 1000  # of a class in a picture; COCO's 100 would cap the recall in a crowd
MIN_SCORE = 0.01
_COLUMNS_OF_A_CLASS = 6


def average_precision(
    detector: Detector,
    labels: pa.Table,
    pictures: Iterable[Pixels],
    size: tuple[int, int],
    batch_size: int = 1,
) -> dict[str, Any]:
    """`ap` over IoU 0.5 to 0.95 and `ap50`, for each class and on average.

    A class is scored only in the pictures that label it, and `scored` says how many those are.

    Args:
        detector: From a batch as YOLOX takes it to its output.
        labels: The shards' rows of the pictures.
        pictures: One for each row.
        size: The height and width that the detector is given.
        batch_size: How many pictures it is given at once.
    """
    images = [{"id": row} for row in range(len(labels))]
    truths: list[Annotation] = []
    found: list[Annotation] = []
    scored = dict.fromkeys(CLASSES, 0)
    for row, (picture, scale, output) in enumerate(_outputs(detector, pictures, size, batch_size)):
        height, width = picture.shape[:2]
        for name in labelled_classes(labels["attributes"][row].as_py()):
            label = CLASSES.index(name)
            scored[name] += 1
            truths += _truths(labels["boxes"][row].as_py(), row, label)
            if label and output.shape[1] == _COLUMNS_OF_A_CLASS:  # it finds no heads
                continue
            detections = yolox.decode(output, size, label, MIN_SCORE)
            boxes = clip(detections.xyxy[:MAX_DETECTIONS] / scale, width, height).tolist()
            scores = detections.scores[:MAX_DETECTIONS].tolist()
            for xyxy, score in zip(boxes, scores, strict=True):
                found.append(_annotation(row, label, xyxy, score=score, iscrowd=0))

    precision = _precision(images, truths, found)
    classes = {name: _scores(precision[:, :, label]) for label, name in enumerate(CLASSES)}
    has_boxes = (precision >= 0).all(axis=(0, 1))
    return {**_scores(precision[:, :, has_boxes]), "classes": classes, "scored": scored}


def _outputs(
    detector: Detector, pictures: Iterable[Pixels], size: tuple[int, int], batch_size: int
) -> Iterator[tuple[Pixels, float, NDArray[np.float32]]]:
    """Each picture, the scale at which the detector saw it, and its output."""
    remaining = iter(pictures)
    while batch := list(islice(remaining, batch_size)):
        canvases, scales = zip(*(yolox.letterbox(each, *size) for each in batch), strict=True)
        yield from zip(batch, scales, detector(yolox.as_input(np.stack(canvases))), strict=True)


def _truths(boxes: list[dict[str, Any]], row: int, label: int) -> list[Annotation]:
    return [
        _annotation(row, label, box["xyxy"], iscrowd=int(box["ignore"]))
        for box in boxes
        if box["label"] in (CLASSES[label], "ignore")
    ]


def _precision(
    images: list[dict[str, int]], truths: list[Annotation], found: list[Annotation]
) -> Any:
    """IoU x recall x class, for boxes of all sizes; -1 for a class that has no box."""
    evaluation = COCOeval_faster(
        _coco(images, truths), _coco(images, found), "bbox", print_function=lambda *_: None
    )
    evaluation.params.maxDets = [MAX_DETECTIONS]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][:, :, :, 0, -1]


def _scores(precision: Any) -> dict[str, Any]:
    if not precision.size or (precision < 0).any():  # there is no such box to find
        return dict.fromkeys(("ap", "ap50", "precision_at_recall"))
    curve = precision[0].reshape(precision.shape[1], -1).mean(axis=1)
    return {
        "ap": round(float(precision.mean()), 5),
        "ap50": round(float(curve.mean()), 5),
        "precision_at_recall": np.round(curve, 3).tolist(),
    }


def _annotation(image: int, label: int, xyxy: list[float], **more: float) -> Annotation:
    left, top, right, bottom = xyxy
    width = right - left
    height = bottom - top
    return {
        "image_id": image,
        "category_id": label + 1,
        "bbox": [left, top, width, height],
        "area": width * height,
        **more,
    }


def _coco(images: list[dict[str, int]], annotations: list[Annotation]) -> Any:
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    for number, annotation in enumerate(annotations, 1):
        annotation["id"] = number
    return COCO(
        {"images": images, "annotations": annotations, "categories": categories},
        print_function=lambda *_: None,
    )
