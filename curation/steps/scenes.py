"""A scene's boxes as training and export need them."""

from typing import Literal

import polars as pl

BodyBox = Literal["full", "visible"]


def clipped_boxes(rows: pl.DataFrame, body_box: BodyBox) -> pl.DataFrame:
    """One row for each box, cut to its picture and never shifted. `empty` marks those of which nothing is left."""
    boxes = (
        rows.select("sample_id", "width", "height", "boxes")
        .explode("boxes")
        .drop_nulls("boxes")
        .unnest("boxes")
    )
    xyxy = pl.coalesce("visible_xyxy", "xyxy") if body_box == "visible" else pl.col("xyxy")
    edges = {"left": "width", "top": "height", "right": "width", "bottom": "height"}
    return boxes.select(
        "sample_id",
        "label",
        "ignore",
        "person",
        *(
            xyxy.list.get(i).clip(0, pl.col(limit)).alias(edge)
            for i, (edge, limit) in enumerate(edges.items())
        ),
    ).with_columns(empty=(pl.col("right") <= pl.col("left")) | (pl.col("bottom") <= pl.col("top")))
