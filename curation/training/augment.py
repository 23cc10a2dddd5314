"""Augmentation as a pure function of a picture and a number."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.images import Pixels
from curation.core.vision.framing import resize

AugmentationName = Literal["mild", "surveillance", "none"]
Keys = NDArray[np.uint64]

_NUMBERS_A_PICTURE = 24
_ERASED_GREY = 118


def mix(keys: Keys) -> Keys:
    """SplitMix64's finaliser: nearby keys give unrelated ones."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


class _Random:
    """Each call gives one number for each picture, which depends on that picture's key alone."""

    def __init__(self, keys: Keys) -> None:
        calls = np.arange(_NUMBERS_A_PICTURE, dtype=np.uint64)[:, None]
        self._uniform = iter(mix(mix(keys) + calls) / 2.0**64)

    def between(self, low: float, high: float) -> NDArray[np.float64]:
        return np.asarray(low + (high - low) * next(self._uniform))

    def happens(self, probability: float) -> NDArray[np.bool_]:
        return self.between(0, 1) < probability


@dataclass(frozen=True)
class Augmentation:
    rotation: float  # degrees, either way
    window: tuple[float, float]  # the share of the picture's side that is seen; below 1 zooms in
    brightness: tuple[float, float]  # a factor
    channel_shift: float = 0  # grey levels added to all channels, either way
    shift: float = 0  # a share of the side, either way
    tint: float = 0  # each channel's own factor is 1, give or take this
    flip: float = 0  # a probability
    soften: float = 0  # the probability of losing resolution, as a person far from the camera does
    erase: float = 0  # the probability that a patch is greyed out

    def __call__(self, images: Pixels, keys: Keys) -> Pixels:
        """Change a batch in place. Each picture's change depends on its own key alone."""
        height, width = images.shape[1:3]
        random = _Random(keys)
        warps = self._warps(random, height, width)
        colours = self._colour_matrices(random)
        warped = np.empty_like(images[0])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for image, warp, colour in zip(images, warps, colours, strict=True):
            cv2.warpAffine(image, warp, (width, height), warped, flags, cv2.BORDER_REPLICATE)
            cv2.transform(warped, colour, image)
        self._soften(images, random)
        self._erase(images, random)
        return images

    def _warps(self, random: _Random, height: int, width: int) -> NDArray[np.float64]:
        """For each picture, the 2x3 matrix from a new pixel to its place in the old picture."""
        angle = np.radians(random.between(-self.rotation, self.rotation))
        window = random.between(*self.window)
        mirror = np.where(random.happens(self.flip), -1, 1)
        cos = window * np.cos(angle)
        sin = window * np.sin(angle)
        turn = np.array([[cos * mirror, -sin], [sin * mirror, cos]]).transpose(2, 0, 1)
        centre = np.array([width - 1, height - 1]) / 2
        across = random.between(-self.shift, self.shift) * width
        down = random.between(-self.shift, self.shift) * height
        offset = centre + np.column_stack([across, down]) - (turn * centre).sum(axis=2)
        return np.concatenate([turn, offset[..., None]], axis=2)

    def _colour_matrices(self, random: _Random) -> NDArray[np.float32]:
        """For each picture, a factor and an offset for each channel, as a 3x4 matrix."""
        brightness = random.between(*self.brightness)
        matrices = np.zeros((len(brightness), 3, 4), np.float32)
        for channel in range(3):
            tint = random.between(1 - self.tint, 1 + self.tint)
            matrices[:, channel, channel] = brightness * tint
        offset = random.between(-self.channel_shift, self.channel_shift) * brightness
        matrices[:, :, 3] = offset[:, None]
        return matrices

    def _soften(self, images: Pixels, random: _Random) -> None:
        height, width = images.shape[1:3]
        chosen = random.happens(self.soften)
        shares = random.between(0.22, 0.6)
        for row in np.flatnonzero(chosen):
            small = resize(images[row], round(height * shares[row]), round(width * shares[row]))
            images[row] = resize(small, height, width)

    def _erase(self, images: Pixels, random: _Random) -> None:
        height, width = images.shape[1:3]
        chosen = random.happens(self.erase)
        top = (random.between(0, 0.75) * height).astype(int)
        left = (random.between(0, 0.75) * width).astype(int)
        bottom = top + (random.between(0.15, 0.45) * height).astype(int)
        right = left + (random.between(0.15, 0.45) * width).astype(int)
        for row in np.flatnonzero(chosen):
            images[row, top[row] : bottom[row], left[row] : right[row]] = _ERASED_GREY


AUGMENTATIONS: dict[AugmentationName, Augmentation | None] = {
    "mild": Augmentation(
        rotation=8,
        window=(0.88, 1.06),
        brightness=(0.75, 1.25),
        channel_shift=12,
        shift=0.05,
        tint=0.06,
        flip=0.5,
        soften=0.2,
        erase=0.25,
    ),
    # Section 4.2 of the thesis, with each term meant as in Keras's ImageDataGenerator.
    "surveillance": Augmentation(
        rotation=30, window=(0.75, 1), brightness=(0.5, 1.5), channel_shift=128
    ),
    "none": None,
}
