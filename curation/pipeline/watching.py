"""The pipeline on a video, where a face or body that has not changed is not estimated again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from curation.core.images import Pixels
from curation.core.vision.boxes import Boxes, as_boxes, intersections
from curation.core.vision.framing import Crop, cut, resize
from curation.pipeline.page import Pipeline
from curation.pipeline.people import Person
from curation.pipeline.sightings import Part, Sighting

_FACE_SECONDS = 0.5  # that an estimate is reused for
_BODY_SECONDS = 1.0
_THUMBNAIL_SIDE = 8
_MAX_CHANGE = 12  # the mean difference between two thumbnails, in levels out of 255


class Seen(NamedTuple):
    """A frame, with what the detectors found in it."""

    pixels: Pixels
    sightings: list[Sighting]


class Watcher:
    """The people in each frame of one video.

    Threads may call `detect` on several frames at once. `update` then takes them in order.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._faces = _RecentEstimates(_FACE_SECONDS)
        self._bodies = _RecentEstimates(_BODY_SECONDS)

    def detect(self, pixels: Pixels) -> Seen:
        return Seen(pixels, self._pipeline.detect(pixels, thorough=False))

    def update(self, seen: Seen, frame: int, time: float) -> list[Person]:
        """The people in a frame, whose pixels must not have been drawn on yet."""
        self.estimate(seen, time)
        with self._pipeline.timings("other"):
            return [self._pipeline.person(sighting) for sighting in seen.sightings]

    def estimate(self, seen: Seen, time: float) -> None:
        """Give the sightings their estimates: recent ones where those hold, and else new ones."""
        with_face = [each for each in seen.sightings if each.face]
        with_body = [each for each in seen.sightings if each.body.xyxy]
        with self._pipeline.timings("filter_and_cut"):
            faces = [_thumbnail(seen.pixels, each.face.crop) for each in with_face if each.face]
            bodies = [_thumbnail(seen.pixels, Crop.from_xyxy(*each.xyxy)) for each in with_body]
            new_faces = self._faces.reuse([each.head for each in with_face], faces, time)
            new_bodies = self._bodies.reuse([each.body for each in with_body], bodies, time)
        self._pipeline.estimate_faces(seen.pixels, [with_face[index] for index in new_faces])
        self._pipeline.estimate_bodies(seen.pixels, [with_body[index] for index in new_bodies])


@dataclass
class _Recent:
    part: Part  # in the previous frame
    thumbnail: Pixels  # when it was estimated
    time: float  # likewise


class _RecentEstimates:
    """The heads or the bodies of the previous frame."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._recent: list[_Recent] = []

    def reuse(self, parts: Sequence[Part], thumbnails: Sequence[Pixels], time: float) -> list[int]:
        """Pass each estimate on to the part that continues it. Returns the others' indices."""
        earlier = [each for each in self._recent if round(time - each.time, 3) < self._seconds]
        self._recent = [_Recent(*both, time) for both in zip(parts, thumbnails, strict=True)]
        continued = _continued(self._recent, earlier)
        for index, before in continued.items():
            parts[index].estimate = before.part.estimate
            self._recent[index] = _Recent(parts[index], before.thumbnail, before.time)
        return [index for index in range(len(parts)) if index not in continued]


def _continued(now: list[_Recent], earlier: list[_Recent]) -> dict[int, _Recent]:
    """By index in `now`, the earlier part that lay in about the same place and looked the same."""
    if not now or not earlier:
        return {}
    shared = intersections(_boxes(now), _boxes(earlier))
    change = np.full(shared.shape, _MAX_CHANGE, float)
    for row, column in np.argwhere(shared > 0).tolist():
        difference = cv2.norm(now[row].thumbnail, earlier[column].thumbnail, cv2.NORM_L1)
        change[row, column] = min(difference / now[row].thumbnail.size, _MAX_CHANGE)
    pairs = np.transpose(linear_sum_assignment(change)).tolist()
    return {row: earlier[column] for row, column in pairs if change[row, column] < _MAX_CHANGE}


def _boxes(recent: list[_Recent]) -> Boxes:
    return as_boxes([each.part.xyxy for each in recent if each.part.xyxy])


def _thumbnail(pixels: Pixels, crop: Crop) -> Pixels:
    region = cut(pixels, crop._replace(angle=0))  # a turned cut would be slow
    # Shrinking by a whole factor is several times as fast as by a fraction.
    samples = cv2.resize(region, (4 * _THUMBNAIL_SIDE, 4 * _THUMBNAIL_SIDE))
    return resize(cast(Pixels, samples), _THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
