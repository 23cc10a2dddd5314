"""YOLOX's input and output, which training and inference share."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.errors import DataError
from curation.core.images import Pixels
from curation.core.vision.boxes import Boxes, as_boxes, clip
from curation.core.vision.framing import resize
from curation.pipeline.networks import Network

CLASSES = ("person", "head")
STRIDES = (8, 16, 32)
PADDING = 114
_COCO_CLASSES = 80  # of which the first is person
_MAX_OVERLAP = 0.5


class Detections(NamedTuple):
    xyxy: Boxes
    scores: NDArray[np.float32]


def letterbox(pixels: Pixels, height: int, width: int) -> tuple[Pixels, float]:
    """The picture scaled into the top left of a grey canvas, and the scale."""
    scale = min(height / pixels.shape[0], width / pixels.shape[1])
    new_height, new_width = (max(round(side * scale), 1) for side in pixels.shape[:2])
    canvas = np.full((height, width, 3), PADDING, np.uint8)
    canvas[:new_height, :new_width] = resize(pixels, new_height, new_width)
    return canvas, scale


def as_input(canvases: Pixels) -> NDArray[np.float32]:
    """A batch of RGB pictures as the network takes it: channels first, BGR, from 0 to 255."""
    return np.ascontiguousarray(canvases.transpose(0, 3, 1, 2)[:, ::-1], np.float32)


@cache
def cells(height: int, width: int) -> NDArray[np.float32]:
    """The column, row and stride of each of the output's rows."""
    grids = [
        (x, y, stride)
        for stride in STRIDES
        for y in range(height // stride)
        for x in range(width // stride)
    ]
    return np.array(grids, np.float32)


def decode(
    output: NDArray[np.float32], size: tuple[int, int], label: int, min_score: float
) -> Detections:
    """One class's boxes in one picture's output, best first, in the canvas's pixels."""
    scores = output[:, 4] * output[:, 5 + label]
    rows, grid, scores = (
        output[scores >= min_score],
        cells(*size)[scores >= min_score],
        scores[scores >= min_score],
    )
    sizes = np.exp(rows[:, 2:4].clip(max=10)) * grid[:, 2:]
    corners = (rows[:, :2] + grid[:, :2]) * grid[:, 2:] - sizes / 2
    kept = list(
        cv2.dnn.NMSBoxes(np.hstack([corners, sizes]).tolist(), scores.tolist(), 0, _MAX_OVERLAP)
    )
    return Detections(as_boxes(np.hstack([corners, corners + sizes])[kept]), scores[kept])


class Yolox(Network):
    """The makers' COCO model, which finds people, or a two-class one, which finds heads too."""

    def __init__(self, model: Path | str) -> None:
        super().__init__(model)
        inputs, outputs = self.session.get_inputs(), self.session.get_outputs()
        taken, given = inputs[0].shape, outputs[0].shape
        fits = (
            len(inputs) == 1
            and inputs[0].type == "tensor(float)"
            and len(taken) == 4
            and taken[1] == 3
        )
        if fits and all(isinstance(side, int) for side in taken[2:]) and taken[0] in (1, "batch"):
            self.size = (taken[2], taken[3])
            given = list(self.run(np.zeros((1, *taken[1:]), np.float32))[0].shape)
            self.network_seconds = 0
            if given in (
                [1, len(cells(*self.size)), 5 + classes]
                for classes in (len(CLASSES), _COCO_CLASSES)
            ):
                self.finds_heads = given[2] == 5 + len(CLASSES)
                return
        raise DataError(
            f"{self.path} is not a YOLOX detector. Expected an input such as [1, 3, 416, 416] and an output such as "
            f"[1, 3549, 85] for COCO or [1, 3549, 7] for person and head; found {taken} and {given}."
        )

    def __call__(self, pixels: Pixels, min_score: float) -> list[Detections]:
        """The people, and then the heads if this model finds them, clipped to the picture."""
        canvas, scale = letterbox(pixels, *self.size)
        output, found = self.run(as_input(canvas[None]))[0][0], []
        for label in range(1 + self.finds_heads):
            xyxy, scores = decode(output, self.size, label, min_score)
            xyxy = clip(xyxy / scale, pixels.shape[1], pixels.shape[0])
            visible = (xyxy[:, 2:] - xyxy[:, :2]).min(axis=1) >= 2
            found.append(Detections(xyxy[visible], scores[visible]))
        return found
