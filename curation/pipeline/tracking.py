"""Following people through a video, so that each gets one steadied estimate."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from curation.core.ages import AgeRanges
from curation.core.errors import require_extra
from curation.core.vision.boxes import as_boxes, centres, intersections
from curation.pipeline.people import Box, Person

MIN_SECONDS = 0.5  # in view; a shorter track is a flicker, not a person
_LOST_SECONDS = 2  # out of view; whoever comes back later is someone new
_CLEAR_HEAD = 100  # pixels across; up to here, a larger head says more of the age
_BODY_ONLY_WEIGHT = 0.25  # of a frame's gender without a face, against one with
_STEADIED = ("age", "age_range", "age_range_scores", "gender", "gender_score")


@dataclass
class WeightedMean:
    """Sums, so that a track takes the same memory however long it is."""

    total: float = 0
    weight: float = 0

    def add(self, value: float, weight: float) -> None:
        self.total += weight * value
        self.weight += weight

    @property
    def value(self) -> float | None:
        return self.total / self.weight if self.weight else None


class Track:
    """One person's way through a video."""

    def __init__(self, frame: int, time: float) -> None:
        self.first_frame = self.last_frame = frame
        self.first_time = self.last_time = time
        self.frames = 0
        self.seconds_in_view = 0.0
        self._age = WeightedMean()
        self._female_odds = WeightedMean()

    def add(self, person: Person, frame: int, time: float, seconds: float) -> None:
        """Take in a frame that came this many seconds after the video's previous one."""
        self.last_frame = frame
        self.last_time = time
        self.frames += 1
        self.seconds_in_view += seconds
        if person.age is not None and person.head_xyxy:
            left, _, right, _ = person.head_xyxy
            self._age.add(person.age, min(right - left, _CLEAR_HEAD))
        odds = person.female_odds
        if odds is not None:
            self._female_odds.add(odds, 1 if person.head_gender else _BODY_ONLY_WEIGHT)

    def steady(self, person: Person, ranges: AgeRanges) -> None:
        """Give the person the track's estimate so far."""
        person.conclude(self._age.value, self._female_odds.value, ranges)

    @property
    def is_a_person(self) -> bool:
        return self.frames >= 2 and round(self.seconds_in_view, 2) >= MIN_SECONDS


class Tracker:
    """ByteTrack over one video, going by the frames' timestamps. Tracks are numbered from 1."""

    def __init__(self, frames_a_second: float, ranges: AgeRanges, min_score: float) -> None:
        require_extra("track", "trackers")
        from trackers import ByteTrackTracker

        # In a time-lapse, a track must at least last from one frame to the next.
        lost_seconds = max(_LOST_SECONDS, 1.5 / frames_a_second)
        self._bytetrack = ByteTrackTracker(
            lost_track_buffer=math.ceil(30 * lost_seconds),  # it counts in 30ths of a second
            frame_rate=frames_a_second,
            track_activation_threshold=min_score,
            high_conf_det_threshold=min_score,
        )
        self._ranges = ranges
        self._tracks: dict[int, Track] = {}
        self._last_time = 0.0
        self._last_heads: list[Box] = []
        self._last_followed: list[Box] = []  # for each of those heads

    def update(self, people: list[Person], frame: int, time: float) -> None:
        """Give each person of this frame their track, and its estimate so far."""
        import supervision

        followed = [self._box_to_follow(person) for person in people]
        scores = np.array([person.body_score or person.head_score for person in people], np.float32)
        # ByteTrack returns the boxes in another order, so each carries its index as its class.
        detections = supervision.Detections(
            as_boxes(followed), confidence=scores, class_id=np.arange(len(people))
        )
        found = self._bytetrack.update(detections, timestamp=time)
        for row in np.flatnonzero(found.tracker_id >= 0):
            person = people[found.class_id[row]]
            person.track = int(found.tracker_id[row]) + 1
            track = self._tracks.setdefault(person.track, Track(frame, time))
            track.add(person, frame, time, time - self._last_time)
            track.steady(person, self._ranges)

        self._last_time = time
        self._last_heads = [person.head_xyxy for person in people if person.head_xyxy]
        self._last_followed = [
            box for person, box in zip(people, followed, strict=True) if person.head_xyxy
        ]

    def final(self, record: dict[str, Any]) -> dict[str, Any]:
        """A frame's record, with the estimate of its whole track."""
        if record["track"] is None:
            return record
        whole = Person()
        self._tracks[record["track"]].steady(whole, self._ranges)
        return record | {key: getattr(whole, key) for key in _STEADIED}

    def people(self) -> list[dict[str, Any]]:
        """One record for each track that lasted."""
        records = [
            {
                "track": number,
                "first_frame": track.first_frame,
                "last_frame": track.last_frame,
                "frames": track.frames,
                "first_time": round(track.first_time, 4),
                "last_time": round(track.last_time, 4),
            }
            for number, track in self._tracks.items()
            if track.is_a_person
        ]
        return [self.final(record) for record in records]

    def _box_to_follow(self, person: Person) -> Box:
        """The body. While that is missed, its last box moves along with the head."""
        if person.body_xyxy:
            return person.body_xyxy
        head = as_boxes(person.xyxy)
        shared = intersections(head, as_boxes(self._last_heads))[0]
        if not shared.any():
            return person.xyxy
        last_head = self._last_heads[shared.argmax()]
        last_followed = self._last_followed[shared.argmax()]
        if last_followed == last_head:  # it had no body then either
            return person.xyxy
        across, down = (centres(head) - centres(as_boxes(last_head)))[0]
        left, top, right, bottom = last_followed
        return left + across, top + down, right + across, bottom + down
