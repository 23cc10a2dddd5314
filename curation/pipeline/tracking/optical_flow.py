"""Moving people's boxes along with the picture, which takes a small part of a search's time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.images import Pixels
from curation.core.vision.boxes import Boxes, as_boxes, clip, sizes
from curation.core.vision.faces import scaled_to
from curation.pipeline.detection.detections import Detection, Part
from curation.pipeline.detection.yolox import default_side

# The points that are followed, as shares of a box. Its rim is background, and legs swing.
_POINTS_XY = np.array(
    [(x, y) for x in (0.35, 0.5, 0.65) for y in (0.15, 0.3, 0.45, 0.6)], np.float32
)
_WINDOW = (9, 9)  # pixels of the view around a point
_MAX_ROUND_TRIP = 1  # pixels of the view, between a point and where following it back leads
_LEAST_POINTS = 3
_MAX_LOST_SHARE = 0.2  # of the people
EDGE = 0.02  # of a box's height; a box this near to the frame's edge is cut off by it

_CELL = 8  # pixels of the view; the smallest person who can be found fills about six cells
_CELL_CHANGE = 30  # levels out of 255
_LEAST_NEW_CELLS = 4


class View(NamedTuple):
    """A frame in grey, at about the size at which the detector sees it."""

    grey: NDArray[np.uint8]
    cells: NDArray[np.uint8]  # the mean level of each
    frame_size: tuple[int, int]  # width and height

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        height, width = pixels.shape[:2]
        small = scaled_to(pixels, default_side(height, width, thorough=False))
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        columns, rows = (max(side // _CELL, 1) for side in grey.shape[::-1])
        cells = cv2.resize(grey, (columns, rows), interpolation=cv2.INTER_AREA)
        return cls(np.asarray(grey, np.uint8), np.asarray(cells, np.uint8), (width, height))


def carried(detections: Sequence[Detection], before: View, now: View) -> list[Detection] | None:
    """The detections of the frame before, where they are now. None if it takes a search to tell."""
    if before.frame_size != now.frame_size:
        return None
    parts = [each.body for each in detections] + [each.head for each in detections]
    bodies, heads = np.split(_shifts(parts, before, now), 2)
    # A part that cannot be followed goes with the other.
    bodies = np.where(np.isnan(bodies), heads, bodies)
    heads = np.where(np.isnan(heads), bodies, heads)
    is_lost = np.isnan(bodies[:, 0])
    is_sure = np.array([not each.is_doubtful for each in detections], bool)
    if is_lost[is_sure].sum() > _MAX_LOST_SHARE * is_sure.sum():
        return None
    moved = [
        _moved(detections[index], heads[index], bodies[index], now.frame_size)
        for index in np.flatnonzero(~is_lost).tolist()
    ]
    moved = [each for each in moved if each.body.xyxy or each.head.xyxy]
    if _shows_something_new(before, now, as_boxes([each.xyxy for each in (*detections, *moved)])):
        return None
    return sorted(moved, key=lambda detection: detection.xyxy)


def _shifts(parts: Sequence[Part], before: View, now: View) -> NDArray[np.float32]:
    """As `shifts_of`, and NaN for a part that has no box."""
    shifts = np.full((len(parts), 2), np.nan, np.float32)
    rows = [index for index, part in enumerate(parts) if part.xyxy]
    shifts[rows] = shifts_of(as_boxes([part.xyxy for part in parts if part.xyxy]), before, now)
    return shifts


def shifts_of(xyxy: Boxes, before: View, now: View) -> NDArray[np.float32]:
    """How far what is in each box moved across and down. NaN if it cannot be followed."""
    shifts = np.full((len(xyxy), 2), np.nan, np.float32)
    if not len(xyxy):
        return shifts
    scale = np.divide(now.grey.shape[::-1], now.frame_size, dtype=np.float32)
    starts = (xyxy[:, None, :2] + _POINTS_XY * sizes(xyxy)[:, None]) * scale
    ends = _followed(starts, before, now)
    round_trips = np.linalg.norm(_followed(np.nan_to_num(ends), now, before) - starts, axis=2)
    is_inside = ((ends >= 0) & (ends < now.grey.shape[::-1])).all(axis=2)
    is_good = is_inside & (round_trips < _MAX_ROUND_TRIP)
    for row, (moves, good) in enumerate(zip((ends - starts) / scale, is_good, strict=True)):
        if good.sum() >= _LEAST_POINTS:
            shifts[row] = np.median(moves[good], axis=0)
    return shifts


def _followed(points_xy: NDArray[np.float32], start: View, end: View) -> NDArray[np.float32]:
    """Where the points of one view lie in the other. NaN for those that are not found."""
    flat = points_xy.reshape(-1, 2)
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        start.grey, end.grey, flat, flat.copy(), winSize=_WINDOW
    )
    return np.where(status == 1, found, np.nan).reshape(points_xy.shape)


def _moved(
    detection: Detection,
    head_shift: NDArray[np.float32],
    body_shift: NDArray[np.float32],
    frame_size: tuple[int, int],
) -> Detection:
    head = _moved_part(detection.head, head_shift, frame_size)
    body = _moved_part(detection.body, body_shift, frame_size)
    face = detection.face.moved(shift=head_shift) if detection.face and head.xyxy else None
    return replace(detection, head=head, body=body, face=face)


def _moved_part(part: Part, shift_xy: NDArray[np.float32], frame_size: tuple[int, int]) -> Part:
    if part.xyxy is None:
        return Part()
    corners = np.reshape(part.xyxy, (2, 2))
    moved = corners + shift_xy
    # Whoever the frame cuts off reaches further than their box, so that side stays at the edge.
    to_edges = np.abs(corners - [(0, 0), frame_size])
    is_cut_off = to_edges < EDGE * (corners[1, 1] - corners[0, 1])
    widest = [np.minimum(corners[0], moved[0]), np.maximum(corners[1], moved[1])]
    inside = clip(np.where(is_cut_off, widest, moved), *frame_size)[0]
    left, top, right, bottom = (round(edge, 1) for edge in inside.tolist())
    if left == right or top == bottom:  # it has left the frame
        return Part()
    return Part((left, top, right, bottom), part.score, look=part.look)


def _shows_something_new(before: View, now: View, people_xyxy: Boxes) -> bool:
    """Whether the picture has changed where nobody was or is."""
    is_changed = cv2.absdiff(before.cells, now.cells) > _CELL_CHANGE
    scale = np.divide(now.cells.shape[::-1], now.frame_size)
    with_margin = people_xyxy * np.tile(scale, 2) + (-1, -1, 2, 2)
    for left, top, right, bottom in with_margin.clip(0).astype(int).tolist():
        is_changed[top:bottom, left:right] = False
    return bool(is_changed.sum() >= _LEAST_NEW_CELLS)
