"""What the pipeline asks of a detector, be it ours or the user's."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from curation.core.errors import UsageError
from curation.core.images import Pixels
from curation.core.scenes import CLASSES, PERSON
from curation.core.vision.boxes import Boxes, as_boxes, clip, sizes

_MIN_SIDE = 2  # pixels of a box inside the picture


@runtime_checkable
class Detector(Protocol):
    """Finds people in a picture. Any object with these two members is one.

    Attributes:
        finds_heads: Whether it finds heads too. If not, the face detector looks for them.
    """

    finds_heads: bool

    def __call__(
        self, pixels: Pixels, min_score: float, side: int, /
    ) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        """The boxes and their scores under `"person"`, and with `finds_heads` under `"head"` too.

        A box is its left, top, right and bottom in the picture's pixels, and a score is from 0
        to 1. Several threads call this at once.

        Args:
            pixels: The picture as uint8 RGB, of shape (height, width, 3). It must not be changed.
            min_score: Boxes with a lower score are not used.
            side: The length to scale the picture's longer side to. A detector may ignore it.
        """


class ScoredBoxes(NamedTuple):
    xyxy: Boxes
    scores: NDArray[np.float32]

    def where(self, rows: NDArray[np.bool_] | list[int]) -> "ScoredBoxes":
        return ScoredBoxes(self.xyxy[rows], self.scores[rows])

    def joined(self, others: "ScoredBoxes") -> "ScoredBoxes":
        xyxy = np.vstack([self.xyxy, others.xyxy])
        return ScoredBoxes(xyxy, np.hstack([self.scores, others.scores]))

    def inside(self, pixels: Pixels) -> "ScoredBoxes":
        """Clipped to the picture, without those of which next to nothing is left."""
        xyxy = clip(self.xyxy, pixels.shape[1], pixels.shape[0])
        return ScoredBoxes(xyxy, self.scores).where(sizes(xyxy).min(axis=1) >= _MIN_SIDE)


def classes_of(detector: Detector) -> tuple[str, ...]:
    return CLASSES if detector.finds_heads else (PERSON,)


def run_detector(
    detector: Detector, pixels: Pixels, min_score: float, side: int
) -> dict[str, ScoredBoxes]:
    """The boxes of each class that it finds, which are inside the picture and score enough."""
    answer = detector(pixels, min_score, side)
    found = {}
    for name in classes_of(detector):
        boxes = _boxes_in(answer, name)
        found[name] = boxes.where(boxes.scores >= min_score).inside(pixels)
    return found


def _boxes_in(answer: Mapping[str, tuple[ArrayLike, ArrayLike]], name: str) -> ScoredBoxes:
    expected = f'The detector must return {{"{name}": (boxes, scores)}}'
    try:
        xyxy, scores = (np.asarray(each, np.float32) for each in answer[name])
    except (LookupError, TypeError, ValueError) as error:
        raise UsageError(f"{expected}; reading its answer gave {error!r}.") from error
    if scores.ndim != 1 or (xyxy.shape != (len(scores), 4) and (xyxy.size or scores.size)):
        raise UsageError(
            f"{expected} of the shapes (n, 4) and (n,); got {xyxy.shape} and {scores.shape}."
        )
    if not ((scores >= 0) & (scores <= 1)).all():
        raise UsageError(f"{expected} with scores from 0 to 1; got {scores}.")
    boxes = as_boxes(xyxy)
    if not (sizes(boxes) >= 0).all():
        raise UsageError(f"{expected} with boxes as left, top, right, bottom; got {boxes}.")
    return ScoredBoxes(boxes, scores)
