"""Following people through a video, so that each gets one steadied estimate."""

import math
from typing import Any

from curation.core.images import Pixels
from curation.core.vision.boxes import as_boxes
from curation.pipeline.detection.detections import Sighting
from curation.pipeline.estimation.ages import MeanAge
from curation.pipeline.estimation.person import Person
from curation.pipeline.pipeline import Pipeline
from curation.pipeline.tracking.camera_motion import Camera
from curation.pipeline.tracking.matching import Linker
from curation.pipeline.tracking.track import Clue, Trail
from curation.pipeline.tracking.watching import Seen, Watcher

MIN_SECONDS = 0.5  # in view; a shorter track is a flicker, not a person
_CLEAR_FACE = 64  # pixels across; up to here, a face shows more the more pixels it has
_BODY_ONLY_WEIGHT = 0.05  # of a frame's gender without a face, against one with a clear face
_STEADIED = ("age", "age_interval", "age_range", "age_range_scores", "gender", "gender_score")


class Track:
    """One person's way through a video. It takes the same memory however long it is."""

    def __init__(self, number: int, frame: int, time: float, pipeline: Pipeline) -> None:
        self.number = number
        self.first_frame = self.last_frame = frame
        self.first_time = self.last_time = time
        self.frames = 0
        self._pipeline = pipeline
        self._seconds_in_view = 0.0
        self._age = MeanAge()
        self._female_odds = 0.0  # a weighted sum
        self._gender_weight = 0.0

    @property
    def is_a_person(self) -> bool:
        return self.frames >= 2 and round(self._seconds_in_view, 2) >= MIN_SECONDS

    def estimate(self) -> dict[str, Any]:
        """The answers from all its frames so far, under their keys in a record."""
        whole = Person()
        self.steady(whole)
        return {key: getattr(whole, key) for key in _STEADIED}

    def record(self) -> dict[str, Any]:
        """Its line in `people.jsonl`."""
        return {
            "track": self.number,
            "first_frame": self.first_frame,
            "last_frame": self.last_frame,
            "frames": self.frames,
            "first_time": round(self.first_time, 4),
            "last_time": round(self.last_time, 4),
            **self.estimate(),
        }

    def note_frame(self, frame: int, time: float, seconds: float) -> None:
        """Count a frame that stands for this many seconds."""
        self.last_frame = frame
        self.last_time = time
        self.frames += 1
        self._seconds_in_view += seconds

    def weigh(self, sighting: Sighting, female_odds: float | None) -> None:
        """Take in a frame's answers, by how much the frame shows."""
        clearness = 0.0
        if sighting.face:
            clearness = min(sighting.face.crop.width / _CLEAR_FACE, 1) ** 2
        age = sighting.age
        if age is not None:
            self._age.add(age, clearness)
        if female_odds is not None:
            weight = clearness if "female" in sighting.head.estimate else _BODY_ONLY_WEIGHT
            self._female_odds += weight * female_odds
            self._gender_weight += weight

    def steady(self, person: Person) -> None:
        """Give the person the track's number, and its answers so far."""
        person.track = self.number
        odds = self._female_odds / self._gender_weight if self._gender_weight else None
        person.conclude(self._age.value, odds, self._pipeline.ranges, self._pipeline.range_scores)


class Tracker:
    """The people in each frame of one video, with their tracks, which are numbered from 1.

    Threads may call `detect` on several frames at once. `update` then takes them in order. It goes
    by their times, so frames may be missing.
    """

    def __init__(self, pipeline: Pipeline, frames_a_second: float) -> None:
        self._pipeline = pipeline
        self._watcher = Watcher(pipeline)
        self._camera = Camera()
        self._linker = Linker(frames_a_second, pipeline.min_score)
        self._tracks: dict[Trail, Track] = {}
        self._finished: list[Track] = []
        self._last_number = 0
        self._last_time = 0.0

    def detect(self, pixels: Pixels) -> Seen:
        return self._watcher.detect(pixels, doubtful=True)

    def update(self, seen: Seen, frame: int, time: float) -> list[Person]:
        """The people in a frame, whose pixels must not have been drawn on yet."""
        with self._pipeline.timings("association"):
            self._follow_camera(seen)
            self._end_tracks(time)
            followed = self._follow(seen, frame, time)
        self._watcher.estimate(seen._replace(sightings=[each for each, _ in followed]), time)
        people = []
        with self._pipeline.timings("other"):
            for sighting, track in followed:
                person = self._pipeline.person(sighting)
                if track:
                    track.note_frame(frame, time, time - self._last_time)
                    track.weigh(sighting, person.female_odds)
                    track.steady(person)
                people.append(person)
        self._last_time = time
        return people

    def finished(self, time: float | None = None) -> list[Track]:
        """Hand over the tracks that have ended since the last call, and forget them.

        Args:
            time: The present, if no frames are coming. By default the last frame's time.
        """
        if time is not None:
            self._end_tracks(time)
        finished = self._finished
        self._finished = []
        return finished

    def tracks_after_a_break(self) -> set[int]:
        """The numbers of those whose last sighting may be another person than the one before."""
        return {track.number for trail, track in self._tracks.items() if trail.had_a_break}

    def finish(self) -> list[Track]:
        """End all tracks, and hand over those that are left."""
        return self.finished(math.inf)

    def _follow_camera(self, seen: Seen) -> None:
        move = self._camera.move_to(seen.pixels, as_boxes([each.xyxy for each in seen.sightings]))
        if move.is_cut:  # whoever stands in the same place now is someone else
            self._end_tracks(math.inf)
            self._watcher = Watcher(self._pipeline)
        for trail in self._linker.trails:
            trail.shift(move.shift_xy)

    def _end_tracks(self, time: float) -> None:
        for trail in self._linker.end_trails(time):
            if trail in self._tracks:
                self._finished.append(self._tracks.pop(trail))

    def _follow(self, seen: Seen, frame: int, time: float) -> list[tuple[Sighting, Track | None]]:
        """Each sighting with its track. Doubtful ones that continue no track are left out."""
        clues = [Clue(each, seen.pixels) for each in seen.sightings]
        trails = self._linker.link(clues, time, seen.pixels.shape[:2])
        followed: list[tuple[Sighting, Track | None]] = []
        for index, sighting in enumerate(seen.sightings):
            trail = trails.get(index)
            if trail and trail.is_confirmed:
                if trail not in self._tracks:
                    self._last_number += 1
                    self._tracks[trail] = Track(self._last_number, frame, time, self._pipeline)
                followed.append((sighting, self._tracks[trail]))
            elif not sighting.is_doubtful:
                followed.append((sighting, None))
        return followed
