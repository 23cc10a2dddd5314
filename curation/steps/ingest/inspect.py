"""Reading each picture once: its hash, size, crop, descriptor and flags."""

import hashlib
import math
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from curation.core.downloads import YUNET, model_path
from curation.core.images import Picture, Pixels, UnreadableImageError, read_bytes
from curation.core.vision import matching
from curation.core.vision.faces import FaceDetector
from curation.core.vision.framing import Crop, Preprocessing, cut
from curation.sources.base import Framing, Margin, Region

FINDINGS = ("sha256", "width", "height", "crop", "flags", "descriptor", "excluded")

TINY_SIDE = 32  # pixels, of the crop's shorter side
DARK_MEAN = 40  # of 255
GREY_SPREAD = 3  # mean difference between the colour channels, of 255
BLURRED_DETAIL = 0.2  # the thumbnail's Laplacian over its contrast, as standard deviations

_ENOUGH = Preprocessing(96, 96, "stretch")  # for a thumbnail; every byte of a JPEG is still decoded
_AROUND_BOX = 1.5  # the side of the square that is searched for a box's face, over the box's

Findings = dict[str, Any]


class Request(NamedTuple):
    stamp: int
    """Changes with the file and with the framing, so it is the key of the findings."""
    path: str
    framing: Framing | None
    finds_face: bool


def inspect(requests: Sequence[Request]) -> list[Findings]:
    """Each request's stamp, with those of `FINDINGS` that could be found."""
    framer = _Framer()
    findings = []
    for path, group in groupby(requests, key=lambda request: request.path):
        of_one_file = list(group)
        found = _inspect_file(path, of_one_file, framer)
        findings += [
            {"stamp": request.stamp, **each}
            for request, each in zip(of_one_file, found, strict=True)
        ]
    return findings


def _inspect_file(path: str, requests: Sequence[Request], framer: "_Framer") -> list[Findings]:
    try:
        data = _read(path)
    except UnreadableImageError as error:
        return [{"excluded": error.reason}] * len(requests)
    except OSError:
        return [{"excluded": "unreadable"}] * len(requests)
    sha256 = hashlib.sha256(data).hexdigest()
    try:
        photo = _Photo(data)
        return [{"sha256": sha256, **_inspect_sample(photo, each, framer)} for each in requests]
    except UnreadableImageError as error:
        return [{"sha256": sha256, "excluded": error.reason}] * len(requests)


def _read(path: str) -> bytes:
    try:
        return read_bytes(path)
    except OSError:  # a network disk fails now and then
        return read_bytes(path)


def _inspect_sample(photo: "_Photo", request: Request, framer: "_Framer") -> Findings:
    size = {"height": photo.height, "width": photo.width}
    framing = request.framing
    if isinstance(framing, Region):
        framing = _box_in_pixels(framing, photo)
        if framing is None:
            return {**size, "excluded": "bad_label"}
    crop, region = framer.frame(photo, framing, request.finds_face)
    grey = matching.thumbnail(region, whole=crop is None)
    found = {**size, "crop": crop and crop._asdict()}
    if matching.is_blank(grey):
        return {**found, "excluded": "blank"}
    flags = _flags(region, grey)
    if request.finds_face and not crop:
        flags.append("no_face")
    return {**found, "flags": flags, "descriptor": matching.describe(grey)}


class _Photo(Picture):
    """A picture that is decoded whole at most once, however many samples it holds."""

    @cached_property
    def whole(self) -> Pixels:
        return self.pixels()


class _Framer:
    """Finds a sample's crop. It loads the face detector only if a picture needs it."""

    def frame(
        self, photo: _Photo, framing: Framing | None, finds_face: bool
    ) -> tuple[Crop | None, Pixels]:
        """The sample's crop, if it has one, and its pixels."""
        if isinstance(framing, Region):
            box = Crop.from_xyxy(*framing)
            boxed = self._face_in(photo, box) if finds_face else box
            return boxed, cut(photo.whole, boxed)
        if not finds_face:
            return None, _ENOUGH.region(photo, None)
        crop = _given_crop(framing, photo)
        if crop:
            return crop, _ENOUGH.region(photo, crop)
        face = self._detector.main_face(photo.whole)
        if face and _is_plausible(face.crop, photo):
            crop = face.crop
        return crop, cut(photo.whole, crop)

    def _face_in(self, photo: _Photo, box: Crop) -> Crop:
        """The box's face, framed like every other; else a square of the box's own area."""
        side = round(max(box.width, box.height) * _AROUND_BOX)
        left = round(box.x - side / 2)
        top = round(box.y - side / 2)
        around = cut(photo.whole, Crop.from_xyxy(left, top, left + side, top + side))
        face = self._detector.main_face(around)
        square = math.sqrt(box.width * box.height)
        if face:
            crop = face.crop._replace(x=face.crop.x + left, y=face.crop.y + top)
            # A face that is off the box's middle, or much smaller, is a neighbour's.
            is_central = math.dist(crop[:2], box[:2]) < square / 3
            if is_central and square / 3 < crop.width < square * 2:
                return crop
        return Crop(box.x, box.y, square, square)

    @cached_property
    def _detector(self) -> FaceDetector:
        alternative = 'Or do without it, with "--framing none".'
        return _detector_of(model_path(YUNET, alternative=alternative))


@cache
def _detector_of(model: Path) -> FaceDetector:
    return FaceDetector(model)


def _given_crop(framing: Crop | Margin | None, picture: Picture) -> Crop | None:
    """The crop that the dataset gives, if it fits this picture."""
    if isinstance(framing, Crop):
        return framing if _is_plausible(framing, picture) else None
    if framing is None or (framing.if_square and picture.height != picture.width):
        return None
    share = 1 / (1 + 2 * framing.share)
    return Crop(
        picture.width / 2, picture.height / 2, picture.width * share, picture.height * share
    )


def _box_in_pixels(box: Region, picture: Picture) -> Region | None:
    """The part of the box inside the picture. None if it has no area, or its middle is outside."""
    if box.is_in_shares:
        sides = (picture.width, picture.height) * 2
        box = Region(*(round(edge * side, 2) for edge, side in zip(box, sides, strict=True)))
    middle = Crop.from_xyxy(*box)
    if not (0 < middle.x < picture.width and 0 < middle.y < picture.height):
        return None
    left = max(box.left, 0)
    top = max(box.top, 0)
    right = min(box.right, picture.width)
    bottom = min(box.bottom, picture.height)
    return Region(left, top, right, bottom) if min(right - left, bottom - top) >= 2 else None


def _is_plausible(crop: Crop, picture: Picture) -> bool:
    """Landmarks that are all zero, or that belong to the picture at another size, frame nothing."""
    is_inside = 0 < crop.x < picture.width and 0 < crop.y < picture.height
    return is_inside and 4 <= crop.width <= 2 * max(picture.width, picture.height)


def _flags(region: Pixels, grey: matching.Thumbnail) -> list[str]:
    mean, contrast = (value.item() for value in cv2.meanStdDev(grey))
    detail = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item()
    red, green, blue = cv2.split(cv2.resize(region, (16, 16), interpolation=cv2.INTER_NEAREST))
    spread = max(cv2.norm(red, green, cv2.NORM_L1), cv2.norm(green, blue, cv2.NORM_L1)) / red.size
    raised = {
        "blurred": detail <= BLURRED_DETAIL * contrast,
        "dark": mean < DARK_MEAN,
        "tiny": min(region.shape[:2]) < TINY_SIDE,
        "grey": spread < GREY_SPREAD,
    }
    return [flag for flag, is_raised in raised.items() if is_raised]
