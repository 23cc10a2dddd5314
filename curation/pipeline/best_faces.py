"""Choosing the few faces of a track that are worth a label: sharp, and unlike each other."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.images import Pixels
from curation.core.vision.faces import Face
from curation.core.vision.framing import Preprocessing, resize

FACES_A_TRACK = 4

_CONTEXT = 2.5  # the saved picture's side over the face's; ingest searches 1.5 times its box
_MAX_SAVED_SIDE = 640  # pixels
_LOOK = Preprocessing(64, 64, "stretch")  # a smaller face is enlarged, and so is less sharp
_OUTLINE_SIDE = 16
_MIN_SECONDS_APART = 0.5
_MAX_LIKENESS = 0.95  # the correlation of two outlines
_MIN_SHARE_OF_BEST = 0.6  # of the sharpness of the track's best face


@dataclass(frozen=True, eq=False)
class Shot:
    """A face in one frame, with its surroundings."""

    pixels: Pixels
    xyxy: list[int]  # of the face, in those pixels
    frame: int
    time: float | None
    quality: float
    outline: NDArray[np.float32]  # the framed face's light and shade, as a unit vector

    @classmethod
    def of(cls, pixels: Pixels, face: Face, frame: int, time: float | None) -> Self | None:
        """None for a face that is partly outside the frame."""
        height, width = pixels.shape[:2]
        crop = face.crop
        to_edge = min(crop.x, crop.y, width - crop.x, height - crop.y)
        if to_edge < 0.4 * crop.width:
            return None
        reach = _CONTEXT * crop.width / 2
        left = max(round(crop.x - reach), 0)
        top = max(round(crop.y - reach), 0)
        around = pixels[top : round(crop.y + reach), left : round(crop.x + reach)]
        scale = min(_MAX_SAVED_SIDE / max(around.shape[:2]), 1)
        saved = resize(around, *(math.ceil(scale * side) for side in around.shape[:2])).copy()
        xyxy = ((face.xyxy - (left, top, left, top)) * scale).clip(0).round()

        grey = cv2.cvtColor(_LOOK(pixels, crop), cv2.COLOR_RGB2GRAY).astype(np.float32)
        quality = face.score * _sharpness(grey)
        return cls(saved, xyxy.astype(int).tolist(), frame, time, quality, _outline(grey))

    def is_like(self, other: "Shot") -> bool:
        seconds_apart = abs((self.time or 0) - (other.time or 0))
        likeness = float(self.outline @ other.outline)
        return seconds_apart < _MIN_SECONDS_APART or likeness > _MAX_LIKENESS


class BestFaces:
    """One track's best shots so far. It takes the same memory however long the track is."""

    def __init__(self) -> None:
        self._shots: list[Shot] = []

    def offer(self, shot: Shot) -> None:
        alike = [kept for kept in self._shots if shot.is_like(kept)]
        if any(kept.quality >= shot.quality for kept in alike):
            return
        shots = [kept for kept in self._shots if kept not in alike]
        shots = sorted([*shots, shot], key=lambda each: -each.quality)
        self._shots = shots[:FACES_A_TRACK]

    def chosen(self) -> list[Shot]:
        """In the order of their frames."""
        least = _MIN_SHARE_OF_BEST * self._shots[0].quality
        sharp = [shot for shot in self._shots if shot.quality >= least]
        return sorted(sharp, key=lambda shot: shot.frame)


def _sharpness(grey: NDArray[np.float32]) -> float:
    """Fine detail over contrast. The slight blur keeps a dark picture's noise from counting."""
    detail = cv2.Laplacian(cv2.GaussianBlur(grey, (3, 3), 0), cv2.CV_32F)
    return float(np.std(detail) / (grey.std() + 1))


def _outline(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    size = (_OUTLINE_SIDE, _OUTLINE_SIDE)
    small = np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), np.float32).ravel()
    small -= small.mean()
    small /= np.linalg.norm(small) + 1e-6
    return small
