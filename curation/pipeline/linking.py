"""Which sighting continues which person's trail.

These are ByteTrack's passes: sure boxes first, and then faint ones for whoever is left. The cost of
a match is not the boxes' overlap, but motion, size and clothing together.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from curation.core.vision.boxes import areas, as_boxes, intersections
from curation.pipeline.clothing import Colours, unlikeness
from curation.pipeline.motion import Motion
from curation.pipeline.sightings import Sighting

_SURE_SCORE = 0.6  # signs and posts can stay above the minimum score for good, but not above this
_SURE_MARGIN = 0.25  # a lower minimum score takes the sure score down, to this far above it
_CONFIRM_SECONDS = 0.3  # between a new trail's first and last sure sighting

GAP_SECONDS = 0.25  # unseen for longer, a person may have given way to another

# How long a trail waits to be continued.
_WALKING_SECONDS = 3  # wherever the person may have walked to
_STANDING_SECONDS = 15  # where the person was last seen, and may be standing behind something
_LEFT_SECONDS = 0.7  # if it ended at the frame's edge, where the next to come is someone else
_UNCONFIRMED_SECONDS = 0.1  # in frames that do not show it
_LEAST_STEPS = 1.5  # between frames; in a time-lapse a trail must last from one to the next

# Costs are about the negative logarithm of a match's likelihood.
_MAX_COST = 12
_MAX_FAINT_COST = 6
_CLOTHING_COST = 20  # of clothes with no colour in common
_MAX_CLOTHING_COST = 9  # so that a change of light alone ends no trail
_MAX_UNLIKENESS_WHEN_LOST = 0.25  # nine in ten who return are under it, and few strangers
_UNKNOWN_CLOTHING_COST = 2  # as much as one person's clothes differ from frame to frame
_STANDING_COST = 5  # of coming out after a long time, just where one was last seen
_STANDING_REACH = 0.5  # heights from there, for a cost of 1 more
_SIZE_COST = 1.5
_HEIGHT_NOISE = 0.15  # of the logarithm of a box's height
_HEIGHT_NOISE_BY_HEAD = 0.5  # between a body's, and one that is guessed from a head

_HEADS_TALL = 6  # a body, where only the head was found
_EDGE_MARGIN = 0.1  # of a box's height; a box this near is at the frame's edge
_HEIGHT_RATE = 0.3  # the share of a new sighting in a trail's height
_COLOUR_RATE = 0.1  # and in its colours
_MAX_COVERED_FOR_COLOURS = 0.2  # the share of a box that lies in another person's
_MAX_COVERED_TO_START = 0.7  # more is a part of that person, unless it has a head of its own


class Clue(NamedTuple):
    """What a sighting tells of who it is."""

    sighting: Sighting

    @property
    def colours(self) -> Colours | None:
        """None without a body."""
        return self.sighting.body.look

    @property
    def top(self) -> tuple[float, float]:
        """The middle of the top edge, which is the same for head and body, and seldom hidden."""
        left, top, right, _ = self.sighting.xyxy
        return (left + right) / 2, top

    @property
    def height(self) -> float:
        _, top, _, bottom = self.sighting.xyxy
        heads = 1 if self.sighting.body.xyxy else _HEADS_TALL
        return max(bottom - top, 1) * heads


class Trail:
    """Where one person is, and what they look like. Until it is confirmed it may be nobody."""

    def __init__(self, clue: Clue, time: float) -> None:
        self.motion = Motion(clue.top, time)
        self.height = clue.height
        self.colours = clue.colours
        self.last_time = time
        self.is_confirmed = False
        self.is_at_edge = False
        self.is_lost = False  # unseen for longer than a gap
        self._first_top = np.array(clue.top, float)
        self._last_top = np.array(clue.top, float)
        self._clear_sightings = 1
        self._first_sure_time: float | None = None

    @property
    def patience(self) -> float:
        """The seconds that it waits to be continued."""
        return _LEFT_SECONDS if self.is_at_edge else _STANDING_SECONDS

    def place_cost(self, tops_xy: NDArray[np.float64], is_standing: bool) -> NDArray[np.float64]:
        if not is_standing:
            return self.motion.cost(tops_xy, self.height)
        distances = np.linalg.norm(tops_xy - self._last_top, axis=1) / self.height
        return np.asarray(_STANDING_COST + (distances / _STANDING_REACH) ** 2)

    def shift(self, by_xy: tuple[float, float]) -> None:
        """Take in that the whole scene has moved in the frame."""
        self.motion.shift(by_xy)
        self._first_top += by_xy
        self._last_top += by_xy

    def follow(self, clue: Clue, time: float, is_clear: bool) -> None:
        """Take in a sighting. Only a clear one shows the person's own colours."""
        self.last_time = time
        self.is_lost = False
        self._last_top = np.array(clue.top, float)
        self.motion.correct(clue.top)
        if self.colours is None:  # only the head has been seen
            self.colours = clue.colours
            self.height = clue.height
        elif clue.colours is not None:
            self.height += _HEIGHT_RATE * (clue.height - self.height)
            if is_clear:
                self._clear_sightings += 1
                rate = max(_COLOUR_RATE, 1 / self._clear_sightings)
                self.colours = self.colours + rate * (clue.colours - self.colours)

    def confirm(self, clue: Clue, time: float, is_sure: bool) -> None:
        """It is a person once it has been sure for a moment, or has walked its own height."""
        if is_sure:
            if self._first_sure_time is None:
                self._first_sure_time = time
            self.is_confirmed |= round(time - self._first_sure_time, 3) >= _CONFIRM_SECONDS
        self.is_confirmed |= math.dist(clue.top, self._first_top) >= self.height


class Linker:
    """The trails of one video, which go by the frames' times."""

    def __init__(self, frames_a_second: float, min_score: float) -> None:
        self.trails: list[Trail] = []
        self._last_time: float | None = None
        self._step = 1 / frames_a_second  # seconds between the last two frames
        self._sure_score = max(min(_SURE_SCORE, min_score + _SURE_MARGIN), min_score)

    def end_trails(self, time: float) -> list[Trail]:
        """Remove and return the trails that can no longer be continued at this time."""
        least_patience = _LEAST_STEPS * self._step
        ended = [
            trail
            for trail in self.trails
            if round(time - trail.last_time, 3) > max(trail.patience, least_patience)
        ]
        self.trails = [trail for trail in self.trails if trail not in ended]
        return ended

    def link(
        self, clues: Sequence[Clue], time: float, frame_size: Sequence[int]
    ) -> dict[int, Trail]:
        """The trail that each clue continues or starts, by the clue's index."""
        # By the step before this one, since frames that are lost make a gap too.
        gap_seconds = max(GAP_SECONDS, _LEAST_STEPS * self._step)
        if self._last_time is not None:
            self._step = time - self._last_time
        self._last_time = time
        for trail in self.trails:
            trail.motion.predict(time)
            trail.is_lost |= time - trail.last_time > gap_seconds
        linked = self._match(clues, time)
        covered = _covered(clues, list(linked))
        for index, clue in enumerate(clues):
            is_sure = self._is_sure(clue.sighting)
            if index in linked:
                is_clear = is_sure and covered[index] < _MAX_COVERED_FOR_COLOURS
                linked[index].follow(clue, time, is_clear)
            elif _may_start(clue.sighting, covered[index]):
                linked[index] = Trail(clue, time)
                self.trails.append(linked[index])
            else:
                continue
            linked[index].confirm(clue, time, is_sure)
            linked[index].is_at_edge = _is_at_edge(clue.sighting, *frame_size)
        self.trails = [
            trail
            for trail in self.trails
            if trail.is_confirmed or round(time - trail.last_time, 3) <= _UNCONFIRMED_SECONDS
        ]
        return linked

    def _is_sure(self, sighting: Sighting) -> bool:
        return sighting.score >= self._sure_score or bool(sighting.head.xyxy and sighting.body.xyxy)

    def _match(self, clues: Sequence[Clue], time: float) -> dict[int, Trail]:
        if not clues or not self.trails:
            return {}
        hidden_seconds = np.array([time - trail.last_time for trail in self.trails])
        is_standing = hidden_seconds > max(_WALKING_SECONDS, _LEAST_STEPS * self._step)
        costs = _costs(self.trails, is_standing.tolist(), clues)
        is_confirmed = np.array([trail.is_confirmed for trail in self.trails])
        is_sure = np.array([self._is_sure(clue.sighting) for clue in clues])
        is_doubtful = np.array([clue.sighting.is_doubtful for clue in clues])
        passes = [
            (is_confirmed & ~is_standing, is_sure, _MAX_COST),
            (is_confirmed & ~is_standing, ~is_sure, _MAX_FAINT_COST),
            (is_confirmed & is_standing, is_sure, _MAX_COST),
            (~is_confirmed, ~is_doubtful, _MAX_COST),
        ]
        linked = {}
        for rows, columns, max_cost in passes:
            allowed = np.where(np.outer(rows, columns), costs.clip(max=max_cost), max_cost)
            for row, column in np.transpose(linear_sum_assignment(allowed)).tolist():
                if allowed[row, column] < max_cost:
                    linked[column] = self.trails[row]
                    costs[row, :] = np.inf
                    costs[:, column] = np.inf
        return linked


def _costs(
    trails: Sequence[Trail], standing: Sequence[bool], clues: Sequence[Clue]
) -> NDArray[np.float64]:
    """A row for each trail, and a column for each clue."""
    tops = np.array([clue.top for clue in clues])
    heights = np.array([clue.height for clue in clues])
    has_body = np.array([clue.colours is not None for clue in clues])
    colours = np.array([clue.colours for clue in clues if clue.colours is not None])
    rows = []
    for trail, is_standing in zip(trails, standing, strict=True):
        is_same_part = has_body == (trail.colours is not None)
        noise = np.where(is_same_part, _HEIGHT_NOISE, _HEIGHT_NOISE_BY_HEAD)
        growth = np.log(heights / trail.height) / noise
        size_cost = _SIZE_COST * np.log1p(growth**2)  # mild, as half a body is often hidden
        clothing_cost = np.full(len(clues), _UNKNOWN_CLOTHING_COST, float)
        if trail.colours is not None and has_body.any():
            clothing_cost[has_body] = _clothing_cost(
                unlikeness(trail.colours, colours), trail.is_lost
            )
        rows.append(trail.place_cost(tops, is_standing) + size_cost + clothing_cost)
    return np.array(rows)


def _clothing_cost(unlike: NDArray[np.float32], is_lost: bool) -> NDArray[np.float32]:
    cost = (_CLOTHING_COST * unlike).clip(max=_MAX_CLOTHING_COST)
    if is_lost:  # in a doorway, the place says nothing of who it is
        cost[unlike > _MAX_UNLIKENESS_WHEN_LOST] = np.inf
    return cost


def _covered(clues: Sequence[Clue], followed: list[int]) -> NDArray[np.float32]:
    """The largest share of each box that lies in that of another person who is followed."""
    xyxy = as_boxes([clue.sighting.xyxy for clue in clues])
    shares = intersections(xyxy, xyxy) / areas(xyxy).clip(1)[:, None]
    np.fill_diagonal(shares, 0)
    return np.asarray(shares[:, followed].max(axis=1, initial=0))


def _may_start(sighting: Sighting, covered: float) -> bool:
    if sighting.is_doubtful:
        return False
    return covered < _MAX_COVERED_TO_START or sighting.head.xyxy is not None


def _is_at_edge(sighting: Sighting, height: int, width: int) -> bool:
    left, top, right, bottom = sighting.xyxy
    gaps = [left, width - right]
    # A close-up touches the top and the bottom without leaving.
    if bottom - top < height / 2:
        gaps += [top, height - bottom]
    return min(gaps) < _EDGE_MARGIN * (bottom - top)
