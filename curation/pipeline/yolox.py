"""YOLOX's input and output, which training and inference share."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curation.core.errors import DataError
from curation.core.images import Pixels
from curation.core.vision.boxes import (
    Boxes,
    best_of_overlapping,
    boxes_at_cells,
    clip,
    grid_cells,
    sizes,
)
from curation.core.vision.framing import resize
from curation.core.vision.networks import Network

CLASSES = ("person", "head")
PADDING = 114
_COCO_CLASSES = 80  # of which the first is person
_FIRST_CLASS = 5  # an output row has a box, its objectness, and then a score for each class
_MAX_OVERLAP = 0.5
_MIN_SIDE = 2  # pixels of a box inside the picture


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


def decode(
    output: NDArray[np.float32], size: tuple[int, int], label: int, min_score: float
) -> Detections:
    """One class's boxes in one picture's output, best first, in the canvas's pixels."""
    scores = output[:, 4] * output[:, _FIRST_CLASS + label]
    rows = np.flatnonzero(scores >= min_score)
    xyxy = boxes_at_cells(output[rows], grid_cells(*size)[rows])
    kept = best_of_overlapping(xyxy, scores[rows], _MAX_OVERLAP)
    return Detections(xyxy[kept], scores[rows][kept])


class Yolox(Network):
    """The makers' COCO model, which finds people, or a two-class one, which finds heads too."""

    def __init__(self, model: Path | str) -> None:
        super().__init__(model)
        if not self._takes_one_picture():
            raise self._wrong_shape(self.session.get_outputs()[0].shape)
        height, width = self.session.get_inputs()[0].shape[2:]
        self.size = (height, width)
        output_shape = list(self.run(np.zeros((1, 3, height, width), np.float32))[0].shape)
        self.network_seconds = 0
        rows = len(grid_cells(height, width))
        self.finds_heads = output_shape == [1, rows, _FIRST_CLASS + len(CLASSES)]
        if not self.finds_heads and output_shape != [1, rows, _FIRST_CLASS + _COCO_CLASSES]:
            raise self._wrong_shape(output_shape)

    def __call__(self, pixels: Pixels, min_score: float) -> list[Detections]:
        """The people, and then the heads if this model finds them, clipped to the picture."""
        canvas, scale = letterbox(pixels, *self.size)
        output = self.run(as_input(canvas[None]))[0][0]
        found = []
        for label in range(len(CLASSES) if self.finds_heads else 1):
            xyxy, scores = decode(output, self.size, label, min_score)
            xyxy = clip(xyxy / scale, pixels.shape[1], pixels.shape[0])
            visible = sizes(xyxy).min(axis=1) >= _MIN_SIDE
            found.append(Detections(xyxy[visible], scores[visible]))
        return found

    def _takes_one_picture(self) -> bool:
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or inputs[0].type != "tensor(float)":
            return False
        match inputs[0].shape:
            case [1 | "batch", 3, int(), int()]:
                return True
        return False

    def _wrong_shape(self, output_shape: list[int]) -> DataError:
        input_shapes = ", ".join(str(each.shape) for each in self.session.get_inputs())
        return DataError(
            f"{self.path} is not a YOLOX detector. Expected an input such as [1, 3, 416, 416], "
            "and an output such as [1, 3549, 85] for COCO or [1, 3549, 7] for person and head; "
            f"found {input_shapes} and {output_shape}."
        )
