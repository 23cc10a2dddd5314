"""Arithmetic on boxes given as rows of left, top, right, bottom."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Boxes = NDArray[np.float32]


def as_boxes(xyxy: ArrayLike) -> Boxes:
    return np.asarray(xyxy, dtype=np.float32).reshape(-1, 4)


def clip(xyxy: ArrayLike, width: float, height: float) -> Boxes:
    """Cut off what lies outside the picture. No edge that lies inside it moves."""
    return as_boxes(np.clip(as_boxes(xyxy), 0, (width, height, width, height)))


def areas(xyxy: Boxes) -> NDArray[np.float32]:
    return np.asarray((xyxy[..., 2:] - xyxy[..., :2]).clip(0).prod(axis=-1))


def intersections(a_xyxy: Boxes, b_xyxy: Boxes) -> NDArray[np.float32]:
    """The area that each of `a` shares with each of `b`."""
    a, b = a_xyxy[:, None], b_xyxy[None]
    return areas(
        np.concatenate(
            [np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])], axis=-1
        )
    )
