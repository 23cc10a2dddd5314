"""Which sighting continues which person's trail.

These are ByteTrack's passes: sure boxes first, and then faint ones for whoever is left. The cost of
a match is not the boxes' overlap, but motion, size and clothing together.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from curation.core.vision.boxes import as_boxes, shares_in_others
from curation.pipeline.detection.detections import Sighting
from curation.pipeline.tracking.appearance import unlikeness
from curation.pipeline.tracking.track import Clue, Trail

_SURE_SCORE = 0.6  # signs and posts can stay above the minimum score for good, but not above this
_SURE_MARGIN = 0.25  # a lower minimum score takes the sure score down, to this far above it

# How long a trail may go unseen.
_GAP_SECONDS = 0.25  # before it is lost, and only the same clothes continue it
_WALKING_SECONDS = 3  # to be continued wherever the person may have walked to
_UNCONFIRMED_SECONDS = 0.1  # in frames that do not show it
_LEAST_STEPS = 1.5  # between frames; in a time-lapse a trail must last from one to the next

# Costs are about the negative logarithm of a match's likelihood.
_MAX_COST = 12
_MAX_FAINT_COST = 6
_CLOTHING_COST = 20  # of clothes with no colour in common
_MAX_CLOTHING_COST = 9  # so that no change of light ends the trail of someone in view
_UNKNOWN_CLOTHING_COST = 2  # as much as one person's clothes differ from frame to frame
_MAX_UNLIKENESS_WHEN_LOST = 0.25  # nine in ten who return are under it, and few strangers
_SIZE_COST = 1.5
_HEIGHT_NOISE = 0.15  # of the logarithm of a box's height
_HEIGHT_NOISE_BY_HEAD = 0.5  # between a body's, and one that is guessed from a head

_EDGE_MARGIN = 0.1  # of a box's height; a box this near is at the frame's edge
_MAX_COVERED_FOR_COLOURS = 0.2  # the share of a box that lies in another person's
_MAX_COVERED_TO_START = 0.7  # more is a part of that person, unless it has a head of its own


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
        gap_seconds = max(_GAP_SECONDS, _LEAST_STEPS * self._step)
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
        costs = trail.place_cost(tops, is_standing) + size_cost
        clothing_cost = np.full(len(clues), _UNKNOWN_CLOTHING_COST, float)
        if trail.colours is not None and trail.is_lost:
            for index in np.flatnonzero(has_body & (costs < _MAX_COST)).tolist():
                clothing_cost[index] = _returning_cost(trail, clues[index])
        elif trail.colours is not None and has_body.any():
            unlike = unlikeness(trail.colours, colours)
            clothing_cost[has_body] = (_CLOTHING_COST * unlike).clip(max=_MAX_CLOTHING_COST)
        rows.append(costs + clothing_cost)
    return np.array(rows)


def _returning_cost(lost: Trail, clue: Clue) -> float:
    """Other clothes rule a match out, since in a doorway the place says nothing of who it is."""
    unlike = lost.unlikeness_in_any_light(clue)
    return _CLOTHING_COST * unlike if unlike <= _MAX_UNLIKENESS_WHEN_LOST else math.inf


def _covered(clues: Sequence[Clue], followed: list[int]) -> NDArray[np.float32]:
    """The largest share of each box that lies in that of another person who is followed."""
    shares = shares_in_others(as_boxes([clue.sighting.xyxy for clue in clues]))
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
