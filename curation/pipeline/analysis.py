"""What is done to each frame of a video, whether it comes from a file or from a stream."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from curation.core.images import Pixels
from curation.core.vision.boxes import Boxes
from curation.core.workers import Workers, cores
from curation.pipeline.estimation.person import Person
from curation.pipeline.output.blurring import Hider, heads_or_tops
from curation.pipeline.output.drawing import annotate
from curation.pipeline.output.saved_shots import ShotFolder, TrackShots
from curation.pipeline.output.summary import Predicted, count_person
from curation.pipeline.pipeline import Pipeline
from curation.pipeline.tracking.estimate_cache import EstimateCache
from curation.pipeline.tracking.search_schedule import FrameSearch, SearchSchedule
from curation.pipeline.tracking.track import Track
from curation.pipeline.tracking.tracker import Tracker
from curation.pipeline.video.reader import Frame

_MAX_THREADS = 8  # each has a few frames in memory


@contextmanager
def frame_workers() -> Iterator[Workers]:
    """Each core works on a frame of its own, so OpenCV's own threads would only get in the way."""
    slots = min(cores(), _MAX_THREADS)
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with ThreadPoolExecutor(slots) as threads:
            yield Workers(threads, slots)
    finally:
        cv2.setNumThreads(opencv_threads)


@dataclass
class Job:
    """One call of `predict`: what is wanted, and what has been done so far."""

    pipeline: Pipeline
    done: Predicted
    track: bool
    blur: bool
    shot_folders: list[ShotFolder]
    started: float = field(default_factory=time.perf_counter)
    _largest_frame: int = 0  # pixels

    def heads_to_hide(self, pixels: Pixels) -> Boxes | None:
        """Besides those of the people found. None if nothing is hidden."""
        return self.pipeline.possible_heads(pixels) if self.blur else None

    def count_frame(self, pixels: Pixels, is_picture: bool) -> None:
        self.done.frames += 1
        height, width = pixels.shape[:2]
        if height * width > self._largest_frame:
            self._largest_frame = height * width
            self.done.search_cost = self.pipeline.search_cost(height, width, is_picture)


class Analysis:
    """One video's frames. Any thread may `prepare`; the rest is called in the frames' order.

    `write` takes each annotated frame. With `blur`, those come a little after their records.
    """

    def __init__(
        self,
        job: Job,
        frames_a_second: float,
        shots: Sequence[TrackShots],
        write: Callable[[Frame], None],
    ) -> None:
        self._frames = 0
        self._job = job
        self._shots = shots
        self._write = write
        self._tracker = Tracker(job.pipeline, frames_a_second) if job.track else None
        self._estimates = EstimateCache(job.pipeline)  # a tracker has its own
        self._schedule = SearchSchedule(job.pipeline, doubtful=job.track)
        self._hider = Hider()

    def plan(self, frame: Frame) -> FrameSearch:
        return self._schedule.plan(frame)

    def prepare(self, search: FrameSearch) -> FrameSearch:
        heads = self._job.heads_to_hide(search.frame.pixels)
        self._schedule.prepare(search, must_search=heads is not None)
        if heads is not None:
            # Carried boxes lag a little, and lack whoever has just come out from behind another.
            sure = [each for each in search.detections or () if not each.is_doubtful]
            people = list(map(self._job.pipeline.person, sure))
            search.heads_to_hide = np.vstack([heads, heads_or_tops(people)])
        return search

    def conclude(self, search: FrameSearch, **about: object) -> list[dict[str, Any]]:
        """The records of the frame's people, which begin with `about`."""
        pixels = search.frame.pixels
        shown_time = round(float(search.frame.time), 4)
        people = self._people(search)
        with self._job.pipeline.timings("other"):
            after_a_break = self._tracker.tracks_after_a_break() if self._tracker else set()
            for shots in self._shots:
                shots.start_anew(after_a_break)
                if not search.is_carried:  # such boxes are not exact enough to train on
                    shots.offer(pixels, people, self._frames, shown_time)
            place = {**about, "frame": self._frames, "time": shown_time}
            records = [place | person.record() for person in people]
            ready = [(search.frame, people)]
            if search.heads_to_hide is not None:
                ready = self._hider.add(search.frame, people, search.view, search.heads_to_hide)
        self._annotate(ready)
        self._frames += 1
        self._job.count_frame(pixels, is_picture=False)
        return records

    def finish(self) -> list[Track]:
        """Write the frames that still wait, and end every track."""
        self._annotate(self._hider.finish())
        return self.ended_tracks(math.inf)

    def ended_tracks(self, now: float | None = None) -> list[Track]:
        """Those since the last call. Their people are counted, and their shots saved.

        Args:
            now: The present, if no frames are coming.
        """
        if self._tracker is None:
            return []
        tracks = self._tracker.finished(now)
        for track in tracks:
            for shots in self._shots:
                shots.save(track)
            if track.is_a_person and self._job.done.people:
                count_person(self._job.done.people, track.estimate())
        return tracks

    def _people(self, search: FrameSearch) -> list[Person]:
        pixels = search.frame.pixels
        seconds = float(search.frame.time)
        detections = self._schedule.finish(search)
        if self._tracker:
            return self._tracker.update(
                pixels, detections, self._frames, seconds, search.is_carried
            )
        return self._estimates.people(pixels, detections, seconds, search.is_carried)

    def _annotate(self, frames: list[tuple[Frame, list[Person]]]) -> None:
        for frame, people in frames:
            with self._job.pipeline.timings("other"):
                annotate(frame.pixels, people)
            self._write(frame)
