"""Hiding heads, in a video also while the detectors have lost them."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.images import Pixels
from curation.core.vision.boxes import Box, Boxes, as_boxes, clip, intersections, sizes
from curation.core.vision.framing import resize
from curation.pipeline.detection.faces import likely_heads
from curation.pipeline.estimation.person import Person
from curation.pipeline.tracking.optical_flow import View, shifts_of
from curation.pipeline.video.reader import Frame

_SECONDS_BEFORE = 0.5  # a head is found; the frames of this time wait in memory
_SECONDS_AFTER = 1.5  # it was last seen
_MAX_WAITING = 120  # frames, whatever their timestamps say
_FOUND_AGAIN = 0.8  # the share of a lost head that a found one must cover to take its place
_BLOCKS = 4  # across a hidden head
_MARGIN = 0.1  # around a hidden head, as a share of its height


def heads_or_tops(people: list[Person]) -> Boxes:
    """Each one's head, or the top of a body whose head was not found."""
    return as_boxes([person.head_xyxy or _top_of(person.xyxy) for person in people])


def _top_of(body: Box) -> Box:
    left, top, right, _ = body
    return left, top, right, float(likely_heads(as_boxes(body))[0, 3])


def pixelate(pixels: Pixels, heads_xyxy: Boxes) -> None:
    for left, top, right, bottom in heads_xyxy.tolist():
        margin = _MARGIN * (bottom - top)
        widened = (left - margin, top - margin, right + margin, bottom + margin)
        inside = clip(widened, pixels.shape[1], pixels.shape[0])[0]
        left, top, right, bottom = inside.round().astype(int)
        head = pixels[top:bottom, left:right]
        if head.size:
            blocks = resize(head, _BLOCKS, _BLOCKS)
            head[:] = cv2.resize(blocks, head.shape[1::-1], interpolation=cv2.INTER_NEAREST)


class _Heads(NamedTuple):
    """Heads that are followed away from the frames in which they were found. A row each."""

    found_xyxy: Boxes
    found_time: NDArray[np.float64]
    xyxy: Boxes  # where they have been followed to
    step_xy: NDArray[np.float32]  # their last move

    @classmethod
    def found(cls, xyxy: Boxes, time: float) -> "_Heads":
        return cls(xyxy, np.full(len(xyxy), time), xyxy, np.zeros((len(xyxy), 2), np.float32))

    @property
    def ways_xyxy(self) -> Boxes:
        """Following can stick to what passes in front, so all of a head's way is hidden."""
        corners = np.minimum(self.found_xyxy, self.xyxy), np.maximum(self.found_xyxy, self.xyxy)
        return as_boxes(np.hstack([corners[0][:, :2], corners[1][:, 2:]]))

    def followed(self, start: View, end: View) -> "_Heads":
        """One that cannot be followed goes on as it last moved."""
        if start.frame_size != end.frame_size:
            scale = np.tile(np.divide(end.frame_size, start.frame_size, dtype=np.float32), 2)
            return self._replace(found_xyxy=self.found_xyxy * scale, xyxy=self.xyxy * scale)
        shifts = shifts_of(self.xyxy, start, end)
        steps = np.where(np.isnan(shifts), self.step_xy, shifts)
        return self._replace(xyxy=self.xyxy + np.tile(steps, 2), step_xy=steps)

    def not_among(self, found_xyxy: Boxes) -> "_Heads":
        covered = intersections(self.xyxy, found_xyxy).max(axis=1, initial=0)
        return self.where(covered < _FOUND_AGAIN * sizes(self.xyxy).prod(axis=1))

    def where(self, is_kept: NDArray[np.bool_]) -> "_Heads":
        return _Heads._make(column[is_kept] for column in self)

    def joined(self, others: "_Heads") -> "_Heads":
        columns: Iterable[Any] = zip(self, others, strict=True)
        return _Heads._make(np.concatenate(both) for both in columns)


@dataclass
class _Waiting:
    frame: Frame
    people: list[Person]
    view: View
    found_xyxy: Boxes
    lost_xyxy: list[Boxes]  # the ways of heads that were found in other frames


class Hider:
    """Takes one video's frames in order, and gives them back a little later with heads hidden.

    A head is followed back and forth from each frame in which it is found, until it meets itself
    or its time is over. However far apart the frames are, it reaches the one on either side.
    """

    def __init__(self) -> None:
        self._waiting: deque[_Waiting] = deque()
        self._heads = _Heads.found(as_boxes([]), 0)

    def add(
        self, frame: Frame, people: list[Person], view: View, other_heads_xyxy: Boxes
    ) -> list[tuple[Frame, list[Person]]]:
        """The frames that no later one can change any more, each with its people."""
        found_xyxy = as_boxes(np.vstack([other_heads_xyxy, heads_or_tops(people)]))
        newest = _Waiting(frame, people, view, found_xyxy, [])
        found = _Heads.found(found_xyxy, float(frame.time))
        if self._waiting:
            found = self._follow_back(found, view)
            found = found.joined(self._follow_on(newest))
        self._heads = found
        self._waiting.append(newest)
        ready = []
        while (
            frame.time - self._waiting[0].frame.time >= _SECONDS_BEFORE
            or len(self._waiting) > _MAX_WAITING
        ):
            ready.append(self._release())
        return ready

    def finish(self) -> list[tuple[Frame, list[Person]]]:
        return [self._release() for _ in range(len(self._waiting))]

    def _follow_back(self, found: _Heads, view: View) -> _Heads:
        """Hide them in the waiting frames, and return them with the move that brought them."""
        heads = found
        for earlier in reversed(self._waiting):
            heads = heads.followed(view, earlier.view)
            if earlier is self._waiting[-1]:
                found = found._replace(step_xy=-heads.step_xy)
            heads = heads.not_among(earlier.found_xyxy)
            earlier.lost_xyxy.append(heads.ways_xyxy)
            view = earlier.view
        return found

    def _follow_on(self, newest: _Waiting) -> _Heads:
        """Hide the earlier heads that the newest frame lacks, and return them."""
        last = self._waiting[-1]
        is_recent = float(last.frame.time) - self._heads.found_time < _SECONDS_AFTER
        heads = self._heads.where(is_recent).followed(last.view, newest.view)
        lost = heads.not_among(newest.found_xyxy)
        newest.lost_xyxy.append(lost.ways_xyxy)
        return lost

    def _release(self) -> tuple[Frame, list[Person]]:
        oldest = self._waiting.popleft()
        pixelate(oldest.frame.pixels, np.vstack([oldest.found_xyxy, *oldest.lost_xyxy]))
        return oldest.frame, oldest.people
