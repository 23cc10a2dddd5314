"""The pipeline on a video, where a face or a body is not estimated anew in every frame."""

from typing import NamedTuple, cast

from curation.core.images import Pixels
from curation.pipeline import recent
from curation.pipeline.clothing import Colours, colours_of
from curation.pipeline.page import Pipeline
from curation.pipeline.people import Person
from curation.pipeline.sightings import Sighting


class Seen(NamedTuple):
    """A frame, with what the detectors found in it."""

    pixels: Pixels
    sightings: list[Sighting]


class Watcher:
    """The people in each frame of one video.

    Threads may call `detect` on several frames at once. `update` then takes them in order.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._faces = recent.RecentEstimates(recent.OF_FACES)
        self._bodies = recent.RecentEstimates(recent.OF_BODIES)

    def detect(self, pixels: Pixels) -> Seen:
        return Seen(pixels, self._pipeline.detect(pixels, thorough=False))

    def update(self, seen: Seen, frame: int, time: float) -> list[Person]:
        """The people in a frame, whose pixels must not have been drawn on yet."""
        self.estimate(seen, time)
        with self._pipeline.timings("other"):
            return [self._pipeline.person(sighting) for sighting in seen.sightings]

    def estimate(self, seen: Seen, time: float) -> None:
        """Give the sightings their estimates: recent ones where those hold, and else new ones."""
        pixels = seen.pixels
        with_face = [each for each in seen.sightings if each.face]
        with_body = [each for each in seen.sightings if each.body.xyxy]
        with self._pipeline.timings("filter_and_cut"):
            faces = [recent.thumbnail_of(pixels, each.face.crop) for each in with_face if each.face]
            bodies = [cast(Colours, colours_of(pixels, each.body.xyxy)) for each in with_body]
            new_faces = self._faces.reuse([each.head for each in with_face], faces, time)
            new_bodies = self._bodies.reuse([each.body for each in with_body], bodies, time)
        self._pipeline.estimate_faces(pixels, [with_face[index] for index in new_faces])
        self._pipeline.estimate_bodies(pixels, [with_body[index] for index in new_bodies])
