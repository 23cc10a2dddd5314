"""Which frames of a video are searched for people. Through the others, their boxes are carried."""

import math
from collections.abc import Callable
from typing import NamedTuple

from curation.core.images import Pixels
from curation.pipeline.detection.detections import Sighting
from curation.pipeline.pipeline import Pipeline
from curation.pipeline.tracking.optical_flow import View, carried
from curation.pipeline.tracking.watching import Seen
from curation.pipeline.video.reader import Frame

# Where carrying fails, the search holds up every later frame. If it fails often, as with a shaking
# camera, the threads search each frame in advance. That changes the speed alone, and no result.
_OFTEN = 0.3  # a share of the recent frames
_RECENT_RATE = 0.1  # the weight of the last frame in that share


class Planned(NamedTuple):
    frame: Frame
    is_due: bool  # for a search


class Prepared(NamedTuple):
    frame: Frame
    is_due: bool
    view: View
    searched: Seen | None


class Searches:
    """One video's. Any thread may `prepare`; `plan` and `seen` take the frames in order."""

    def __init__(self, pipeline: Pipeline, search: Callable[[Pixels], Seen]) -> None:
        self._pipeline = pipeline
        self._search = search
        self._planned_time = -math.inf
        self._due_time = -math.inf
        self._failing = 0.0
        self._last: tuple[list[Sighting], View] | None = None

    def plan(self, frame: Frame) -> Planned:
        """A search is due if the next frame would be too late for it."""
        time = float(frame.time)
        next_time = time + (time - self._planned_time)
        self._planned_time = time
        interval = self._pipeline.search_interval
        is_due = not interval or round(next_time - self._due_time, 2) > interval
        if is_due:
            self._due_time = time
        return Planned(frame, is_due)

    def prepare(self, planned: Planned, must_search: bool) -> Prepared:
        """The work that needs no other frame. `must_search` changes nothing that is `seen`."""
        pixels = planned.frame.pixels
        with self._pipeline.timings("detection"):
            view = View.of(pixels)
        searches = must_search or planned.is_due or self._failing > _OFTEN
        return Prepared(*planned, view, self._search(pixels) if searches else None)

    def seen(self, prepared: Prepared) -> Seen:
        seen = self._carried(prepared) or prepared.searched or self._search(prepared.frame.pixels)
        self._last = (seen.sightings, prepared.view)
        return seen

    def _carried(self, prepared: Prepared) -> Seen | None:
        if prepared.is_due or self._last is None:
            return None
        with self._pipeline.timings("detection"):
            sightings = carried(*self._last, prepared.view)
        self._failing += _RECENT_RATE * ((sightings is None) - self._failing)
        if sightings is None:
            return None
        return Seen(prepared.frame.pixels, sightings, is_carried=True)
