"""The pipeline on a video, where a face or a body is not estimated anew in every frame."""

from typing import NamedTuple, Self

from curation.core.images import Pixels
from curation.pipeline.detection.detections import Sighting
from curation.pipeline.estimation.person import Person
from curation.pipeline.pipeline import Pipeline
from curation.pipeline.tracking import estimate_cache as recent
from curation.pipeline.tracking.appearance import colours_of


class Seen(NamedTuple):
    """A frame, with what the detectors found in it."""

    pixels: Pixels
    sightings: list[Sighting]
    is_carried: bool = False  # from the last search, with the looks that they had there

    @classmethod
    def of(cls, pixels: Pixels, sightings: list[Sighting]) -> Self:
        """Give each face and each body its look."""
        for sighting in sightings:
            if sighting.face:
                sighting.head.look = recent.thumbnail_of(pixels, sighting.face.crop)
            if sighting.body.xyxy:
                sighting.body.look = colours_of(pixels, sighting.body.xyxy)
        return cls(pixels, sightings)


class Watcher:
    """The people in each frame of one video.

    Threads may call `detect` on several frames at once. `update` then takes them in order.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._faces = recent.RecentEstimates(recent.OF_FACES)
        self._bodies = recent.RecentEstimates(recent.OF_BODIES)
        self._search_time = 0.0

    def detect(self, pixels: Pixels, doubtful: bool = False) -> Seen:
        sightings = self._pipeline.detect(pixels, thorough=False, doubtful=doubtful)
        with self._pipeline.timings("filter_and_cut"):
            return Seen.of(pixels, sightings)

    def update(self, seen: Seen, frame: int, time: float) -> list[Person]:
        """The people in a frame, whose pixels must not have been drawn on yet."""
        self.estimate(seen, time)
        with self._pipeline.timings("other"):
            return [self._pipeline.person(sighting) for sighting in seen.sightings]

    def estimate(self, seen: Seen, time: float) -> None:
        """Give the sightings their estimates: recent ones where those hold, and else new ones."""
        if not seen.is_carried:  # estimates run out only at a search, whose boxes are more exact
            self._search_time = time
        pixels = seen.pixels
        with_face = [each for each in seen.sightings if each.face]
        with_body = [each for each in seen.sightings if each.body.xyxy]
        with self._pipeline.timings("filter_and_cut"):
            new_faces = self._faces.reuse([each.head for each in with_face], self._search_time)
            new_bodies = self._bodies.reuse([each.body for each in with_body], self._search_time)
        self._pipeline.estimate_faces(pixels, [with_face[index] for index in new_faces])
        self._pipeline.estimate_bodies(pixels, [with_body[index] for index in new_bodies])
