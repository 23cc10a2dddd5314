"""Augmentation as a pure function of a picture and a number."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.images import Pixels
from curation.core.vision.framing import resize

Preset = Literal["mild", "surveillance", "none"]
Keys = NDArray[np.uint64]


def mix(keys: Keys) -> Keys:
    """SplitMix64's finaliser: nearby keys give unrelated ones."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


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
        count, height, width, _ = images.shape
        lots = iter(mix(mix(keys) + np.arange(24, dtype=np.uint64)[:, None]) / 2.0**64)

        def between(low: float, high: float) -> NDArray[np.float64]:
            return np.asarray(low + (high - low) * next(lots))

        angle, window = np.radians(between(-self.rotation, self.rotation)), between(*self.window)
        mirror = np.where(between(0, 1) < self.flip, -1, 1)
        cos, sin = window * np.cos(angle), window * np.sin(angle)
        turn = np.array([[cos * mirror, -sin], [sin * mirror, cos]]).transpose(2, 0, 1)
        centre = np.array([width - 1, height - 1]) / 2
        moved = np.column_stack(
            [between(-self.shift, self.shift) * side for side in (width, height)]
        )
        warps = np.concatenate(
            [turn, (centre + moved - (turn * centre).sum(axis=2))[..., None]], axis=2
        )

        colours = np.zeros((count, 3, 4), np.float32)
        brightness = between(*self.brightness)
        for channel in range(3):
            colours[:, channel, channel] = brightness * between(1 - self.tint, 1 + self.tint)
        colours[:, :, 3] = (between(-self.channel_shift, self.channel_shift) * brightness)[:, None]

        warped, flags = np.empty_like(images[0]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for image, warp, colour in zip(images, warps, colours, strict=True):
            cv2.warpAffine(image, warp, (width, height), warped, flags, cv2.BORDER_REPLICATE)
            cv2.transform(warped, colour, image)

        softened, shares = between(0, 1) < self.soften, between(0.22, 0.6)
        for row, share in zip(np.flatnonzero(softened), shares[softened], strict=True):
            images[row] = resize(
                resize(images[row], round(height * share), round(width * share)), height, width
            )

        erased = between(0, 1) < self.erase
        corners = np.column_stack([between(0, 0.75) * height, between(0, 0.75) * width]).astype(int)
        sizes = np.column_stack([between(0.15, 0.45) * height, between(0.15, 0.45) * width]).astype(
            int
        )
        for row, (top, left), (tall, wide) in zip(
            np.flatnonzero(erased), corners[erased], sizes[erased], strict=True
        ):
            images[row, top : top + tall, left : left + wide] = 118
        return images


PRESETS: dict[Preset, Augmentation | None] = {
    "mild": Augmentation(
        8,
        (0.88, 1.06),
        (0.75, 1.25),
        channel_shift=12,
        shift=0.05,
        tint=0.06,
        flip=0.5,
        soften=0.2,
        erase=0.25,
    ),
    # Section 4.2 of the thesis, with each term meant as in Keras's ImageDataGenerator.
    "surveillance": Augmentation(30, (0.75, 1), (0.5, 1.5), channel_shift=128),
    "none": None,
}
