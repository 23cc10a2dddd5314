"""The command `shard`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from curation.cli import options
from curation.cli.command import Summary, command, quoted
from curation.cli.text import listed

if TYPE_CHECKING:
    from curation.workflow.summaries import Sharded


@command("shard")
@options.name
@click.option(
    "--size",
    metavar="HxW",
    help="[default: 75x75 for faces, 128x64 for bodies, within 640x640 for scenes]",
)
@click.option(
    "--fit",
    type=click.Choice(["pad", "crop", "stretch", "thesis"]),
    help="Scale and pad, scale and trim, distort, or pad without ever enlarging. [default: pad]",
)
@click.option(
    "--format", type=click.Choice(["jpeg", "png"]), help="png is lossless. [default: jpeg]"
)
@click.option("--quality", type=int, help="Of JPEG. [default: 95]")
@click.option("--max-mb", type=float, help="The bound on a file's size. [default: 256]")
@options.body_box
@click.option(
    "--keep-columns",
    metavar="A,B",
    help="The extra columns of your tables to put in. [default: none]",
)
@options.seed
@options.defaults
@options.engine
def shard(folder: Path, **given: Any) -> Summary:
    """Write a valid manifest's pictures and labels as Parquet shards."""
    from curation import workflow

    done = workflow.shard(workspace=options.workspace(folder, given), **given)
    return Summary(done, sharded_text(done), f"curate train {quoted(done.folder)}")


def sharded_text(done: "Sharded") -> str:
    files = f"{done.files} files, {done.bytes / 1e6:,.1f} MB"
    return f"Wrote {done.folder}: {listed(done.splits)} at {done.size} ({files})"
