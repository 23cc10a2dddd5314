"""A scene's boxes as training and export need them."""

import polars as pl

from curation.core.choices import BodyBox

# Each edge of a box, in the order of `xyxy`, and the side of the picture that bounds it.
_EDGES = {"left": "width", "top": "height", "right": "width", "bottom": "height"}


def clipped_boxes(rows: pl.DataFrame, body_box: BodyBox) -> pl.DataFrame:
    """One row for each box, cut to its picture and never shifted.

    The column `empty` marks the boxes of which nothing is left.
    """
    scenes = rows.select("sample_id", "width", "height", "boxes")
    boxes = scenes.explode("boxes").drop_nulls("boxes").unnest("boxes")
    xyxy = pl.coalesce("visible_xyxy", "xyxy") if body_box == "visible" else pl.col("xyxy")
    edges = [
        xyxy.list.get(index).clip(0, pl.col(side)).alias(edge)
        for index, (edge, side) in enumerate(_EDGES.items())
    ]
    no_width = pl.col("right") <= pl.col("left")
    no_height = pl.col("bottom") <= pl.col("top")
    clipped = boxes.select("sample_id", "label", "ignore", "person", *edges)
    return clipped.with_columns(empty=no_width | no_height)
