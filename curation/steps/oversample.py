"""The pixels of an oversampled row."""

from typing import cast

import cv2

from curation.core.images import Pixels
from curation.core.seeds import draw
from curation.steps.balance import Preset

# Only rare ages get copies, so copies that were only ever darker would teach a model that dark means rare.
BRIGHTNESS: dict[Preset, tuple[float, float]] = {"default": (0.7, 1.3), "thesis": (0.5, 1.0)}


class Copier:
    """Turns, brightens and flips a picture as its seed says. One instance serves one thread."""

    def __init__(self, preset: Preset) -> None:
        import albumentations

        self._augment = albumentations.Compose(
            [
                albumentations.Rotate(limit=30, border_mode=cv2.BORDER_REFLECT_101, p=1),
                albumentations.MultiplicativeNoise(BRIGHTNESS[preset], per_channel=False, elementwise=False, p=1),
                albumentations.HorizontalFlip(p=0.5),
            ]
        )

    def __call__(self, pixels: Pixels, seed: int) -> Pixels:
        self._augment.set_random_seed(seed)
        # Compose hands its one seed to every transform, which would tie the brightness to the angle.
        for number, transform in enumerate(self._augment.transforms):
            transform.set_random_seed(draw(seed, number))
        return cast(Pixels, self._augment(image=pixels.copy())["image"])
