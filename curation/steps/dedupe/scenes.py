"""Telling a copy of a scene from another frame of a still camera.

One small head more or less hardly changes a thumbnail, but it does change the labels.
"""

from typing import Any

import numpy as np
import polars as pl

from curation.core.vision.boxes import Boxes, as_boxes, overlaps

SAME_BOX = 0.5  # the least intersection over union, with both pictures at one size


def without_false_copies(pairs: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Make `similar` each `copy` whose scenes have other boxes, so that neither is dropped.

    Args:
        pairs: With `match`, and the row numbers `a` and `b`.
        rows: With `boxes`, `width` and `height`.
    """
    scenes = rows.select("boxes", "width", "height")
    differ = [
        match == "copy" and not _same_boxes(scenes.row(a, named=True), scenes.row(b, named=True))
        for a, b, match in pairs.select("a", "b", "match").iter_rows()
    ]
    is_other_frame = pl.Series(differ, dtype=pl.Boolean)
    return pairs.with_columns(
        match=pl.when(is_other_frame).then(pl.lit("similar")).otherwise("match")
    )


def _same_boxes(scene: dict[str, Any], other: dict[str, Any]) -> bool:
    boxes = _in_sides(scene)
    others = _in_sides(other)
    if len(boxes) != len(others):
        return False
    mirrored = as_boxes(others[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0))
    return not len(boxes) or _cover_each_other(boxes, others) or _cover_each_other(boxes, mirrored)


def _in_sides(scene: dict[str, Any]) -> Boxes:
    """A scene's boxes, as shares of its width and height."""
    pixels = as_boxes([box["xyxy"] for box in scene["boxes"] or []])
    return as_boxes(pixels / np.tile([scene["width"], scene["height"]], 2))


def _cover_each_other(boxes: Boxes, others: Boxes) -> bool:
    same = overlaps(boxes, others) >= SAME_BOX
    return bool(same.any(axis=0).all() and same.any(axis=1).all())
