"""The owners' landmark files, as a crop."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from curation.core.errors import DataError
from curation.core.vision.framing import Crop
from curation.sources.tables.text import lines


def crop_from_points(path: Path | None, count: int, five: Sequence[Sequence[int]]) -> Crop | None:
    """The crop, from a file with a line that ends in x and y for each of `count` points.

    `five` lists the points that average to each eye, the tip of the nose and each corner of the
    mouth. Where the file is absent or damaged there is no crop, and the face detector takes over.
    """
    if path is None:
        return None
    points = []
    try:
        for line in lines(path):
            with suppress(ValueError):  # a header or a brace
                x, y = map(float, line.replace(",", " ").split()[-2:])
                points.append((x, y))
    except (DataError, FileNotFoundError):
        return None
    if len(points) < count or not np.isfinite(points).all():
        return None
    landmarks = np.array(points[-count:])
    return Crop.from_landmarks([landmarks[list(group)].mean(axis=0) for group in five])
