"""What a tracker knows of one person: where they are, and what they look like."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from curation.core.images import Pixels
from curation.pipeline.detection.detections import Sighting
from curation.pipeline.tracking.appearance import Colours, colours_of, unlikeness
from curation.pipeline.tracking.kalman import Motion

_CONFIRM_SECONDS = 0.3  # between a new trail's first and last sure sighting

# How long a trail waits to be continued.
_STANDING_SECONDS = 15  # where the person was last seen, and may be standing behind something
_LEFT_SECONDS = 0.7  # if it ended at the frame's edge, where the next to come is someone else
_STANDING_COST = 5  # of coming out after a long time, just where one was last seen
_STANDING_REACH = 0.5  # heights from there, for a cost of 1 more

# After either of these, the trail may go on with another person, though it was not lost.
_BREAK_SECONDS = 1  # between two frames
_BREAK_UNLIKENESS = 0.45

_OTHER_LIGHTS = (0.65, 0.8, 1.25, 1.55)  # times the brightness, as for someone now in the shade
_OTHER_LIGHT_UNLIKENESS = 0.05  # more; in another light, black and grey look alike

_HEADS_TALL = 6  # a body, where only the head was found
_HEIGHT_RATE = 0.3  # the share of a new sighting in a trail's height
_COLOUR_RATE = 0.1  # and in its colours


@dataclass
class Clue:
    """What a sighting tells of who it is."""

    sighting: Sighting
    pixels: Pixels  # the whole frame

    @property
    def colours(self) -> Colours | None:
        """None without a body."""
        return self.sighting.body.look

    @cached_property
    def colours_in_other_lights(self) -> Colours:
        xyxy = self.sighting.xyxy
        return np.array([colours_of(self.pixels, xyxy, light) for light in _OTHER_LIGHTS])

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
        self.is_lost = False
        self.had_a_break = False  # just before its last sighting, which may thus be a stranger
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

    def unlikeness(self, clue: Clue) -> float:
        """Of the clothes; 0 if either shows none."""
        if self.colours is None or clue.colours is None:
            return 0
        return float(unlikeness(self.colours, clue.colours))

    def unlikeness_in_any_light(self, clue: Clue) -> float:
        if self.colours is None or clue.colours is None:
            return 0
        least = float(unlikeness(self.colours, clue.colours_in_other_lights).min())
        return min(self.unlikeness(clue), least + _OTHER_LIGHT_UNLIKENESS)

    def shift(self, by_xy: tuple[float, float]) -> None:
        """Take in that the whole scene has moved in the frame."""
        self.motion.shift(by_xy)
        self._first_top += by_xy
        self._last_top += by_xy

    def follow(self, clue: Clue, time: float, is_clear: bool) -> None:
        """Take in a sighting. Only a clear one shows the person's own colours."""
        is_late = self.is_lost or time - self.last_time > _BREAK_SECONDS
        self.had_a_break = is_late or self.unlikeness(clue) > _BREAK_UNLIKENESS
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
