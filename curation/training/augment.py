"""Augmentation as a pure function of a picture and a number."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.choices import AugmentationName
from curation.core.images import Pixels, decode, encode
from curation.core.vision.framing import resize

Keys = NDArray[np.uint64]

_NUMBERS_A_PICTURE = 36
_ERASED_GREY = 118
_LUMA = np.array([0.299, 0.587, 0.114])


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
    fade: float = 0  # the probability of losing some or all colour, as at night or in an old print
    tone: float = 0  # contrast and gamma are 1, give or take this
    blur: float = 0  # a probability, as are the next two
    noise: float = 0
    jpeg: float = 0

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
        self._fade(images, random)
        self._tone(images, random)
        self._blur(images, random)
        self._add_noise(images, random, keys)
        self._compress(images, random)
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

    def _fade(self, images: Pixels, random: _Random) -> None:
        chosen = random.happens(self.fade)
        saturation = random.between(-1, 1).clip(0)  # so half of them are wholly grey
        sepia = random.between(-0.15, 0.15).clip(0)
        for row in np.flatnonzero(chosen):
            grey = np.outer([1 + sepia[row], 1, 1 - sepia[row]], _LUMA)
            matrix = saturation[row] * np.eye(3) + (1 - saturation[row]) * grey
            images[row] = cv2.transform(images[row], matrix)

    def _tone(self, images: Pixels, random: _Random) -> None:
        if not self.tone:
            return
        gamma = random.between(1 - self.tone, 1 + self.tone)[:, None]
        contrast = random.between(1 - self.tone, 1 + self.tone)[:, None]
        curves = 0.5 + contrast * (np.linspace(0, 1, 256) ** gamma - 0.5)
        tables = np.rint(255 * curves.clip(0, 1)).astype(np.uint8)
        for image, table in zip(images, tables, strict=True):
            cv2.LUT(image, table, image)

    def _blur(self, images: Pixels, random: _Random) -> None:
        chosen = random.happens(self.blur)
        sigmas = random.between(0.3, 1.2)  # pixels
        for row in np.flatnonzero(chosen):
            images[row] = cv2.GaussianBlur(images[row], (0, 0), sigmas[row])

    def _add_noise(self, images: Pixels, random: _Random, keys: Keys) -> None:
        chosen = random.happens(self.noise)
        deviations = random.between(1, 7)  # grey levels
        for row in np.flatnonzero(chosen):
            generator = np.random.default_rng(keys[row])
            grain = generator.normal(0, deviations[row], (*images.shape[1:3], 1))
            images[row] = np.rint(images[row] + grain).clip(0, 255)

    def _compress(self, images: Pixels, random: _Random) -> None:
        chosen = random.happens(self.jpeg)
        qualities = random.between(40, 96).astype(int)
        for row in np.flatnonzero(chosen):
            images[row] = decode(encode(images[row], quality=int(qualities[row])))


AUGMENTATIONS: dict[AugmentationName, Augmentation | None] = {
    "camera": Augmentation(
        rotation=8,
        window=(0.88, 1.08),
        brightness=(0.75, 1.25),
        channel_shift=12,
        shift=0.05,
        tint=0.08,
        flip=0.5,
        soften=0.15,
        erase=0.15,
        fade=0.3,
        tone=0.25,
        blur=0.35,
        noise=0.15,
        jpeg=0.5,
    ),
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
