"""The command `shard`."""

from collections.abc import Sequence

from curation.core.choices import BodyBox, Fit, ImageFormat
from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import Where, exclusive
from curation.workflow.summaries import Sharded


def shard(
    name: str | None = None,
    *,
    workspace: Where = None,
    size: str | None = None,
    fit: Fit | None = None,
    format: ImageFormat | None = None,
    quality: int | None = None,
    max_mb: float | None = None,
    body_box: BodyBox | None = None,
    keep_columns: Sequence[str] | str | None = None,
    seed: int | None = None,
    defaults: bool = False,
) -> Sharded:
    """Write a manifest's used rows to `shards/NAME`, once it has passed validation.

    Args:
        name: A pool or a balanced manifest. It may be left out where there is only one.
        size: `HEIGHTxWIDTH` of the pictures.
        fit: How a picture of another shape gets that size.
        format: `jpeg`, or `png`, which is lossless.
        quality: Of JPEG, from 1 to 100.
        max_mb: No file is larger than this many megabytes.
        body_box: Which box of a scene's person to keep.
        keep_columns: The extra columns of your tables to put in. By default none is.
        seed: Of the order of train.
        defaults: Forget the options that these shards were last written with.
    """
    options = {
        "size": size,
        "fit": fit,
        "format": format,
        "quality": quality,
        "max_mb": max_mb,
        "body_box": body_box,
        "keep_columns": keep_columns,
        "seed": seed,
    }
    with exclusive(workspace) as space:
        walker = walker_of(space, space.resolve(name))
        walker.choose(walker.task("shard"), options, defaults)
        return Sharded.of(walker.run("shard"))
