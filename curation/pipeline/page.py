"""The pipeline on one picture: detect, cut, analyse heads and bodies, associate."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast, get_args

import numpy as np

from curation.core.ages import DEFAULT_RANGES, AgeRanges
from curation.core.downloads import YOLOX_NANO, YUNET, model_path
from curation.core.errors import UsageError
from curation.core.images import Pixels
from curation.core.vision.boxes import clip
from curation.core.vision.faces import Face
from curation.core.vision.framing import Crop
from curation.pipeline.association import Association, associate
from curation.pipeline.heads import FaceFinder, can_be_judged, head_around
from curation.pipeline.networks import Estimator
from curation.pipeline.people import Box, Person, called
from curation.pipeline.timings import Timings
from curation.pipeline.yolox import Detections, Yolox

Model = Path | str


class Pipeline:
    """Call it with an RGB picture to get its people, from as many threads as you like.

    `detector` is a two-class YOLOX or the makers' COCO one, and `face_model` is YuNet; left out, they come from
    `CURATE_MODELS`. `head` is a run trained on faces, or one for age and one for gender; `body` one trained on bodies.
    """

    def __init__(
        self,
        detector: Model | None = None,
        face_model: Model | None = None,
        head: Model | Sequence[Model] = (),
        body: Model | None = None,
        *,
        min_score: float = 0.35,
        association: Association = "one-to-one",
        ranges: str | None = None,
    ) -> None:
        if association not in get_args(Association) or not 0 < min_score < 1:
            raise UsageError(
                "Expected the association one-to-one or thesis, and a minimum score between 0 and 1."
            )
        self._heads = [
            Estimator(model, "face")
            for model in ([head] if isinstance(head, Path | str) else head or ())
        ]
        outputs = [output for model in self._heads for output in model.outputs]
        if len(set(outputs)) < len(outputs):
            raise UsageError(
                "Two head models estimate the same thing. Give one, or one for age and one for gender."
            )
        self._body = Estimator(body, "body") if body else None
        if self._body and "female" not in self._body.outputs:
            raise UsageError(
                f"{self._body.path} does not estimate gender, which is what a body model is for."
            )
        self._detector = Yolox(
            detector or model_path(YOLOX_NANO, "Or name a model with --detector.")
        )
        self._faces = None
        if self._heads or face_model or not self._detector.finds_heads:
            if face_model and not Path(face_model).is_file():
                raise UsageError(f"{face_model} does not exist. Expected YuNet's ONNX file.")
            self._faces = FaceFinder(
                Path(face_model or model_path(YUNET, "Or name a model with --face-model."))
            )
        self.ranges = AgeRanges.parse(
            ranges or (self._heads[0].card.ranges if self._heads else DEFAULT_RANGES)
        )
        self.min_score, self.association, self.timings = min_score, association, Timings()

    @property
    def network_seconds(self) -> float:
        return sum(
            each.network_seconds
            for each in (self._detector, self._faces, self._body, *self._heads)
            if each
        )

    def __call__(self, pixels: Pixels, thorough: bool = True) -> list[Person]:
        """`thorough` also finds the small faces of people whose bodies were missed, which is too slow for video."""
        if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8 or not pixels.size:
            raise UsageError(
                f"Expected uint8 RGB of shape (height, width, 3); got {pixels.dtype} {pixels.shape}."
            )
        with self.timings("detection"):
            bodies, heads, faces = self._detect(pixels, thorough)
        with self.timings("filter_and_cut"):
            judged = {
                place: face.crop
                for place, face in enumerate(faces)
                if self._heads and face and can_be_judged(face)
            }
            portraits = [
                [model.card.picture(pixels, crop) for crop in judged.values()]
                for model in self._heads
            ]
            boxes = (Crop.from_xyxy(*xyxy) for xyxy in bodies.xyxy.round())
            figures = [self._body.card.picture(pixels, box) for box in boxes] if self._body else []
        with self.timings("head_analysis"):
            of_heads: list[dict[str, float]] = [{} for _ in faces]
            for model, pictures in zip(self._heads, portraits, strict=True):
                for place, estimate in zip(judged, model(pictures), strict=True):
                    of_heads[place] |= estimate
        with self.timings("body_analysis"):
            of_bodies = self._body(figures) if self._body else [{} for _ in bodies.scores]
        with self.timings("association"):
            pairs = _with_the_unpaired(
                associate(heads.xyxy, bodies.xyxy, self.association), len(faces), len(of_bodies)
            )
        with self.timings("other"):
            people = [
                self._person(_seen(heads, of_heads, head), _seen(bodies, of_bodies, body))
                for head, body in pairs
            ]
            return sorted(people, key=lambda person: person.xyxy)

    def _person(self, head: "_Seen", body: "_Seen") -> Person:
        person = Person(
            body_xyxy=body.xyxy, head_xyxy=head.xyxy, body_score=body.score, head_score=head.score
        )
        person.head_gender, person.head_gender_score = called(head.estimate.get("female"))
        person.body_gender, person.body_gender_score = called(body.estimate.get("female"))
        person.conclude(head.estimate.get("age"), person.female_odds, self.ranges)
        return person

    def _detect(
        self, pixels: Pixels, thorough: bool
    ) -> tuple[Detections, Detections, Sequence[Face | None]]:
        """Bodies, heads, and each head's face."""
        bodies, *found = self._detector(pixels, self.min_score)
        if found:
            heads = found[0]
            return (
                bodies,
                heads,
                self._faces.in_heads(pixels, heads.xyxy)
                if self._faces
                else [None] * len(heads.xyxy),
            )
        faces = cast(FaceFinder, self._faces).around(pixels, bodies.xyxy, thorough)
        xyxy = clip(head_around(faces), pixels.shape[1], pixels.shape[0])
        return bodies, Detections(xyxy, np.array([face.score for face in faces], np.float32)), faces


def _with_the_unpaired(
    pairs: list[tuple[int, int]], heads: int, bodies: int
) -> list[tuple[int | None, int | None]]:
    lone_heads = sorted(set(range(heads)) - {head for head, _ in pairs})
    lone_bodies = sorted(set(range(bodies)) - {body for _, body in pairs})
    return [*pairs, *((head, None) for head in lone_heads), *((None, body) for body in lone_bodies)]


class _Seen(NamedTuple):
    xyxy: Box | None
    score: float | None
    estimate: dict[str, float]


def _seen(detections: Detections, estimates: list[dict[str, float]], place: int | None) -> _Seen:
    if place is None:
        return _Seen(None, None, {})
    left, top, right, bottom = (round(edge, 1) for edge in detections.xyxy[place].tolist())
    return _Seen(
        (left, top, right, bottom), round(float(detections.scores[place]), 3), estimates[place]
    )
