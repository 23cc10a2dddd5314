"""The picture that a shard stores for a row."""

from dataclasses import dataclass
from typing import cast

import cv2

from curation.core.choices import ImageFormat, Preset
from curation.core.images import Picture, Pixels, encode
from curation.core.schema import Kind
from curation.core.seeds import draw
from curation.core.vision.framing import Preprocessing, resize
from curation.steps.pictures import SourceFile

# Only rare ages are oversampled. If their children were only ever darker, a model would learn that
# dark means rare.
BRIGHTNESS: dict[Preset, tuple[float, float]] = {"default": (0.7, 1.3), "thesis": (0.5, 1.0)}


@dataclass(frozen=True)
class Renderer:
    kind: Kind
    preprocessing: Preprocessing
    format: ImageFormat
    quality: int
    preset: Preset
    mirrors: bool

    def __call__(self, job: list[tuple[SourceFile, int | None]]) -> list[bytes]:
        """Each file's picture, encoded. One that comes with a seed is an oversampled child."""
        has_children = any(seed is not None for _, seed in job)
        augment = ChildAugmenter(self.preset, self.mirrors) if has_children else None
        pictures = []
        for file, seed in job:
            picture = Picture(file.read())
            if self.kind == "scene":
                height, width = self.preprocessing.scaled_size(picture.height, picture.width)
                pixels = resize(picture.pixels(min_scale=width / picture.width), height, width)
            else:
                region = self.preprocessing.region(picture, file.crop)
                if augment and seed is not None:
                    region = augment(region, seed)
                pixels = self.preprocessing(region)
            pictures.append(encode(pixels, self.format, self.quality))
        return pictures


class ChildAugmenter:
    """Turns, brightens and flips a picture as its seed says. One instance serves one thread."""

    def __init__(self, preset: Preset, mirrors: bool = True) -> None:
        import albumentations

        self._augment = albumentations.Compose(
            [
                albumentations.Rotate(limit=30, border_mode=cv2.BORDER_REFLECT_101, p=1),
                albumentations.MultiplicativeNoise(
                    BRIGHTNESS[preset], per_channel=False, elementwise=False, p=1
                ),
                albumentations.HorizontalFlip(p=0.5 if mirrors else 0),
            ]
        )

    def __call__(self, pixels: Pixels, seed: int) -> Pixels:
        self._augment.set_random_seed(seed)
        # Compose gives every transform the same seed, which would tie brightness to the angle.
        for number, transform in enumerate(self._augment.transforms):
            transform.set_random_seed(draw(seed, number))
        return cast(Pixels, self._augment(image=pixels.copy())["image"])
