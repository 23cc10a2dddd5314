"""Turning used rows into Parquet files of ready pictures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import AfterValidator, Field

from curation.core.formats.schema import SPLITS, Kind, Split
from curation.core.formats.shards import CARRIED, shard_schema
from curation.core.images import ImageFormat
from curation.core.settings import Settings
from curation.core.vision.framing import Fit, Preprocessing, parse_size
from curation.core.workers import Workers
from curation.steps.frames import USED, lottery
from curation.steps.pictures import Roots, chunk_size, source_files
from curation.steps.render import Renderer
from curation.steps.scenes import BodyBox, clipped_boxes

VERSION = 1

DEFAULT_SIZES = {"face": "75x75", "body": "128x64", "scene": "640x640"}
_ROW_OVERHEAD = 1500  # bytes that a row's labels and its picture's headers can take


class ShardSettings(Settings):
    size: Annotated[str, AfterValidator(lambda text: "{}x{}".format(*parse_size(text)))] | None = (
        None
    )
    """HEIGHTxWIDTH. By default 75x75 for faces, 128x64 for bodies, and at most 640x640 for scenes."""
    fit: Fit = "pad"
    format: ImageFormat = "jpeg"
    quality: int = Field(95, ge=1, le=100)
    """Of JPEG."""
    max_mb: float = Field(256, gt=0)
    """No file is larger than this many megabytes, unless it holds one row."""
    body_box: BodyBox = "full"
    """Which box of a scene's person to keep."""
    seed: int = 0
    """Of the order of train."""

    def preprocessing(self, kind: Kind) -> Preprocessing:
        return Preprocessing(
            *parse_size(self.size or DEFAULT_SIZES[kind]), "thesis" if kind == "scene" else self.fit
        )


class Part(NamedTuple):
    """The rows of one file."""

    name: str
    split: Split
    rows: pl.DataFrame


def plan(rows: pl.DataFrame, kind: Kind, settings: ShardSettings) -> Iterator[Part]:
    """Share the used rows out evenly over files that would keep their bound even if no picture compressed."""
    size = settings.preprocessing(kind)
    most = max(int(settings.max_mb * 1e6 / (size.height * size.width * 3.03 + _ROW_OVERHEAD)), 1)
    numbered = rows.select("sample_id", "split", "excluded").with_row_index().filter(USED)
    for split in SPLITS:
        order = numbered.filter(split=split)
        if split == "train":
            order = order.with_columns(
                lot=lottery(order["sample_id"], settings.seed, "shuffle")
            ).sort("lot")
        files = -(-len(order) // most)
        for number in range(files):
            chosen = order["index"][
                len(order) * number // files : len(order) * (number + 1) // files
            ]
            yield Part(f"{split}-{number:05}-of-{files:05}.parquet", split, rows[chosen])


def write(
    path: Path,
    rows: pl.DataFrame,
    roots: Roots,
    render: Renderer,
    body_box: BodyBox,
    workers: Workers,
    bar: Any,
) -> None:
    """Write one file, a small row group at a time."""
    schema, size = shard_schema(render.kind), render.preprocessing
    groups = list(
        rows.iter_slices(max(min(chunk_size(rows), 2**24 // (size.height * size.width)), 1))
    )
    jobs = (list(zip(source_files(group, roots), group["seed"], strict=True)) for group in groups)
    # The pictures are compressed already, and a dictionary of them would be as large as they are.
    compression = dict.fromkeys(CARRIED, "zstd")
    with pq.ParquetWriter(
        path, schema, compression=compression, use_dictionary=False, write_statistics=False
    ) as file:
        for group, pictures in zip(groups, workers.map(render, jobs), strict=True):
            columns = group.select(CARRIED).to_arrow().columns
            images = (
                pl.select(pl.struct(bytes=pl.Series(pictures), path=pl.lit(None, pl.String)))
                .to_arrow()
                .columns
            )
            if render.kind == "scene":
                columns.append(
                    pa.array(_scene_boxes(group, size, body_box), schema.field("boxes").type)
                )
            file.write_table(pa.table([*images, *columns], schema=schema))
            bar.update(len(group))


def _scene_boxes(
    rows: pl.DataFrame, size: Preprocessing, body_box: BodyBox
) -> list[list[dict[str, Any]]]:
    scales, boxes = {}, {sample_id: list[dict[str, Any]]() for sample_id in rows["sample_id"]}
    for sample_id, height, width in rows.select("sample_id", "height", "width").rows():
        new_height, new_width = size.scaled_size(height, width)
        scales[sample_id] = (new_width / width, new_height / height) * 2
    for sample_id, label, ignore, person, *edges, empty in clipped_boxes(rows, body_box).rows():
        if not empty:
            xyxy = [edge * scale for edge, scale in zip(edges, scales[sample_id], strict=True)]
            boxes[sample_id].append(
                {"label": label, "xyxy": xyxy, "ignore": ignore, "person": person}
            )
    return list(boxes.values())
