"""One person in one frame, on the way from the detectors to a `Person`."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from curation.core.networks import Estimate
from curation.core.vision.boxes import as_boxes
from curation.core.vision.faces import Face
from curation.pipeline.detection.association import associate
from curation.pipeline.detection.yolox import Detections
from curation.pipeline.estimation.ages import Age
from curation.pipeline.estimation.person import Box

Look = NDArray[Any]  # a face's thumbnail, or a body's colours


@dataclass
class Part:
    """A head or a body. One that was not found has no box."""

    xyxy: Box | None = None
    score: float | None = None
    estimate: Estimate = field(default_factory=dict)
    shows_upright_face: bool = False  # by the second look, which comes before a head's estimate
    look: Look | None = None  # in a video, to know it again by


@dataclass
class Sighting:
    """A head, a body or both."""

    head: Part
    body: Part
    face: Face | None = None  # one that is large and frontal enough to be judged
    is_doubtful: bool = False  # a body under the minimum score, which can only continue a track

    @property
    def xyxy(self) -> Box:
        """The body's box, or else the head's."""
        return self.body.xyxy or self.head.xyxy or (0, 0, 0, 0)

    @property
    def score(self) -> float:
        return self.body.score or self.head.score or 0

    @property
    def age(self) -> Age | None:
        estimate = self.head.estimate
        if "age" not in estimate:
            return None
        age = Age(estimate["age"], distribution=estimate.get("age_distribution"))
        if "age_interval" not in estimate:
            return age
        low, high = estimate["age_interval"].tolist()
        return age._replace(interval=(low, high))


def parts_of(detections: Detections) -> list[Part]:
    parts = []
    for xyxy, score in zip(detections.xyxy.tolist(), detections.scores.tolist(), strict=True):
        left, top, right, bottom = (round(edge, 1) for edge in xyxy)
        parts.append(Part((left, top, right, bottom), round(score, 3)))
    return parts


def paired(
    heads: list[Part], faces: list[Face | None], bodies: list[Part], pairs: list[tuple[int, int]]
) -> list[Sighting]:
    """Each head with its face and its body, if it has them, and then the bodies left over."""
    body_of = {head: bodies[body] for head, body in pairs}
    sightings = [
        Sighting(head, body_of.get(index, Part()), faces[index]) for index, head in enumerate(heads)
    ]
    taken = {body for _, body in pairs}
    sightings += [Sighting(Part(), body) for index, body in enumerate(bodies) if index not in taken]
    return sightings


def doubtful_sightings(bodies: Detections, others: list[Sighting]) -> list[Sighting]:
    """Bodies under the minimum score, but for those whose person was sighted by the head."""
    lone_heads = as_boxes([each.xyxy for each in others if not each.body.xyxy])
    taken = {body for _, body in associate(lone_heads, bodies.xyxy)}
    return [
        Sighting(Part(), body, is_doubtful=True)
        for index, body in enumerate(parts_of(bodies))
        if index not in taken
    ]
