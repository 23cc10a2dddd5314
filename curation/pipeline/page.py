"""The pipeline on one picture: detect, cut, analyse heads and bodies, associate."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from curation.core.ages import DEFAULT_RANGES, AgeRanges
from curation.core.downloads import YOLOX_NANO, YUNET, model_path
from curation.core.errors import UsageError
from curation.core.images import Pixels
from curation.core.vision.boxes import Boxes, as_boxes, clip
from curation.core.vision.faces import Face
from curation.core.vision.framing import Crop
from curation.core.vision.networks import Estimate, Estimator
from curation.pipeline.association import Association, associate
from curation.pipeline.heads import FaceFinder, head_around
from curation.pipeline.people import Box, Person, likelier_gender
from curation.pipeline.timings import Timings
from curation.pipeline.yolox import Detections, Yolox


class _Part(NamedTuple):
    """A head or a body, with what its model made of it."""

    xyxy: Box | None
    score: float | None
    estimate: Estimate


_NOT_FOUND = _Part(None, None, {})


class Pipeline:
    """Finds the people in a picture and estimates their age and gender. Threads may share one.

    Each model is an ONNX file, or the folder of a run from `curate train`.

    Args:
        detector: A YOLOX that finds people and heads, or one trained on COCO, which finds people.
            By default the makers' YOLOX-nano, from `CURATE_MODELS`.
        face_model: The face detector YuNet. By default from `CURATE_MODELS`.
        head: A model trained on faces, or two: one for age and one for gender.
        body: A gender model trained on bodies.
        min_score: The least score of the detector's boxes, between 0 and 1.
        association: How heads are paired with bodies. With `thesis`, one body can get several.
        ranges: The age ranges, such as `0-17,18-64,65+`. By default those of the head model.
    """

    def __init__(
        self,
        detector: Path | str | None = None,
        face_model: Path | str | None = None,
        head: Path | str | Sequence[Path | str] | None = None,
        body: Path | str | None = None,
        *,
        min_score: float = 0.35,
        association: Association = "one-to-one",
        ranges: str | None = None,
    ) -> None:
        if association not in get_args(Association):
            raise UsageError(f'The association is one-to-one or thesis, not "{association}".')
        if not 0 < min_score < 1:
            raise UsageError(f"The minimum score must be between 0 and 1, not {min_score}.")
        self.min_score = min_score
        self.association = association
        self.timings = Timings()
        self._heads = _head_models(head)
        self._body = _body_model(body) if body else None
        self._detector = Yolox(
            detector or model_path(YOLOX_NANO, "Or name a model with --detector.")
        )
        needs_faces = self._heads or face_model or not self._detector.finds_heads
        self._faces = _face_finder(face_model) if needs_faces else None
        models_ranges = self._heads[0].card.ranges if self._heads else DEFAULT_RANGES
        self.ranges = AgeRanges.parse(ranges or models_ranges)

    @property
    def network_seconds(self) -> float:
        """The time spent inside the networks so far, summed over threads."""
        networks = (self._detector, self._faces, self._body, *self._heads)
        return sum(network.network_seconds for network in networks if network)

    def __call__(self, pixels: Pixels, thorough: bool = True) -> list[Person]:
        """The people in a picture, from left to right.

        Args:
            pixels: The picture as uint8 RGB, of shape (height, width, 3).
            thorough: Also search for the small faces of people whose bodies were missed. That takes
                longer than all the rest, so `predict` leaves it out for video.
        """
        if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8 or not pixels.size:
            raise UsageError(
                "Expected uint8 RGB of shape (height, width, 3); "
                f"got {pixels.dtype} {pixels.shape}."
            )
        with self.timings("detection"):
            bodies, heads, faces = self._detect(pixels, thorough)
        head_parts = _parts(heads, self._analyse_heads(pixels, faces))
        body_parts = _parts(bodies, self._analyse_bodies(pixels, bodies.xyxy))
        with self.timings("association"):
            pairs = associate(heads.xyxy, bodies.xyxy, self.association)
        with self.timings("other"):
            people = [self._person(*parts) for parts in _paired(head_parts, body_parts, pairs)]
            return sorted(people, key=lambda person: person.xyxy)

    def possible_heads(self, pixels: Pixels) -> Boxes:
        """Boxes around all that may be a head, to hide besides the heads of the people found.

        Args:
            pixels: The picture as uint8 RGB, of shape (height, width, 3).
        """
        if self._faces is None:
            return as_boxes([])
        with self.timings("detection"):
            return self._faces.possible_heads(pixels)

    def _detect(
        self, pixels: Pixels, thorough: bool
    ) -> tuple[Detections, Detections, Sequence[Face | None]]:
        """Bodies, heads, and each head's face."""
        found = self._detector(pixels, self.min_score)
        bodies = found[0]
        if self._faces is None:
            return bodies, found[1], [None] * len(found[1].xyxy)
        if self._detector.finds_heads:
            return bodies, found[1], self._faces.in_heads(pixels, found[1].xyxy)
        faces = self._faces.around(pixels, bodies.xyxy, thorough)
        xyxy = clip(head_around(faces), pixels.shape[1], pixels.shape[0])
        scores = np.array([face.score for face in faces], np.float32)
        return bodies, Detections(xyxy, scores), faces

    def _analyse_heads(self, pixels: Pixels, faces: Sequence[Face | None]) -> list[Estimate]:
        estimates: list[Estimate] = [{} for _ in faces]
        if not self._heads or self._faces is None:
            return estimates
        with self.timings("filter_and_cut"):
            crops = {
                index: face.crop
                for index, face in enumerate(faces)
                if face and self._faces.can_be_judged(pixels, face)
            }
        for model in self._heads:
            with self.timings("filter_and_cut"):
                pictures = [model.card.picture(pixels, crop) for crop in crops.values()]
            with self.timings("head_analysis"):
                for index, estimate in zip(crops, model(pictures), strict=True):
                    estimates[index] |= estimate
        return estimates

    def _analyse_bodies(self, pixels: Pixels, bodies_xyxy: Boxes) -> list[Estimate]:
        if self._body is None:
            return [{} for _ in bodies_xyxy]
        with self.timings("filter_and_cut"):
            crops = [Crop.from_xyxy(*xyxy) for xyxy in bodies_xyxy.round()]
            pictures = [self._body.card.picture(pixels, crop) for crop in crops]
        with self.timings("body_analysis"):
            return self._body(pictures)

    def _person(self, head: _Part, body: _Part) -> Person:
        person = Person(
            body_xyxy=body.xyxy, head_xyxy=head.xyxy, body_score=body.score, head_score=head.score
        )
        person.head_gender, person.head_gender_score = likelier_gender(head.estimate.get("female"))
        person.body_gender, person.body_gender_score = likelier_gender(body.estimate.get("female"))
        person.conclude(head.estimate.get("age"), person.female_odds, self.ranges)
        return person


def _head_models(paths: Path | str | Sequence[Path | str] | None) -> list[Estimator]:
    if isinstance(paths, Path | str):
        paths = [paths]
    models = [Estimator(path, "face") for path in paths or ()]
    outputs = [output for model in models for output in model.outputs]
    if len(set(outputs)) < len(outputs):
        raise UsageError(
            "Two head models estimate the same thing. Give one, or one for age and one for gender."
        )
    return models


def _body_model(path: Path | str) -> Estimator:
    model = Estimator(path, "body")
    if "female" not in model.outputs:
        raise UsageError(f"{model.path} does not estimate gender, as a body model must.")
    return model


def _face_finder(path: Path | str | None) -> FaceFinder:
    if not path:
        return FaceFinder(model_path(YUNET, "Or name a model with --face-model."))
    if not Path(path).is_file():
        raise UsageError(f"{path} does not exist. Expected YuNet's ONNX file.")
    return FaceFinder(Path(path))


def _parts(detections: Detections, estimates: list[Estimate]) -> list[_Part]:
    parts = []
    for xyxy, score, estimate in zip(detections.xyxy, detections.scores, estimates, strict=True):
        left, top, right, bottom = (round(edge, 1) for edge in xyxy.tolist())
        parts.append(_Part((left, top, right, bottom), round(float(score), 3), estimate))
    return parts


def _paired(
    heads: list[_Part], bodies: list[_Part], pairs: list[tuple[int, int]]
) -> list[tuple[_Part, _Part]]:
    """Each person's head and body: the pairs, then the heads and the bodies that are left over."""
    lone_heads = sorted(set(range(len(heads))) - {head for head, _ in pairs})
    lone_bodies = sorted(set(range(len(bodies))) - {body for _, body in pairs})
    people = [(heads[head], bodies[body]) for head, body in pairs]
    people += [(heads[head], _NOT_FOUND) for head in lone_heads]
    people += [(_NOT_FOUND, bodies[body]) for body in lone_bodies]
    return people
