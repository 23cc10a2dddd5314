"""The colours of a person's clothes, which tell apart people whose ways cross.

They are kept only while the person is followed, and nothing of a face is in them.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.images import Pixels
from curation.pipeline.estimation.person import Box

Colours = NDArray[np.float32]  # a histogram of the upper and the lower body; it adds up to 1

_THUMBNAIL_SIZE = (32, 16)
# Rows and columns of a body's thumbnail. The head, the feet and the sides are mostly background.
_PARTS = (np.s_[5:16, 4:12], np.s_[16:28, 4:12])
_BINS = [6, 6, 6]
_LAB_RANGES = [0, 256, 98, 158, 98, 158]  # clothes are seldom more vivid
_LAB_LOWEST = np.array(_LAB_RANGES[::2], np.uint8)
_LAB_HIGHEST = np.array([end - 1 for end in _LAB_RANGES[1::2]], np.uint8)


def colours_of(pixels: Pixels, body_xyxy: Box, light: float = 1) -> Colours:
    """A body's colours, as they would be in `light` times the brightness."""
    left, top, right, bottom = map(int, body_xyxy)
    height, width = _THUMBNAIL_SIZE
    # A histogram needs samples, and averaging every pixel of a large body takes far longer.
    samples = cv2.resize(pixels[top : bottom + 1, left : right + 1], (2 * width, 2 * height))
    thumbnail = cv2.resize(samples, (width, height), interpolation=cv2.INTER_AREA)
    lit = cv2.convertScaleAbs(thumbnail, alpha=light)
    lab = cv2.cvtColor(lit, cv2.COLOR_RGB2Lab).clip(_LAB_LOWEST, _LAB_HIGHEST)
    parts = [cv2.calcHist([lab[part]], [0, 1, 2], None, _BINS, _LAB_RANGES) for part in _PARTS]
    counts = np.ravel(parts)
    return np.asarray(counts / counts.sum(), np.float32)


def unlikeness(known: Colours, seen: Colours) -> NDArray[np.float32]:
    """From 0 for the same colours to 1 for none in common, for each row of `seen`."""
    return np.asarray(1 - np.sqrt(seen) @ np.sqrt(known))
