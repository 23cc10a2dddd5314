"""Arithmetic on boxes given as rows of left, top, right, bottom."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Box = tuple[float, float, float, float]
Boxes = NDArray[np.float32]

STRIDES = (8, 16, 32)  # the sides of the cells in a detector's three grids, in pixels


def as_boxes(xyxy: ArrayLike) -> Boxes:
    return np.asarray(xyxy, dtype=np.float32).reshape(-1, 4)


def clip(xyxy: ArrayLike, width: float, height: float) -> Boxes:
    """Cut off what lies outside the picture. No edge that lies inside it moves."""
    return as_boxes(np.clip(as_boxes(xyxy), 0, (width, height, width, height)))


def sizes(xyxy: Boxes) -> NDArray[np.float32]:
    """Each box's width and height."""
    return xyxy[..., 2:] - xyxy[..., :2]


def centres(xyxy: Boxes) -> NDArray[np.float32]:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def areas(xyxy: Boxes) -> NDArray[np.float32]:
    return np.asarray(sizes(xyxy).clip(0).prod(axis=-1))


def intersections(a_xyxy: Boxes, b_xyxy: Boxes) -> NDArray[np.float32]:
    """The area that each of `a` shares with each of `b`."""
    top_left = np.maximum(a_xyxy[:, None, :2], b_xyxy[None, :, :2])
    bottom_right = np.minimum(a_xyxy[:, None, 2:], b_xyxy[None, :, 2:])
    return areas(np.concatenate([top_left, bottom_right], axis=-1))


def overlaps(a_xyxy: Boxes, b_xyxy: Boxes) -> NDArray[np.float32]:
    """The intersection over union of each of `a` with each of `b`."""
    shared = intersections(a_xyxy, b_xyxy)
    unions = areas(a_xyxy)[:, None] + areas(b_xyxy) - shared
    return np.asarray(shared / unions.clip(1e-9))


def shares_in_others(xyxy: Boxes) -> NDArray[np.float32]:
    """The share of each box that lies in each of the others, and 0 for the box itself."""
    shares = intersections(xyxy, xyxy) / areas(xyxy).clip(1)[:, None]
    np.fill_diagonal(shares, 0)
    return np.asarray(shares)


def best_of_overlapping(xyxy: Boxes, scores: ArrayLike, max_overlap: float) -> list[int]:
    """Non-maximum suppression: the indices of the boxes that stay, best first.

    Args:
        xyxy: The boxes.
        scores: One for each box.
        max_overlap: The largest intersection over union that two boxes may have and both stay.
    """
    xywh = np.hstack([xyxy[:, :2], sizes(xyxy)])
    return list(cv2.dnn.NMSBoxes(xywh.tolist(), np.asarray(scores).tolist(), 0, max_overlap))


@lru_cache(maxsize=32)
def grid_cells(height: int, width: int) -> NDArray[np.float32]:
    """The column, row and stride of the cell behind each row of YOLOX's or YuNet's output."""
    grids = []
    for stride in STRIDES:
        rows, columns = np.indices((height // stride, width // stride)).reshape(2, -1)
        grids.append(np.column_stack([columns, rows, np.full_like(rows, stride)]))
    return np.vstack(grids).astype(np.float32)


def boxes_at_cells(offsets: NDArray[np.float32], cells: NDArray[np.float32]) -> Boxes:
    """Boxes in pixels, from what YOLOX and YuNet predict.

    Args:
        offsets: Each box's centre from its cell, and the logarithm of its size, in strides.
        cells: The matching rows of `grid_cells`.
    """
    strides = cells[:, 2:]
    centre = (offsets[:, :2] + cells[:, :2]) * strides
    size = np.exp(offsets[:, 2:4].clip(max=10)) * strides
    return as_boxes(np.hstack([centre - size / 2, centre + size / 2]))
