"""Finding each person's face, and framing it as ingest does."""

import math
import threading
from pathlib import Path

import cv2
import numpy as np

from curation.core.images import Pixels
from curation.core.vision.boxes import Boxes, areas, as_boxes, intersections
from curation.core.vision.faces import Face, FaceDetector
from curation.core.vision.framing import Crop, cut, resize

MIN_FACE = 20  # pixels across the crop
MIN_FRONTAL = (
    0.5  # the distance between the eyes over that from eyes to mouth; about 1 from the front
)

_GLANCE = 320  # pixels along the frame, in the search for large faces
_THOROUGH = 1280  # the same, where every face matters more than speed
_TILE = 96  # pixels a side, in the close look at one head
_TILES_ACROSS = 8
_CONTEXT = 1.7  # a tile's side over the head's


def can_be_judged(face: Face) -> bool:
    """Neither too small nor turned away."""
    left_eye, right_eye, _, *mouth = face.landmarks_xy
    down = np.mean(mouth, axis=0) - (left_eye + right_eye) / 2
    across = abs(down[1] * (right_eye - left_eye)[0] - down[0] * (right_eye - left_eye)[1])
    return bool(face.crop.width >= MIN_FACE and across >= MIN_FRONTAL * (down @ down))


def head_around(faces: list[Face]) -> Boxes:
    """YuNet's box runs from the forehead to the chin; a head has hair and ears too."""
    xyxy = as_boxes([face.xyxy for face in faces])
    return as_boxes(xyxy + np.tile(xyxy[:, 2:] - xyxy[:, :2], 2) * (-0.15, -0.25, 0.15, 0.03))


def likely_heads(bodies_xyxy: Boxes) -> Boxes:
    """Where to look for the head of each body: a square at its top middle."""
    width, height = (bodies_xyxy[:, 2:] - bodies_xyxy[:, :2]).T
    side, middle, top = (
        np.minimum(np.maximum(0.5 * width, 0.2 * height), height),
        bodies_xyxy[:, ::2].mean(1),
        bodies_xyxy[:, 1],
    )
    return as_boxes(np.column_stack([middle - side / 2, top, middle + side / 2, top + side]))


class FaceFinder:
    """A face in a street scene is too small for one pass over the frame, so each head is enlarged into a tile of one
    mosaic, and the mosaic is searched. That also gives every face's landmarks the same precision."""

    def __init__(self, model: Path) -> None:
        self._model, self._detectors = model, dict[tuple[int, str], FaceDetector]()
        self._detector("glance")  # a wrong file is refused now

    @property
    def network_seconds(self) -> float:
        return sum(detector.network_seconds for detector in self._detectors.values())

    def _detector(self, use: str) -> FaceDetector:
        """One for each thread, and for each use, since a new input size costs it a set-up."""
        if (key := (threading.get_ident(), use)) not in self._detectors:
            self._detectors[key] = FaceDetector(self._model)
        return self._detectors[key]

    def in_heads(self, pixels: Pixels, heads_xyxy: Boxes) -> list[Face | None]:
        """The face of each head, or None where none shows."""
        if not len(heads_xyxy):
            return []
        centres, sides = (
            (heads_xyxy[:, :2] + heads_xyxy[:, 2:]) / 2,
            (heads_xyxy[:, 2:] - heads_xyxy[:, :2]).max(1),
        )
        sides = np.ceil(sides * _CONTEXT)
        corners = np.rint(centres - sides[:, None] / 2)
        columns = (
            min(len(sides), _TILES_ACROSS)
            if len(sides) > 2 * _TILES_ACROSS
            else math.ceil(len(sides) / 2)
        )
        mosaic = np.zeros((math.ceil(len(sides) / columns) * _TILE, columns * _TILE, 3), np.uint8)
        places = np.column_stack(np.divmod(np.arange(len(sides)), columns)[::-1]) * _TILE
        for (x, y), corner, side in zip(places, corners, sides, strict=True):
            region = cut(pixels, Crop.from_xyxy(*corner, *(corner + side)))
            mosaic[y : y + _TILE, x : x + _TILE] = resize(region, _TILE, _TILE)

        nearest: dict[int, tuple[float, Face]] = {}
        for face in self._detector("close").detect(mosaic, max(mosaic.shape[:2])):
            offsets = (
                np.linalg.norm((face.xyxy[:2] + face.xyxy[2:]) / 2 - places - _TILE / 2, axis=1)
                / _TILE
            )
            if offsets[tile := int(offsets.argmin())] < nearest.get(tile, (0.5 / _CONTEXT,))[0]:
                points = (
                    (np.vstack([face.xyxy.reshape(2, 2), face.landmarks_xy]) - places[tile])
                    * sides[tile]
                    / _TILE
                )
                points = (points + corners[tile]).astype(np.float32)
                nearest[tile] = offsets[tile], Face(points[:2].ravel(), points[2:], face.score)
        # Neighbours' tiles overlap. A face in two of them belongs to the head whose middle it is nearer.
        tiles = sorted(nearest, key=lambda tile: nearest[tile][0])
        xyxy = as_boxes([nearest[tile][1].xyxy for tile in tiles])
        repeated = np.tril(
            intersections(xyxy, xyxy) > 0.5 * np.maximum.outer(areas(xyxy), areas(xyxy)), -1
        ).any(axis=1)
        owners = set(np.array(tiles)[~repeated].tolist())
        return [nearest[tile][1] if tile in owners else None for tile in range(len(sides))]

    def around(self, pixels: Pixels, bodies_xyxy: Boxes, thorough: bool) -> list[Face]:
        """Every face, where no head is known: those that a glance finds, and one at the top of each other body."""
        glanced = self._detector("glance").detect(
            pixels, min(max(*pixels.shape, _GLANCE), _THOROUGH) if thorough else _GLANCE
        )
        seen, guessed = head_around(glanced), likely_heads(bodies_xyxy)
        covered = (intersections(seen, guessed) > 0.5 * areas(seen)[:, None]).any(axis=0)
        closer = self.in_heads(pixels, np.vstack([seen, guessed[~covered]]))
        faces = [
            face or (glanced[place] if place < len(glanced) else None)
            for place, face in enumerate(closer)
        ]
        found = [face for face in faces if face]
        xywh = [
            [*face.xyxy[:2].tolist(), *(face.xyxy[2:] - face.xyxy[:2]).tolist()] for face in found
        ]
        return [
            found[place] for place in cv2.dnn.NMSBoxes(xywh, [face.score for face in found], 0, 0.3)
        ]
