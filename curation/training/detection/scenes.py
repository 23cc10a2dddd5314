"""Batches of scenes, with augmentation that moves the boxes too."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from curation.core.errors import UsageError
from curation.core.formats.scenes import labelled_classes
from curation.core.formats.schema import Split
from curation.core.formats.shards import Shards
from curation.core.images import Pixels
from curation.core.vision.boxes import STRIDES, Boxes, areas, as_boxes, grid_cells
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


Window = tuple[int, int, int, int]  # left, top, right, bottom


class Scene(NamedTuple):
    pixels: Pixels
    xyxy: Boxes
    classes: NDArray[np.int64]


class SceneDataset(ShardDataset):
    """One split's batches of scenes. Besides `row` and `sample_id`, a batch has:

    - `image`, as YOLOX takes it, and `scale`, by which each picture was resized;
    - `targets`: class, centre and size, padded with zeros so that no box is ever cut;
    - `ignored`, which marks the output's cells that an ignored box touches;
    - `labelled`, which marks the classes that each picture labels;
    - `never_labelled`, the classes that no picture of the split labels.
    """

    def __init__(
        self, shards: Shards, split: Split, settings: TrainSettings, **options: Any
    ) -> None:
        augment = settings.augment if options.get("training", split == "train") else "none"
        super().__init__(
            shards, split, settings.batch_size, augment=augment, seed=settings.seed, **options
        )
        self.size = parse_size(settings.input_size or "416")
        if any(side % STRIDES[-1] for side in self.size):
            raise UsageError(
                f"YOLOX needs an --input-size whose sides are multiples of {STRIDES[-1]}."
            )
        named = map(labelled_classes, self.rows.labels["attributes"].to_pylist())
        flags = [[name in names for name in yolox.CLASSES] for names in named]
        self.labelled = np.array(flags, bool).reshape(-1, len(yolox.CLASSES))  # rows x classes

    def boxes(self, row: int) -> list[dict[str, Any]]:
        boxes: list[dict[str, Any]] = self.rows.labels["boxes"][int(row)].as_py()
        return boxes

    def plain(self, rows: NDArray[np.intp]) -> torch.Tensor:
        canvases = [yolox.letterbox(self.rows.picture(row), *self.size)[0] for row in rows]
        return torch.from_numpy(yolox.as_input(np.stack(canvases)))

    def load(self, rows: NDArray[np.intp], keys: Keys) -> Batch:
        scenes = []
        scales = []
        for row, key in zip(rows, keys, strict=True):
            scene = self._scene(row)
            canvas, scale = yolox.letterbox(scene.pixels, *self.size)
            if self.augment == "none":
                scenes.append(Scene(canvas, scene.xyxy * scale, scene.classes))
            else:
                scenes.append(self._augmented(scene, row, np.random.default_rng(key)))
            scales.append(scale)
        return {
            "image": torch.from_numpy(yolox.as_input(np.stack([scene.pixels for scene in scenes]))),
            "targets": torch.from_numpy(_targets(scenes)),
            "ignored": torch.from_numpy(np.stack([self._ignored_cells(scene) for scene in scenes])),
            "labelled": torch.from_numpy(self.labelled[rows]),
            "never_labelled": np.flatnonzero(~self.labelled.any(axis=0)).tolist(),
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

    def _augmented(self, scene: Scene, row: int, random: np.random.Generator) -> Scene:
        """The scene alone, or in a mosaic with three others that label the same classes."""
        height, width = self.size
        scenes = [scene]
        windows = [(0, 0, width, height)]
        if random.random() < MOSAIC_CHANCE:
            x, y = (random.uniform(0.3, 0.7, 2) * (width, height)).astype(int).tolist()
            windows = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
            is_alike = (self.labelled[self._chosen] == self.labelled[row]).all(axis=1)
            scenes += [self._scene(other) for other in random.choice(self._chosen[is_alike], 3)]
        canvas = np.full((height, width, 3), yolox.PADDING, np.uint8)
        placed = [
            _place(each, canvas, window, random)
            for each, window in zip(scenes, windows, strict=True)
        ]
        xyxy, classes = zip(*placed, strict=True)
        return Scene(canvas, np.vstack(xyxy), np.hstack(classes))

    def _ignored_cells(self, scene: Scene) -> NDArray[np.bool_]:
        """The cells that an ignored box touches."""
        grid = grid_cells(*self.size)
        strides = grid[:, 2:]
        top_left = grid[:, :2] * strides
        bottom_right = top_left + strides
        regions = scene.xyxy[scene.classes == IGNORED, None]
        overlaps = (regions[..., :2] < bottom_right) & (top_left < regions[..., 2:])
        return np.asarray(overlaps.all(axis=2).any(axis=0))


def _targets(scenes: list[Scene]) -> NDArray[np.float32]:
    """Scenes x boxes x (class, centre, size), for the boxes that are taught."""
    most = max(len(scene.classes) for scene in scenes)
    targets = np.zeros((len(scenes), most + 1, 5), np.float32)
    for target, scene in zip(targets, scenes, strict=True):
        taught = scene.classes != IGNORED
        top_left = scene.xyxy[taught, :2]
        bottom_right = scene.xyxy[taught, 2:]
        columns = [scene.classes[taught], (top_left + bottom_right) / 2, bottom_right - top_left]
        target[: taught.sum()] = np.column_stack(columns)
    return targets


def _place(
    scene: Scene, canvas: Pixels, window: Window, random: np.random.Generator
) -> tuple[Boxes, NDArray[np.int64]]:
    """Draw the scene into a window of the canvas: scaled, flipped, shifted and lit by chance.

    Gives its boxes there and their classes. A box of which too little shows is ignored.
    """
    old_size = np.array(scene.pixels.shape[1::-1])
    fitted_size = old_size * (canvas.shape[1::-1] / old_size).min()
    size = np.maximum(fitted_size * random.uniform(*SCALES), 1).round().astype(int)
    width, height = size
    pixels = resize(scene.pixels, height, width)
    xyxy = scene.xyxy * np.tile(size / old_size, 2)
    if random.random() < 0.5:
        pixels = pixels[:, ::-1]
        xyxy[:, [0, 2]] = width - xyxy[:, [2, 0]]

    window_start = np.array(window[:2])
    window_end = np.array(window[2:])
    origin = window_start + ((window_end - window_start - size) * random.random(2)).astype(int)
    start = np.maximum(origin, window_start)
    end = np.minimum(origin + size, window_end)
    left, top = start
    right, bottom = end
    shown = pixels[top - origin[1] : bottom - origin[1], left - origin[0] : right - origin[0]]
    gains = np.diag(random.uniform(0.7, 1.3) * random.uniform(0.9, 1.1, 3))
    canvas[top:bottom, left:right] = cv2.transform(np.ascontiguousarray(shown), gains)

    moved = as_boxes(xyxy + np.tile(origin, 2))
    cut = as_boxes(moved.clip(np.tile(start, 2), np.tile(end, 2)))
    shorter_sides = (cut[:, 2:] - cut[:, :2]).min(axis=1)
    shows_enough = (areas(cut) >= _MIN_VISIBLE * areas(moved)) & (shorter_sides >= _MIN_SIDE)
    classes = np.where(shows_enough, scene.classes, IGNORED)
    shows = areas(cut) > 0
    return cut[shows], classes[shows]
