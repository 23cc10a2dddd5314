"""COCO average precision for people and for heads."""

from typing import Any

import numpy as np
import torch
from faster_coco_eval import COCO, COCOeval_faster
from torch import nn

from curation.core.vision.boxes import clip
from curation.pipeline import yolox

MAX_DETECTIONS = 1000  # of a class in a picture; COCO's 100 would cap the recall in a crowd
MIN_SCORE = 0.01


def average_precision(model: nn.Module, data: Any) -> dict[str, Any]:
    """`ap` over IoU 0.5 to 0.95 and `ap50`, for each class and on average, on a `SceneDataset`."""
    images, truths, found = [], list[dict[str, Any]](), list[dict[str, Any]]()
    device = next(model.parameters()).device
    for batch in data:
        with torch.no_grad():
            outputs = model(batch["image"].to(device))[0].cpu().numpy()
        for row, output, scale in zip(batch["row"].tolist(), outputs, batch["scale"], strict=True):
            images.append({"id": row})
            height, width = data.rows.picture(row).shape[:2]
            for label, name in enumerate(yolox.CLASSES):
                boxes = (box for box in data.boxes(row) if box["label"] in (name, "ignore"))
                truths += [
                    _annotation(row, label, box["xyxy"], iscrowd=int(box["ignore"]))
                    for box in boxes
                ]
                xyxy, scores = (
                    x[:MAX_DETECTIONS] for x in yolox.decode(output, data.size, label, MIN_SCORE)
                )
                pairs = zip(
                    clip(xyxy / scale, width, height).tolist(), scores.tolist(), strict=True
                )
                found += [
                    _annotation(row, label, box, score=score, iscrowd=0) for box, score in pairs
                ]

    evaluation = COCOeval_faster(
        _coco(images, truths), _coco(images, found), "bbox", print_function=lambda *_: None
    )
    evaluation.params.maxDets = [MAX_DETECTIONS]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][
        :, :, :, 0, -1
    ]  # IoU x recall x class, for boxes of all sizes
    classes = {name: _scores(precision[:, :, label]) for label, name in enumerate(yolox.CLASSES)}
    return {**_scores(precision[:, :, (precision >= 0).all(axis=(0, 1))]), "classes": classes}


def _scores(precision: Any) -> dict[str, Any]:
    if not precision.size or (precision < 0).any():  # there is no such box to find
        return dict.fromkeys(("ap", "ap50", "precision_at_recall"))
    curve = precision[0].reshape(precision.shape[1], -1).mean(axis=1)
    return {
        "ap": round(float(precision.mean()), 5),
        "ap50": round(float(curve.mean()), 5),
        "precision_at_recall": np.round(curve, 3).tolist(),
    }


def _annotation(image: int, label: int, xyxy: list[float], **more: float) -> dict[str, Any]:
    width, height = xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]
    return {
        "image_id": image,
        "category_id": label + 1,
        "bbox": [*xyxy[:2], width, height],
        "area": width * height,
        **more,
    }


def _coco(images: list[dict[str, int]], annotations: list[dict[str, Any]]) -> Any:
    categories = [{"id": number, "name": name} for number, name in enumerate(yolox.CLASSES, 1)]
    for number, annotation in enumerate(annotations, 1):
        annotation["id"] = number
    return COCO(
        {"images": images, "annotations": annotations, "categories": categories},
        print_function=lambda *_: None,
    )
