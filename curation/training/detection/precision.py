"""COCO average precision for people and for heads."""

from typing import Any

import numpy as np
import torch
from faster_coco_eval import COCO, COCOeval_faster
from torch import nn

from curation.core.vision.boxes import clip
from curation.pipeline import yolox
from curation.training.detection.scenes import SceneDataset

Annotation = dict[str, Any]

MAX_DETECTIONS = 1000  # of a class in a picture; COCO's 100 would cap the recall in a crowd
MIN_SCORE = 0.01
_COLUMNS_OF_A_CLASS = 6


def average_precision(model: nn.Module, data: SceneDataset) -> dict[str, Any]:
    """`ap` over IoU 0.5 to 0.95 and `ap50`, for each class and on average.

    A class is scored only in the pictures that label it, and `scored` says how many those are.
    """
    images = []
    truths: list[Annotation] = []
    found: list[Annotation] = []
    scored = dict.fromkeys(yolox.CLASSES, 0)
    device = next(model.parameters()).device
    for batch in data:
        with torch.no_grad():
            outputs = model(batch["image"].to(device))[0].cpu().numpy()
        for place, row in enumerate(batch["row"].tolist()):
            images.append({"id": row})
            output = outputs[place]
            scale = batch["scale"][place]
            height, width = batch["picture_size"][place]
            for label in np.flatnonzero(data.labelled[row]).tolist():
                scored[yolox.CLASSES[label]] += 1
                truths += _truths(data, row, label)
                if label and output.shape[1] == _COLUMNS_OF_A_CLASS:  # it finds no heads
                    continue
                detections = yolox.decode(output, data.size, label, MIN_SCORE)
                boxes = clip(detections.xyxy[:MAX_DETECTIONS] / scale, width, height).tolist()
                scores = detections.scores[:MAX_DETECTIONS].tolist()
                for xyxy, score in zip(boxes, scores, strict=True):
                    found.append(_annotation(row, label, xyxy, score=score, iscrowd=0))

    precision = _precision(images, truths, found)
    classes = {name: _scores(precision[:, :, label]) for label, name in enumerate(yolox.CLASSES)}
    has_boxes = (precision >= 0).all(axis=(0, 1))
    return {**_scores(precision[:, :, has_boxes]), "classes": classes, "scored": scored}


def _truths(data: SceneDataset, row: int, label: int) -> list[Annotation]:
    return [
        _annotation(row, label, box["xyxy"], iscrowd=int(box["ignore"]))
        for box in data.boxes(row)
        if box["label"] in (yolox.CLASSES[label], "ignore")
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
    categories = [{"id": number, "name": name} for number, name in enumerate(yolox.CLASSES, 1)]
    for number, annotation in enumerate(annotations, 1):
        annotation["id"] = number
    return COCO(
        {"images": images, "annotations": annotations, "categories": categories},
        print_function=lambda *_: None,
    )
