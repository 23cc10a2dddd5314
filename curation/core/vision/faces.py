"""Finding faces and their five landmarks with YuNet."""

import cmath
import math
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from curation.core.errors import DataError
from curation.core.images import Pixels
from curation.core.vision.boxes import (
    STRIDES,
    best_of_overlapping,
    boxes_at_cells,
    centres,
    grid_cells,
    sizes,
)
from curation.core.vision.framing import Crop, Preprocessing, resize

MIN_SCORE = 0.6

_OUTPUTS = [f"{name}_{stride}" for name in ("cls", "obj", "bbox", "kps") for stride in STRIDES]
_MAX_OVERLAP = 0.3
_VOTING_SCORES = 0.1  # a cell that scores this close to a face's best has a say in where it lies
_VOTING_DISTANCE = 0.2  # if its box is this close too, as a share of the face's width
_MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]

# The searches for a photo's main face: pixels along its longer side, and a margin that lets YuNet
# see a face which fills the picture. The first is the cheapest, and settles nearly every photo.
_SEARCHES = ((160, 16), (192, 32), (576, 32))
_SURE_SCORE = 0.8  # ends the searches
_PRECISE_FROM = 36  # pixels across a face in the search; a smaller face gets a second, closer look
_CLOSE_SIDE = 128  # pixels, of that look
_CLOSE_CONTEXT = 2  # its side over the face's


@dataclass(frozen=True)
class Face:
    xyxy: NDArray[np.float32]
    landmarks_xy: NDArray[np.float32]  # eyes, nose, mouth corners: 5 x 2
    score: float

    @cached_property
    def crop(self) -> Crop:
        return Crop.from_landmarks(self.landmarks_xy)

    @property
    def side(self) -> float:
        """The longer side of its box."""
        left, top, right, bottom = self.xyxy.tolist()
        return float(max(right - left, bottom - top))

    def moved(self, scale: ArrayLike = 1, shift: ArrayLike = 0) -> "Face":
        """The face with every point multiplied by `scale`, and then `shift` added."""
        points = np.concatenate([self.xyxy.reshape(2, 2), self.landmarks_xy])
        points = np.add(np.multiply(points, scale), shift, dtype=np.float32)
        return Face(points[:2].ravel(), points[2:], self.score)

    def mirrored(self, width: int) -> "Face":
        """The face in the mirror image of a picture that is this wide."""
        face = self.moved((-1, 1), (width, 0))
        return Face(face.xyxy[[2, 1, 0, 3]], face.landmarks_xy[_MIRRORED_LANDMARKS], self.score)


class FaceDetector:
    """YuNet, which sees faces of 10 to 300 pixels. Threads may share one instance.

    It runs on onnxruntime, which takes less than half the time of OpenCV's `FaceDetectorYN`.
    """

    def __init__(self, model: Path) -> None:
        import onnxruntime  # slow, and many sources need no detector

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every size of input
        self.network_seconds = 0.0
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            self._input = self._session.get_inputs()[0].name
            self.detect(np.zeros((64, 64, 3), np.uint8), 64)
        except Exception as error:  # onnxruntime's errors share no base class
            raise DataError(
                f"{model} is not a YuNet face detector that takes pictures of any size, "
                "as face_detection_yunet_2026may.onnx does."
            ) from error

    def detect(
        self, pixels: Pixels, side: int, margin: int = 0, min_score: float = MIN_SCORE
    ) -> list[Face]:
        """The faces in a picture, best first.

        Args:
            pixels: The picture.
            side: The length that its longer side is scaled to for the search.
            margin: The width of a black border around the scaled picture.
            min_score: The least score of a face.
        """
        scaled = scaled_to(pixels, side)
        scale = np.divide(pixels.shape[1::-1], scaled.shape[1::-1])
        return self._search(scaled, margin, min_score, scale)

    def main_face(self, pixels: Pixels) -> Face | None:
        """The face that a labelled photo is of: large, and near the middle."""
        found = []
        for side, margin in _SEARCHES:
            face = self._most_prominent(pixels, side, margin)
            if face is None:
                continue
            if face.side * side / max(pixels.shape[:2]) < _PRECISE_FROM:
                face = self._look_closer(pixels, face) or face
            found.append(face)
            if face.score >= _SURE_SCORE:
                break
        return max(found, key=lambda face: _prominence(face, pixels), default=None)

    def _look_closer(self, pixels: Pixels, face: Face) -> Face | None:
        side = math.ceil(face.side * _CLOSE_CONTEXT)
        corner = np.rint(centres(face.xyxy) - side / 2)
        region = square_look(pixels, Crop.from_xyxy(*corner, *(corner + side)), _CLOSE_SIDE)
        closer = self._most_prominent(region, _CLOSE_SIDE, margin=0)
        return closer.moved(side / _CLOSE_SIDE, corner) if closer else None

    def _most_prominent(self, pixels: Pixels, side: int, margin: int) -> Face | None:
        # YuNet's landmarks differ between a photo and its mirror image. It is always shown the one
        # whose left half is darker, so that both get the same crop.
        scaled = scaled_to(pixels, side)
        width = scaled.shape[1]
        half = (width + 1) // 2
        mirror = cv2.mean(scaled[:, :half])[1] > cv2.mean(scaled[:, -half:])[1]
        if mirror:
            scaled = cast(Pixels, cv2.flip(scaled, 1))
        faces = self._search(scaled, margin, MIN_SCORE)
        if not faces:
            return None
        face = max(faces, key=lambda face: _prominence(face, scaled))
        if mirror:
            face = face.mirrored(width)
        return face.moved(np.divide(pixels.shape[1::-1], scaled.shape[1::-1]))

    def _search(
        self, pixels: Pixels, margin: int, min_score: float, scale: ArrayLike = 1
    ) -> list[Face]:
        batch = _as_input(pixels, margin)
        started = time.perf_counter()
        outputs = self._session.run(_OUTPUTS, {self._input: batch})
        self.network_seconds += time.perf_counter() - started
        is_face, is_object, boxes, landmarks = (
            np.concatenate(outputs[first : first + len(STRIDES)], axis=1)[0]
            for first in range(0, len(outputs), len(STRIDES))
        )
        scores = np.sqrt((is_face * is_object).clip(0))[:, 0]
        rows = np.flatnonzero(scores >= min_score)
        cells = grid_cells(*batch.shape[2:])[rows]
        xyxy = boxes_at_cells(boxes[rows], cells)
        offsets = landmarks[rows].reshape(-1, 5, 2)
        landmarks_xy = (offsets + cells[:, None, :2]) * cells[:, None, 2:]
        points_xy = np.concatenate([xyxy.reshape(-1, 2, 2), landmarks_xy], axis=1) - margin
        points_xy, scores = _one_a_face(points_xy, scores[rows])
        points_xy = np.multiply(points_xy, scale).astype(np.float32)
        return [
            Face(points[:2].ravel(), points[2:], score)
            for points, score in zip(points_xy, scores.tolist(), strict=True)
        ]


def square_look(pixels: Pixels, square: Crop, side: int) -> Pixels:
    """A square of the picture at this size, for the detector. What lies outside is black.

    The streaks of a repeated edge, which `cut` leaves there, make YuNet lose a face or stretch it.
    """
    look = Preprocessing(side, side, "stretch")(pixels, square)
    height, width = pixels.shape[:2]
    to_edge = min(square.x, square.y, width - square.x, height - square.y)
    if to_edge >= square.width / math.sqrt(2):
        return look
    steps = ((np.arange(side) + 0.5) / side - 0.5) * square.width
    offsets = (steps + 1j * steps[:, None]) * cmath.rect(1, math.radians(square.angle))
    x = square.x + offsets.real
    y = square.y + offsets.imag
    is_inside = (x >= 0) & (x <= width) & (y >= 0) & (y <= height)
    return cast(Pixels, look * is_inside[..., None])


def scaled_to(pixels: Pixels, side: int) -> Pixels:
    scale = side / max(pixels.shape[:2])
    height, width = (max(round(length * scale), 1) for length in pixels.shape[:2])
    return resize(pixels, height, width)


def _as_input(pixels: Pixels, margin: int) -> NDArray[np.float32]:
    """A batch of one picture: channels first, BGR, on black, with sides that the strides divide."""
    height, width = pixels.shape[:2]
    step = max(STRIDES)
    padded = [math.ceil((length + 2 * margin) / step) * step for length in (height, width)]
    batch = np.zeros((1, 3, *padded), np.float32)
    batch[0, ::-1, margin : margin + height, margin : margin + width] = pixels.transpose(2, 0, 1)
    return batch


def _one_a_face(
    points_xy: NDArray[np.float32], scores: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Several cells see each face. Their mean is more exact than the best one, and steadier.

    Args:
        points_xy: For each cell, the two corners of its box and then the landmarks.
        scores: One for each cell.
    """
    xyxy = points_xy[:, :2].reshape(-1, 4)
    best = best_of_overlapping(xyxy, scores, _MAX_OVERLAP)
    distances = np.abs(xyxy.T[:, None] - xyxy[best].T[:, :, None]).max(axis=0)
    is_near = distances <= _VOTING_DISTANCE * sizes(xyxy[best])[:, :1]
    faces, voters = np.nonzero(is_near & (scores >= scores[best, None] - _VOTING_SCORES))
    sums = np.zeros_like(points_xy[best])
    np.add.at(sums, faces, points_xy[voters])
    return sums / np.bincount(faces).astype(np.float32)[:, None, None], scores[best]


def _prominence(face: Face, pixels: Pixels) -> float:
    left, top, right, bottom = face.xyxy.tolist()
    height, width = pixels.shape[:2]
    off_centre = math.dist(((left + right) / 2 / width, (top + bottom) / 2 / height), (0.5, 0.5))
    return float((right - left) * face.score * math.exp(-((off_centre / 0.3) ** 2)))
