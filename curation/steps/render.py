"""The picture that a shard stores for a row."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Literal, cast

import cv2

from curation.core.formats.schema import Kind
from curation.core.images import ImageFormat, Picture, Pixels, encode
from curation.core.seeds import draw
from curation.core.vision.framing import Preprocessing, resize
from curation.steps.pictures import SourceFile

Preset = Literal["default", "thesis"]
# Only rare ages get copies, so copies that were only ever darker would teach a model that dark means rare.
BRIGHTNESS: dict[Preset, tuple[float, float]] = {"default": (0.7, 1.3), "thesis": (0.5, 1.0)}


@dataclass(frozen=True)
class Renderer:
    kind: Kind
    preprocessing: Preprocessing
    format: ImageFormat
    quality: int
    preset: Preset

    def __call__(self, job: list[tuple[SourceFile, int | None]]) -> list[bytes]:
        """Each file's picture, encoded. One that comes with a seed is an oversampled copy."""
        pictures, copier = [], cache(partial(Copier, self.preset))
        for file, seed in job:
            picture = Picture(file.read())
            if self.kind == "scene":
                height, width = self.preprocessing.scaled_size(picture.height, picture.width)
                pixels = resize(picture.pixels(min_scale=width / picture.width), height, width)
            else:
                region = self.preprocessing.region(picture, file.crop)
                pixels = self.preprocessing(region if seed is None else copier()(region, seed))
            pictures.append(encode(pixels, self.format, self.quality))
        return pictures


class Copier:
    """Turns, brightens and flips a picture as its seed says. One instance serves one thread."""

    def __init__(self, preset: Preset) -> None:
        import albumentations

        self._augment = albumentations.Compose(
            [
                albumentations.Rotate(limit=30, border_mode=cv2.BORDER_REFLECT_101, p=1),
                albumentations.MultiplicativeNoise(
                    BRIGHTNESS[preset], per_channel=False, elementwise=False, p=1
                ),
                albumentations.HorizontalFlip(p=0.5),
            ]
        )

    def __call__(self, pixels: Pixels, seed: int) -> Pixels:
        self._augment.set_random_seed(seed)
        # Compose hands its one seed to every transform, which would tie the brightness to the angle.
        for number, transform in enumerate(self._augment.transforms):
            transform.set_random_seed(draw(seed, number))
        return cast(Pixels, self._augment(image=pixels.copy())["image"])
