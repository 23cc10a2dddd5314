"""Following people through a video, so that each gets one steadied estimate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from curation.core.ages import AgeRanges
from curation.core.errors import require_extra
from curation.core.vision.boxes import as_boxes, intersections
from curation.pipeline.people import Box, Person

MIN_SECONDS = 0.5  # a shorter track is a flicker, not a person
_LOST_SECONDS = 2


@dataclass
class Track:
    """Sums, so that a track takes the same memory however long it is."""

    first_frame: int
    last_frame: int = 0
    frames: int = 0
    years: float = 0
    age_weight: float = 0
    odds: float = 0
    gender_weight: float = 0

    def add(self, person: Person, frame: int) -> None:
        self.last_frame, self.frames = frame, self.frames + 1
        if person.age is not None and person.head_xyxy:
            weight = min(
                person.head_xyxy[2] - person.head_xyxy[0], 100
            )  # a nearer face is better evidence
            self.years, self.age_weight = self.years + weight * person.age, self.age_weight + weight
        if (odds := person.female_odds) is not None:
            weight = 1 if person.head_gender else 0.25
            self.odds, self.gender_weight = self.odds + weight * odds, self.gender_weight + weight

    def steady(self, person: Person, ranges: AgeRanges) -> Person:
        age = self.years / self.age_weight if self.age_weight else None
        person.conclude(age, self.odds / self.gender_weight if self.gender_weight else None, ranges)
        return person


class Tracker:
    """ByteTrack over one video. Tracks are numbered from 1."""

    def __init__(self, frames_a_second: float, ranges: AgeRanges, min_score: float) -> None:
        require_extra("track", "trackers")
        from trackers import ByteTrackTracker

        self._bytetrack = ByteTrackTracker(
            lost_track_buffer=30 * _LOST_SECONDS,  # it counts in frames of a 30th of a second
            frame_rate=frames_a_second,
            track_activation_threshold=min_score,
            high_conf_det_threshold=min_score,
        )
        self._ranges, self._min_frames = ranges, max(MIN_SECONDS * frames_a_second, 2)
        self.tracks: dict[int, Track] = {}
        self._last: list[
            tuple[Box, Box]
        ] = []  # the last frame's heads, with the boxes that were followed

    def update(self, people: list[Person], frame: int) -> None:
        """Give each person their track, and its estimate so far."""
        import supervision

        scores = np.array([person.body_score or person.head_score for person in people], np.float32)
        followed = [self._box_to_follow(person) for person in people]
        self._last = [
            (person.head_xyxy, box)
            for person, box in zip(people, followed, strict=True)
            if person.head_xyxy
        ]
        boxes = as_boxes(followed)
        found = self._bytetrack.update(
            supervision.Detections(boxes, confidence=scores, class_id=np.arange(len(people)))
        )
        for place, number in (
            zip(found.class_id, found.tracker_id, strict=True) if len(found) else ()
        ):
            if number >= 0:
                person = people[place]
                person.track = int(number) + 1
                track = self.tracks.setdefault(person.track, Track(frame))
                track.add(person, frame)
                track.steady(person, self._ranges)

    def _box_to_follow(self, person: Person) -> Box:
        """Someone whose body is missed for a while is the same person: their last box moves along with their head."""
        shared = intersections(as_boxes(person.xyxy), as_boxes([head for head, _ in self._last]))[0]
        if person.body_xyxy or not shared.any():
            return person.xyxy
        head, box = self._last[shared.argmax()]
        x, y = np.subtract(person.xyxy, head).reshape(2, 2).mean(axis=0)
        return person.xyxy if box == head else (box[0] + x, box[1] + y, box[2] + x, box[3] + y)

    def final(self, record: dict[str, Any]) -> dict[str, Any]:
        """A frame's record, with the estimate of its whole track."""
        if (track := self.tracks.get(record["track"])) is None:
            return record
        steadied = track.steady(Person(), self._ranges).record()
        return record | {
            key: steadied[key]
            for key in ("age", "age_range", "age_range_scores", "gender", "gender_score")
        }

    def people(self) -> list[dict[str, Any]]:
        """One record for each track that lasted."""
        return [
            self.final(
                {
                    "track": number,
                    **{key: getattr(track, key) for key in ("first_frame", "last_frame", "frames")},
                }
            )
            for number, track in self.tracks.items()
            if track.frames >= self._min_frames
        ]
