"""Reading each picture once: its hash, size, crop, descriptor and flags."""

import hashlib
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2

from curation.core.downloads import YUNET, model_path
from curation.core.images import Picture, Pixels, UnreadableImageError, read_bytes
from curation.core.vision import matching
from curation.core.vision.faces import FaceDetector
from curation.core.vision.framing import Crop, Preprocessing, cut
from curation.sources.base import Margin

FINDINGS = ("sha256", "width", "height", "crop", "flags", "descriptor", "excluded")

TINY_SIDE = 32  # pixels, of the crop's shorter side
DARK_MEAN = 40  # of 255
GREY_SPREAD = 3  # mean difference between the colour channels, of 255
BLURRED_DETAIL = 0.2  # the thumbnail's Laplacian over its contrast, as standard deviations

_ENOUGH = Preprocessing(96, 96, "stretch")  # for a thumbnail; every byte of a JPEG is still decoded
_per_thread = threading.local()


class Request(NamedTuple):
    stamp: int
    """Changes with the file and with the framing, so it is the key under which findings are kept."""
    path: str
    framing: Crop | Margin | None
    framed: bool


def inspect(requests: Sequence[Request]) -> list[dict[str, Any]]:
    """Each request's stamp, with those of `FINDINGS` that could be found."""
    return [{"stamp": request.stamp, **_inspect(request)} for request in requests]


def _inspect(request: Request) -> dict[str, Any]:
    found: dict[str, Any] = {}
    try:
        data = read_bytes(request.path)
        found["sha256"] = hashlib.sha256(data).hexdigest()
        picture = Picture(data)
        crop, region = _framed(picture, request)
    except UnreadableImageError as error:
        return {**found, "excluded": error.reason}
    except OSError:
        return {"excluded": "unreadable"}
    grey = matching.thumbnail(region)
    return {
        **found,
        "height": picture.height,
        "width": picture.width,
        "crop": crop and crop._asdict(),
        "flags": _flags(region, grey) + ["no_face"] * (request.framed and not crop),
        "descriptor": matching.describe(grey),
    }


def _framed(picture: Picture, request: Request) -> tuple[Crop | None, Pixels]:
    """The sample's crop, if it has one, and its pixels."""
    framing, width, height = request.framing, picture.width, picture.height
    if isinstance(framing, Margin) and (height == width or not framing.if_square):
        share = 1 / (1 + 2 * framing.share)
        framing = Crop(width / 2, height / 2, width * share, height * share)
    elif request.framed and not (isinstance(framing, Crop) and _plausible(framing, width, height)):
        crop = _detected(pixels := picture.pixels())
        return crop, cut(pixels, crop)
    crop = framing if request.framed and isinstance(framing, Crop) else None
    return crop, _ENOUGH.region(picture, crop)


def _detected(pixels: Pixels) -> Crop | None:
    height, width = pixels.shape[:2]
    model = model_path(YUNET, alternative='Or keep the pictures whole, with "--framing none".')
    if getattr(_per_thread, "model", None) != model:
        _per_thread.detector, _per_thread.model = FaceDetector(model), model
    face = _per_thread.detector.main_face(pixels)
    return face.crop if face and _plausible(face.crop, width, height) else None


def _plausible(crop: Crop, width: int, height: int) -> bool:
    """Landmarks that are all zero, or that belong to the picture at another size, frame nothing."""
    return 0 < crop.x < width and 0 < crop.y < height and 4 <= crop.width <= 2 * max(width, height)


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
