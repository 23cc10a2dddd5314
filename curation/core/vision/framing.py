"""The one preprocessing: which region of a picture is the sample, and how it fits a model."""

import cmath
import math
import re
from dataclasses import dataclass
from typing import NamedTuple, Self, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike

from curation.core.choices import Fit
from curation.core.errors import UsageError
from curation.core.images import Picture, Pixels, reduction

MIN_SIDE = 8
MAX_SIDE = 4096

# Where the eyes, the tip of the nose and the corners of the mouth lie in a UTKFace picture, as
# fractions of its side. It is the median of YuNet's landmarks over every 16th picture, made
# symmetric so that a mirrored photo gets the mirrored crop. Left and right are the picture's.
UTKFACE_LANDMARKS = np.array(
    [(0.305, 0.287), (0.695, 0.287), (0.5, 0.509), (0.33, 0.671), (0.67, 0.671)]
)
# With points as complex numbers, a face's landmarks are `corner + factor * UTKFACE_LANDMARKS`,
# where the factor both scales and turns. This matrix finds the two by least squares.
_FIT_TO_LANDMARKS = np.linalg.pinv(np.column_stack([np.ones(5), UTKFACE_LANDMARKS @ (1, 1j)]))


class Crop(NamedTuple):
    """A rectangle in the upright picture: centre and size in pixels, clockwise turn in degrees."""

    x: float
    y: float
    width: float
    height: float
    angle: float = 0.0

    @classmethod
    def from_xyxy(cls, left: float, top: float, right: float, bottom: float) -> Self:
        return cls((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)

    @classmethod
    def from_landmarks(cls, landmarks_xy: ArrayLike) -> Self:
        """The square that frames a face as UTKFace does.

        Args:
            landmarks_xy: Five points, in the order of `UTKFACE_LANDMARKS`.
        """
        points = np.asarray(landmarks_xy, dtype=float) @ (1, 1j)
        corner, factor = (_FIT_TO_LANDMARKS @ points).tolist()
        centre = corner + factor * (0.5 + 0.5j)
        side = abs(factor)
        angle = math.degrees(cmath.phase(factor))
        return cls(*(round(value, 2) for value in (centre.real, centre.imag, side, side, angle)))

    def scaled(self, factor: float) -> "Crop":
        """The same region in the picture resized by `factor`."""
        return Crop(
            self.x * factor, self.y * factor, self.width * factor, self.height * factor, self.angle
        )


def cut(pixels: Pixels, crop: Crop | None) -> Pixels:
    """The crop, upright and at the picture's resolution. Outside the picture, its edge repeats."""
    if crop is None:
        return pixels
    width = max(round(crop.width), 1)
    height = max(round(crop.height), 1)
    left = round(crop.x - crop.width / 2)
    top = round(crop.y - crop.height / 2)
    is_inside = 0 <= left <= pixels.shape[1] - width and 0 <= top <= pixels.shape[0] - height
    if is_inside and not crop.angle:
        return pixels[top : top + height, left : left + width]
    cos = math.cos(math.radians(crop.angle))
    sin = math.sin(math.radians(crop.angle))
    turn = np.array([[cos, -sin], [sin, cos]])
    # OpenCV counts from the centre of the first pixel, and a crop from its corner.
    shift = (crop.x - 0.5, crop.y - 0.5) - turn @ ((width - 1) / 2, (height - 1) / 2)
    region = cv2.warpAffine(
        pixels,
        np.column_stack([turn, shift]),
        (width, height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cast(Pixels, region)


def resize(pixels: Pixels, height: int, width: int) -> Pixels:
    """Resize without aliasing."""
    if pixels.shape[:2] == (height, width):
        return pixels
    shrinks = (pixels.shape[0] / height, pixels.shape[1] / width)
    # Averaging over fractions of pixels is slow. Up to these factors, one or two bilinear steps
    # still see every pixel.
    if max(shrinks) <= 1.5:
        return cast(Pixels, cv2.resize(pixels, (width, height)))
    if max(shrinks) <= 4 or min(shrinks) < 1:
        pixels = cast(Pixels, cv2.resize(pixels, (2 * width, 2 * height)))
    return cast(Pixels, cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))


def parse_size(text: str) -> tuple[int, int]:
    """Height and width from `128x64`, or from `75` for a square."""
    match = re.fullmatch(r"\s*(\d+)\s*(?:[xX\N{MULTIPLICATION SIGN}]\s*(\d+)\s*)?", text)
    if match:
        height = int(match[1])
        width = int(match[2] or match[1])
        if MIN_SIDE <= height <= MAX_SIDE and MIN_SIDE <= width <= MAX_SIDE:
            return height, width
    raise UsageError(
        f'"{text}" is not a size. Write HEIGHTxWIDTH, such as 75x75, '
        f"each from {MIN_SIDE} to {MAX_SIDE}."
    )


@dataclass(frozen=True)
class Preprocessing:
    """How a crop becomes a picture of one size. Shards record it, and their models carry it on.

    Args:
        height: Of the result, in pixels.
        width: Of the result, in pixels.
        fit: `pad` scales to fit and centres on black. `thesis` does the same but never enlarges
            (the PAGE thesis's Algorithm 2). `crop` scales to fill and trims the rest. `stretch`
            distorts.
    """

    height: int
    width: int
    fit: Fit = "pad"

    def __call__(self, pixels: Pixels, crop: Crop | None = None) -> Pixels:
        region = self._reduced_cut(pixels, crop)
        if self.fit == "stretch":
            return resize(region, self.height, self.width)
        height, width = region.shape[:2]
        if self.fit == "crop":
            scale = self._scale(height, width)
            middle = Crop(width / 2, height / 2, self.width / scale, self.height / scale)
            return resize(cut(region, middle), self.height, self.width)
        height, width = self.scaled_size(height, width)
        if (height, width) == (self.height, self.width):
            return resize(region, height, width)
        canvas = np.zeros((self.height, self.width, 3), np.uint8)
        top = (self.height - height) // 2
        left = (self.width - width) // 2
        canvas[top : top + height, left : left + width] = resize(region, height, width)
        return canvas

    def region(self, picture: Picture, crop: Crop | None) -> Pixels:
        """The crop, decoded no larger than this preprocessing needs."""
        if crop is None:
            return picture.pixels(min_scale=self._scale(picture.height, picture.width))
        pixels = picture.pixels(min_scale=self._scale(crop.height, crop.width))
        decoded_at = 2.0 ** round(math.log2(pixels.shape[1] / picture.width))
        return cut(pixels, crop.scaled(decoded_at))

    def scaled_size(self, height: int, width: int) -> tuple[int, int]:
        """The size of a picture once it is scaled, before any padding."""
        scale = self._scale(height, width)
        return max(round(height * scale), 1), max(round(width * scale), 1)

    def _reduced_cut(self, pixels: Pixels, crop: Crop | None) -> Pixels:
        """Cut from decoded pixels what `region` would get from a JPEG file.

        A cut at full size would be sharper than the shards' pictures, and that shifts ages.
        """
        crop = crop or Crop.from_xyxy(0, 0, pixels.shape[1], pixels.shape[0])
        factor = reduction(self._scale(max(crop.height, 1), max(crop.width, 1)))
        if factor == 1:
            return cut(pixels, crop)
        # Only the crop's surroundings are shrunk, in the same blocks as a JPEG decoder's.
        half_size = np.array([crop.width, crop.height]) / 2
        tilt = abs(math.sin(math.radians(crop.angle)))
        reach = half_size + tilt * half_size[::-1] + 2 * factor
        corners = np.array([crop[:2] - reach, crop[:2] + reach]).clip(0).astype(int)
        left, top, right, bottom = (corners // factor * factor).ravel().tolist()
        near = pixels[top:bottom, left:right]
        if min(near.shape[:2]) < factor:
            return cut(pixels, crop)
        shrunk = cv2.resize(near, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        in_near = crop._replace(x=crop.x - left, y=crop.y - top)
        return cut(cast(Pixels, shrunk), in_near.scaled(1 / factor))

    def _scale(self, height: float, width: float) -> float:
        ratios = (self.height / height, self.width / width)
        if self.fit in ("crop", "stretch"):
            return max(ratios)
        if self.fit == "thesis":
            return min(*ratios, 1)
        return min(ratios)
