"""Choosing the few pictures of a person that are worth a label: sharp, and unlike each other."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.formats.saved_shots import ShotKind
from curation.core.images import Pixels
from curation.core.vision.boxes import Boxes, as_boxes, shares_in_others, sizes
from curation.core.vision.faces import Face
from curation.core.vision.framing import Crop, Preprocessing, resize
from curation.pipeline.estimation.person import Person
from curation.pipeline.tracking.optical_flow import EDGE

SHOTS_A_TRACK = 4

_FACE_CONTEXT = 2.5  # the saved picture's side over the face's; ingest searches 1.5 times its box
_BODY_CONTEXT = 1.25
_MAX_SAVED_SIDE = 640  # pixels
_MIN_BODY_HEIGHT = 48  # pixels
_LEAST_HEADS_TALL = 3
_MAX_SHARED = 0.2  # of a body's box with another person's; with more, whose label would it be?
_CUT_OFF_WORTH = 0.3  # so that a part of a body is saved only if the whole never shows

_LOOK = Preprocessing(64, 64, "stretch")  # a smaller crop is enlarged, and so is less sharp
_OUTLINE_SIDE = 16
_MIN_SECONDS_APART = 0.5
_MAX_LIKENESS = 0.95  # the correlation of two outlines
_MIN_SHARE_OF_BEST = 0.6  # of the quality of the track's best shot


@dataclass(frozen=True, eq=False)
class Shot:
    """A face or a body in one frame, with its surroundings."""

    pixels: Pixels
    xyxy: list[int]  # of the face or the body, in those pixels
    frame: int
    time: float | None
    quality: float
    outline: NDArray[np.float32]  # the crop's light and shade, as a unit vector

    @classmethod
    def of_face(cls, pixels: Pixels, face: Face, frame: int, time: float | None) -> Self | None:
        """None for a face that is partly outside the frame."""
        height, width = pixels.shape[:2]
        crop = face.crop
        to_edge = min(crop.x, crop.y, width - crop.x, height - crop.y)
        if to_edge < 0.4 * crop.width:
            return None
        saved, xyxy = _surroundings(pixels, crop, _FACE_CONTEXT, face.xyxy)
        grey = _grey_look(pixels, crop)
        return cls(saved, xyxy, frame, time, face.score * _sharpness(grey), _outline(grey))

    @classmethod
    def of_body(
        cls, pixels: Pixels, body_xyxy: Boxes, score: float, frame: int, time: float | None
    ) -> Self | None:
        """None for a body that is too small."""
        crop = Crop.from_xyxy(*body_xyxy.tolist())
        if crop.height < _MIN_BODY_HEIGHT:
            return None
        to_edge = min(*body_xyxy[:2], *(pixels.shape[1::-1] - body_xyxy[2:]))
        worth = score * (_CUT_OFF_WORTH if to_edge < EDGE * crop.height else 1)
        saved, xyxy = _surroundings(pixels, crop, _BODY_CONTEXT, body_xyxy)
        grey = _grey_look(pixels, crop)
        return cls(saved, xyxy, frame, time, worth * _sharpness(grey), _outline(grey))

    def is_like(self, other: "Shot") -> bool:
        seconds_apart = abs((self.time or 0) - (other.time or 0))
        likeness = float(self.outline @ other.outline)
        return seconds_apart < _MIN_SECONDS_APART or likeness > _MAX_LIKENESS


def shots_of(
    kind: ShotKind, pixels: Pixels, people: Sequence[Person], frame: int, time: float | None
) -> Iterator[tuple[Person, Shot]]:
    """The faces or the bodies in a frame that are fit to be saved."""
    xyxy = as_boxes([person.xyxy for person in people])
    shared = shares_in_others(xyxy)
    for index, person in enumerate(people):
        shot = None
        if kind == "face" and person.face:
            shot = Shot.of_face(pixels, person.face, frame, time)
        if kind == "body" and _shows_a_body(person) and shared[index].max() <= _MAX_SHARED:
            shot = Shot.of_body(pixels, xyxy[index], person.body_score or 0, frame, time)
        if shot:
            yield person, shot


class BestShots:
    """One track's best shots so far. It takes the same memory however long the track is.

    They all come from one stretch without a break. After one, the track may go on with a stranger,
    who would get this person's label.
    """

    def __init__(self) -> None:
        self._shots: list[Shot] = []  # of the present stretch
        self._earlier: list[Shot] = []  # those chosen from the best stretch before it

    def start_anew(self) -> None:
        self._earlier = self.chosen()
        self._shots = []

    def offer(self, shot: Shot) -> None:
        alike = [kept for kept in self._shots if shot.is_like(kept)]
        if any(kept.quality >= shot.quality for kept in alike):
            return
        shots = [kept for kept in self._shots if kept not in alike]
        shots = sorted([*shots, shot], key=lambda each: -each.quality)
        self._shots = shots[:SHOTS_A_TRACK]

    def chosen(self) -> list[Shot]:
        """In the order of their frames."""
        best = max((shot.quality for shot in self._shots + self._earlier), default=0)
        stretches = (
            [shot for shot in shots if shot.quality >= _MIN_SHARE_OF_BEST * best]
            for shots in (self._shots, self._earlier)
        )
        better = max(stretches, key=lambda shots: sum(shot.quality for shot in shots))
        return sorted(better, key=lambda shot: shot.frame)


def _shows_a_body(person: Person) -> bool:
    """A portrait has a body's box too."""
    if person.body_xyxy is None or person.head_xyxy is None:
        return person.body_xyxy is not None
    body_height, head_height = sizes(as_boxes([person.body_xyxy, person.head_xyxy]))[:, 1]
    return bool(body_height >= _LEAST_HEADS_TALL * head_height)


def _surroundings(
    pixels: Pixels, crop: Crop, context: float, xyxy: Boxes
) -> tuple[Pixels, list[int]]:
    """A copy of the region that is `context` times the crop's size, and the box within it."""
    across = context * crop.width / 2
    down = context * crop.height / 2
    left = max(round(crop.x - across), 0)
    top = max(round(crop.y - down), 0)
    around = pixels[top : round(crop.y + down), left : round(crop.x + across)]
    scale = min(_MAX_SAVED_SIDE / max(around.shape[:2]), 1)
    saved = resize(around, *(math.ceil(scale * side) for side in around.shape[:2])).copy()
    inside = ((xyxy - (left, top, left, top)) * scale).clip(0).round()
    return saved, inside.astype(int).tolist()


def _grey_look(pixels: Pixels, crop: Crop) -> NDArray[np.float32]:
    return cv2.cvtColor(_LOOK(pixels, crop), cv2.COLOR_RGB2GRAY).astype(np.float32)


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
