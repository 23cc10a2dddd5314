"""Batches of scenes, with augmentation that moves the boxes too."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from curation.core.errors import UsageError
from curation.core.formats.schema import Split
from curation.core.formats.shards import Shards
from curation.core.images import Pixels
from curation.core.vision.boxes import Boxes, areas, as_boxes
from curation.core.vision.framing import parse_size, resize
from curation.pipeline import yolox
from curation.training.augment import Keys
from curation.training.reader import Batch, ShardDataset
from curation.training.settings import TrainSettings

IGNORED = -1  # the class of a box that is neither taught nor background
MOSAIC_CHANCE = 0.5
SCALES = (0.6, 1.4)
_MIN_VISIBLE = 0.4  # of a box's area, after a cut
_MIN_SIDE = 2  # pixels


class Scene(NamedTuple):
    pixels: Pixels
    xyxy: Boxes
    classes: NDArray[np.int64]


class SceneDataset(ShardDataset):
    """A batch has `image` as YOLOX takes it, `scale`, `targets` (class, centre and size; padded with zeros to the most
    crowded scene, so no box is ever cut) and `ignored`, which marks the output's cells that lie in an ignored box."""

    def __init__(
        self, shards: Shards, split: Split, settings: TrainSettings, **options: Any
    ) -> None:
        augment = settings.augment if options.get("training", split == "train") else "none"
        super().__init__(
            shards, split, settings.batch_size, augment=augment, seed=settings.seed, **options
        )
        self.size = parse_size(settings.input_size or "416")
        if any(side % yolox.STRIDES[-1] for side in self.size):
            raise UsageError(
                f"YOLOX needs an --input-size whose sides are multiples of {yolox.STRIDES[-1]}."
            )

    def boxes(self, row: int) -> list[dict[str, Any]]:
        boxes: list[dict[str, Any]] = self.rows.labels["boxes"][int(row)].as_py()
        return boxes

    def plain(self, rows: NDArray[np.intp]) -> torch.Tensor:
        canvases = [yolox.letterbox(self.rows.picture(row), *self.size)[0] for row in rows]
        return torch.from_numpy(yolox.as_input(np.stack(canvases)))

    def load(self, rows: NDArray[np.intp], keys: Keys) -> Batch:
        scenes, scales = [], []
        for row, key in zip(rows, keys, strict=True):
            scene = self._scene(row)
            canvas, scale = yolox.letterbox(scene.pixels, *self.size)
            plain = Scene(canvas, scene.xyxy * scale, scene.classes)
            scenes.append(
                plain
                if self.augment == "none"
                else self._augmented(scene, np.random.default_rng(key))
            )
            scales.append(scale)
        targets = np.zeros(
            (len(rows), max(len(scene.classes) for scene in scenes) + 1, 5), np.float32
        )
        for target, (_, xyxy, classes) in zip(targets, scenes, strict=True):
            corners, far, classes = (
                xyxy[classes != IGNORED, :2],
                xyxy[classes != IGNORED, 2:],
                classes[classes != IGNORED],
            )
            target[: len(classes)] = np.column_stack([classes, (corners + far) / 2, far - corners])
        return {
            "image": torch.from_numpy(yolox.as_input(np.stack([scene.pixels for scene in scenes]))),
            "targets": torch.from_numpy(targets),
            "ignored": torch.from_numpy(np.stack([self._ignored_cells(scene) for scene in scenes])),
            "scale": scales,
        }

    def _scene(self, row: int) -> Scene:
        boxes = self.boxes(row)
        classes = [IGNORED if box["ignore"] else yolox.CLASSES.index(box["label"]) for box in boxes]
        return Scene(
            self.rows.picture(row),
            as_boxes([box["xyxy"] for box in boxes]),
            np.array(classes, np.int64),
        )

    def _augmented(self, scene: Scene, random: np.random.Generator) -> Scene:
        """The scene alone, or in a mosaic with three others; each is scaled, shifted, flipped and lit on its own."""
        height, width = self.size
        scenes, windows = [scene], [(0, 0, width, height)]
        if random.random() < MOSAIC_CHANCE:
            x, y = (random.uniform(0.3, 0.7, 2) * (width, height)).astype(int).tolist()
            windows = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
            scenes += [self._scene(row) for row in random.choice(self._chosen, 3)]
        canvas = np.full((height, width, 3), yolox.PADDING, np.uint8)
        placed = [
            _place(each, canvas, window, random)
            for each, window in zip(scenes, windows, strict=True)
        ]
        return Scene(
            canvas,
            np.vstack([xyxy for xyxy, _ in placed]),
            np.hstack([classes for _, classes in placed]),
        )

    def _ignored_cells(self, scene: Scene) -> NDArray[np.bool_]:
        """The cells that an ignored box touches."""
        grid, regions = yolox.cells(*self.size), scene.xyxy[scene.classes == IGNORED, None]
        near, far = grid[:, :2] * grid[:, 2:], (grid[:, :2] + 1) * grid[:, 2:]
        return np.asarray(
            ((regions[..., :2] < far) & (near < regions[..., 2:])).all(axis=2).any(axis=0)
        )


def _place(
    scene: Scene, canvas: Pixels, window: tuple[int, int, int, int], random: np.random.Generator
) -> tuple[Boxes, NDArray[np.int64]]:
    """Draw the scene into a window of the canvas. A box of which too little shows is ignored there."""
    old = np.array(scene.pixels.shape[1::-1])
    new = (
        np.maximum(old * (canvas.shape[1::-1] / old).min() * random.uniform(*SCALES), 1)
        .round()
        .astype(int)
    )
    pixels, xyxy = resize(scene.pixels, new[1], new[0]), scene.xyxy * np.tile(new / old, 2)
    if random.random() < 0.5:
        pixels, xyxy = (
            pixels[:, ::-1],
            xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (new[0], 0, new[0], 0),
        )
    start, end = np.array(window[:2]), np.array(window[2:])
    origin = start + ((end - start - new) * random.random(2)).astype(int)
    (left, top), (right, bottom) = near, far = (
        np.maximum(origin, start),
        np.minimum(origin + new, end),
    )
    shown = pixels[top - origin[1] : bottom - origin[1], left - origin[0] : right - origin[0]]
    gains = np.diag(random.uniform(0.7, 1.3) * random.uniform(0.9, 1.1, 3))
    canvas[top:bottom, left:right] = cv2.transform(np.ascontiguousarray(shown), gains)
    moved = as_boxes(xyxy + np.tile(origin, 2))
    cut = as_boxes(moved.clip(np.tile(near, 2), np.tile(far, 2)))
    enough = (areas(cut) >= _MIN_VISIBLE * areas(moved)) & (
        (cut[:, 2:] - cut[:, :2]).min(axis=1) >= _MIN_SIDE
    )
    return cut[areas(cut) > 0], np.where(enough, scene.classes, IGNORED)[areas(cut) > 0]
