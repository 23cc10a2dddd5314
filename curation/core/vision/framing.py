"""The one preprocessing: which region of a picture is the sample, and how it is fitted to a model's input."""

import math
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike

from curation.core.errors import UsageError
from curation.core.images import Picture, Pixels, reduction

Fit = Literal["pad", "crop", "stretch", "thesis"]
MAX_SIDE = 4096

# Where the eyes, the tip of the nose and the corners of the mouth lie in a UTKFace picture, as fractions of its side:
# the median of YuNet's landmarks over every 16th picture. Left and right are the picture's.
UTKFACE_LANDMARKS = np.array(
    [(0.295, 0.287), (0.685, 0.287), (0.485, 0.509), (0.312, 0.671), (0.651, 0.671)]
)


class Crop(NamedTuple):
    """A rectangle in the displayed picture: its centre and size in pixels, and its clockwise turn in degrees."""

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
        """The square that frames a face as UTKFace does, from five points in the order of `UTKFACE_LANDMARKS`."""
        found, wanted = np.asarray(landmarks_xy, dtype=float) @ (1, 1j), UTKFACE_LANDMARKS @ (1, 1j)
        spread = wanted - wanted.mean()
        similarity = np.vdot(spread, found - found.mean()) / np.vdot(spread, spread)
        centre = found.mean() + similarity * (0.5 + 0.5j - wanted.mean())
        side, angle = abs(similarity), np.angle(similarity, deg=True)
        return cls(
            *(round(float(value), 2) for value in (centre.real, centre.imag, side, side, angle))
        )

    def scaled(self, factor: float) -> "Crop":
        """The same region in the picture resized by `factor`."""
        return Crop(
            self.x * factor, self.y * factor, self.width * factor, self.height * factor, self.angle
        )


def cut(pixels: Pixels, crop: Crop | None) -> Pixels:
    """The crop, upright and at the picture's own resolution. What lies outside the picture repeats its edge."""
    height, width = pixels.shape[:2]
    if crop is None:
        return pixels
    size = max(round(crop.width), 1), max(round(crop.height), 1)
    left, top = round(crop.x - crop.width / 2), round(crop.y - crop.height / 2)
    if not crop.angle and 0 <= left <= width - size[0] and 0 <= top <= height - size[1]:
        return pixels[top : top + size[1], left : left + size[0]]
    cos, sin = math.cos(math.radians(crop.angle)), math.sin(math.radians(crop.angle))
    turn = np.array([[cos, -sin], [sin, cos]])
    # OpenCV counts from the centre of the first pixel, crops from its corner.
    shift = (crop.x - 0.5, crop.y - 0.5) - turn @ ((size[0] - 1) / 2, (size[1] - 1) / 2)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = np.column_stack([turn, shift])
    return cast(
        Pixels, cv2.warpAffine(pixels, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    )


def resize(pixels: Pixels, height: int, width: int) -> Pixels:
    """Resize without aliasing."""
    if pixels.shape[:2] == (height, width):
        return pixels
    shrink = max(pixels.shape[0] / height, pixels.shape[1] / width)
    # Averaging over a fractional area is slow. Up to these factors, bilinear steps still see every pixel.
    if shrink <= 1.5:
        return cast(Pixels, cv2.resize(pixels, (width, height)))
    if shrink <= 4 or min(pixels.shape[0] / height, pixels.shape[1] / width) < 1:
        pixels = cast(Pixels, cv2.resize(pixels, (2 * width, 2 * height)))
    return cast(Pixels, cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))


def parse_size(text: str) -> tuple[int, int]:
    """Height and width from `128x64`, or from `75` for a square."""
    match = re.fullmatch(r"\s*(\d+)\s*(?:[xX\N{MULTIPLICATION SIGN}]\s*(\d+)\s*)?", text)
    if not match or not all(8 <= int(side) <= MAX_SIDE for side in match.groups(match[1])):
        raise UsageError(
            f'"{text}" is not a size. Write HEIGHTxWIDTH, such as 75x75, each from 8 to {MAX_SIDE}.'
        )
    return int(match[1]), int(match[2] or match[1])


@dataclass(frozen=True)
class Preprocessing:
    """How a crop becomes a picture of one size. Shards record it, and models trained on them carry it on.

    `pad` scales to fit and centres on black; `thesis` does the same but never enlarges (the PAGE thesis's
    Algorithm 2); `crop` scales to fill and trims the rest; `stretch` distorts.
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
        top, left = (self.height - height) // 2, (self.width - width) // 2
        canvas[top : top + height, left : left + width] = resize(region, height, width)
        return canvas

    def region(self, picture: Picture, crop: Crop | None) -> Pixels:
        """The crop, decoded no larger than this preprocessing needs."""
        height, width = (crop.height, crop.width) if crop else (picture.height, picture.width)
        pixels = picture.pixels(min_scale=self._scale(height, width))
        return cut(
            pixels, crop and crop.scaled(2.0 ** round(math.log2(pixels.shape[1] / picture.width)))
        )

    def _reduced_cut(self, pixels: Pixels, crop: Crop | None) -> Pixels:
        """What `region` gets from a JPEG, from decoded pixels. A cut at full size is sharper, and models notice."""
        crop = crop or Crop.from_xyxy(0, 0, pixels.shape[1], pixels.shape[0])
        factor = reduction(self._scale(max(crop.height, 1), max(crop.width, 1)))
        if factor == 1:
            return cut(pixels, crop)
        turn, half = (
            abs(math.sin(math.radians(crop.angle))),
            np.array([crop.width, crop.height]) / 2,
        )
        reach = half + turn * half[::-1] + 2 * factor
        corners = (
            np.array([crop[:2] - reach, crop[:2] + reach]).clip(0).astype(int) // factor * factor
        )
        left, top, right, bottom = corners.ravel().tolist()
        near = pixels[top:bottom, left:right]
        if min(near.shape[:2]) < factor:
            return cut(pixels, crop)
        near = cast(
            Pixels,
            cv2.resize(near, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA),
        )
        return cut(near, crop._replace(x=crop.x - left, y=crop.y - top).scaled(1 / factor))

    def scaled_size(self, height: int, width: int) -> tuple[int, int]:
        """The size of a picture once it is scaled, before any padding."""
        scale = self._scale(height, width)
        return max(round(height * scale), 1), max(round(width * scale), 1)

    def _scale(self, height: float, width: float) -> float:
        ratios = self.height / height, self.width / width
        if self.fit in ("crop", "stretch"):
            return max(ratios)
        return min(*ratios, 1) if self.fit == "thesis" else min(ratios)
