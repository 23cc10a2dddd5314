"""Estimates that still hold: those of a face that has not changed, or of the same body."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from curation.core.images import Pixels
from curation.core.vision.boxes import Boxes, as_boxes, overlaps, sizes
from curation.core.vision.framing import Crop, cut, resize
from curation.pipeline.detection.detections import Look, Part
from curation.pipeline.tracking.appearance import unlikeness

_THUMBNAIL_SIDE = 8
_MIN_OVERLAP = 0.45  # intersection over union, with the box where it was last seen


class Reuse(NamedTuple):
    """An estimate serves for these seconds, while its look has changed by less than the limit."""

    seconds: float
    growth: float  # the most, as a factor of its height: what comes nearer shows more
    change: Callable[[Look, Look], float]
    limit: float


def thumbnail_of(pixels: Pixels, crop: Crop) -> Pixels:
    region = cut(pixels, crop._replace(angle=0))  # a turned cut would be slow
    # Shrinking by a whole factor is several times as fast as by a fraction.
    samples = cv2.resize(region, (4 * _THUMBNAIL_SIDE, 4 * _THUMBNAIL_SIDE))
    return resize(cast(Pixels, samples), _THUMBNAIL_SIDE, _THUMBNAIL_SIDE)


def _mean_difference(first: Look, second: Look) -> float:
    """In levels out of 255."""
    return cv2.norm(first, second, cv2.NORM_L1) / first.size


# A face that turns may show more, so any change counts. A walking body changes in every frame and
# keeps its gender, so it need only be the same person's.
OF_FACES = Reuse(seconds=1, growth=1.2, change=_mean_difference, limit=12)
OF_BODIES = Reuse(seconds=3, growth=1.5, change=lambda *both: float(unlikeness(*both)), limit=0.2)


@dataclass
class _Recent:
    part: Part  # when it was last seen
    look: Look  # when it was estimated
    height: float  # likewise
    time: float  # likewise


class RecentEstimates:
    """The heads or the bodies whose estimates still hold, also if a frame or two missed them."""

    def __init__(self, rule: Reuse) -> None:
        self._rule = rule
        self._recent: list[_Recent] = []

    def reuse(self, parts: Sequence[Part], time: float) -> list[int]:
        """Pass each estimate on to the part that continues it. Returns the others' indices."""
        earlier = [each for each in self._recent if round(time - each.time, 3) < self._rule.seconds]
        heights = sizes(_boxes(parts))[:, 1].tolist()
        looks = [cast(Look, part.look) for part in parts]
        now = [_Recent(*each, time) for each in zip(parts, looks, heights, strict=True)]
        continued = self._continued(now, earlier)
        for index, earlier_index in continued.items():
            before = earlier[earlier_index]
            parts[index].estimate = before.part.estimate
            parts[index].shows_upright_face = before.part.shows_upright_face
            now[index] = replace(before, part=parts[index])
        passed_on = set(continued.values())
        self._recent = now + [each for index, each in enumerate(earlier) if index not in passed_on]
        return [index for index in range(len(parts)) if index not in continued]

    def _continued(self, now: list[_Recent], earlier: list[_Recent]) -> dict[int, int]:
        """For a part in `now`, the earlier one that lay in its place and looked the same."""
        shares = overlaps(_boxes(each.part for each in now), _boxes(each.part for each in earlier))
        fits = np.zeros(shares.shape)
        for row, column in np.argwhere(shares >= _MIN_OVERLAP).tolist():
            if now[row].height > self._rule.growth * earlier[column].height:
                continue
            change = self._rule.change(now[row].look, earlier[column].look)
            fits[row, column] = shares[row, column] * max(self._rule.limit - change, 0)
        pairs = np.transpose(linear_sum_assignment(fits, maximize=True)).tolist()
        return {row: column for row, column in pairs if fits[row, column] > 0}


def _boxes(parts: Iterable[Part]) -> Boxes:
    return as_boxes([part.xyxy for part in parts if part.xyxy])
