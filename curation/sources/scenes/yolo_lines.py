"""Which of the numbers after a class in a YOLO file are the box.

    x y w h                       perhaps with a score or a track number, before or after it
    x y w h px py [seen] ...      key points or landmarks; -1 or 0 for one that is not known
    x y x y x y ...               a polygon, perhaps with a score and a track number after it

One line alone can seldom tell, so the lines of a folder are judged together.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

Numbers = Sequence[float]
Edges = tuple[float, float, float, float]  # left, top, right, bottom

_LONGEST_BOX = 6  # numbers: a box, a score and a track
_LONGEST_POSE = 500  # numbers; COCO-WholeBody has 133 points of three
_LARGEST_SHARE = 2  # a box may leave the picture, but a larger number is in pixels
_ROUNDING = 0.02  # by which a box that lies in its picture may seem to leave it
_REACH = 0.65  # of a box's side, from its middle: a key point may lie a little outside


@dataclass(frozen=True)
class LineForm:
    has_boxes: bool = True
    """Whether a line of more than four numbers holds a box, and not a polygon."""
    before: int = 0
    """How many numbers precede the box."""
    after: int = 0
    """How many numbers follow the polygon."""

    @classmethod
    def of(cls, lines: Sequence[Numbers], tasks: Collection[object] = ()) -> Self:
        """The form of these lines, which each have more than four numbers, for these stated tasks.

        Raises:
            ValueError: With a sentence for the user, if they fit two forms.
        """
        are_polygons = "segment" in tasks or "obb" in tasks
        long = [line for line in lines if len(line) > _LONGEST_BOX]
        six = [line for line in lines if len(line) == _LONGEST_BOX]
        if long and not are_polygons and _most(_has_key_points, long):
            return cls()
        if not are_polygons and _are_of_one_length(long):
            if "detect" in tasks or "pose" in tasks:
                return cls(before=_before_box(long))
            raise ValueError(
                f"its lines all have {len(long[0])} numbers after the class, which could be "
                'polygons, or boxes with more after them. Add "task: segment" or "task: detect" '
                "to data.yaml"
            )
        if long or are_polygons:
            return cls(has_boxes=False, after=_after_polygon(long or six))
        has_tracks = any(_are_whole(column) for column in zip(*six, strict=True))
        if six and not has_tracks and len(six) == len(lines) > 1:
            raise ValueError(
                "its lines have six numbers after the class, which could be triangles, or boxes "
                'with two more numbers. Keep only the boxes, or add "task: segment" to data.yaml'
            )
        boxes = lines if has_tracks else [line for line in lines if len(line) < _LONGEST_BOX]
        return cls(has_boxes=has_tracks or not six, before=_before_box(boxes))

    def edges(self, line: Numbers) -> Edges | None:
        """The box in shares of the picture. None if the line is not of this form."""
        if len(line) < 4:
            return None
        if self.has_boxes or len(line) < _LONGEST_BOX:
            start = min(self.before, len(line) - 4)
            x, y, width, height = _as_shares(line[start : start + 4])
            return x - width / 2, y - height / 2, x + width / 2, y + height / 2
        corners = _as_shares(line[: len(line) - self.after])
        if len(corners) % 2:
            return None
        return min(corners[0::2]), min(corners[1::2]), max(corners[0::2]), max(corners[1::2])


def _as_shares(numbers: Numbers) -> Numbers:
    if max(map(abs, numbers)) > _LARGEST_SHARE:
        raise ValueError("the numbers must be shares of the picture, from 0 to 1, not pixels")
    return numbers


def _most(holds: Callable[[Numbers], bool], lines: Sequence[Numbers]) -> bool:
    return 2 * sum(map(holds, lines)) > len(lines)


def _are_of_one_length(lines: Sequence[Numbers]) -> bool:
    """Outlines differ in their number of corners, but for turned boxes, which have four."""
    lengths = set(map(len, lines))
    return len(lines) > 2 and len(lengths) == 1 and not lengths & {8, 9}


def _are_whole(numbers: Numbers) -> bool:
    return all(number.is_integer() for number in numbers)


def _before_box(lines: Sequence[Numbers]) -> int:
    """The box is the first four numbers in a row that most often lie inside the picture."""

    def boxes_inside(start: int) -> int:
        return sum(_is_inside(*line[start : start + 4]) for line in lines if len(line) >= start + 4)

    if lines and _are_whole([line[0] for line in lines]) and not boxes_inside(0):
        return max((1, 2), key=boxes_inside)  # a track number, even if its boxes leave the picture
    return max((0, 1, 2), key=boxes_inside)


def _is_inside(x: float, y: float, width: float, height: float) -> bool:
    farthest = max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2)
    return min(width, height) > 0 and farthest <= 0.5 + _ROUNDING


def _after_polygon(lines: Sequence[Numbers]) -> int:
    if _most(lambda line: len(line) % 2 == 1, lines):
        return 1
    last = [line[-1] for line in lines]
    # A polygon may end at the picture's edge, at 1, but not all of several do.
    has_tracks = _are_whole(last) and min(last, default=0) >= 1 and sum(last) > 1
    return 2 if has_tracks else 0


def _has_key_points(line: Numbers) -> bool:
    """Whether its first four numbers are a box around the others, and it is no outline."""
    if len(line) > _LONGEST_POSE:
        return False
    x, y, width, height, *rest = line

    def is_in_box(point: Numbers) -> bool:
        return abs(point[0] - x) <= _REACH * width and abs(point[1] - y) <= _REACH * height

    for step in (2, 3):
        points = zip(rest[0::step], rest[1::step], strict=False)
        known = [point for point in points if max(point) > 0]
        if not known:
            return True
        if sum(map(is_in_box, known)) >= 0.8 * len(known):
            return not is_in_box((width, height)) or _crosses_itself(line)
    return False


def _crosses_itself(line: Numbers) -> bool:
    starts = np.reshape(line[: len(line) // 2 * 2], (-1, 2))
    ends = np.roll(starts, -1, axis=0)
    along = (ends - starts)[:, None]

    def side(points: np.ndarray) -> np.ndarray:
        """For each edge and each point, on which side of the edge the point is."""
        offsets = points[None] - starts[:, None]
        return np.asarray(along[..., 0] * offsets[..., 1] - along[..., 1] * offsets[..., 0])

    straddles = side(starts) * side(ends) < 0
    return bool((straddles & straddles.T).any())
