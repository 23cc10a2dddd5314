"""The command `export`."""

from pathlib import Path
from typing import Any

import click

from curation.cli import options
from curation.cli.command import Summary, command
from curation.cli.text import listed


@command("export")
@click.argument(
    "format", type=click.Choice(["coco", "yolo", "csv", "shards"], case_sensitive=False)
)
@options.name
@click.option(
    "--output",
    "-o",
    metavar="PATH",
    required=True,
    help="A folder for coco and yolo, a file for csv, a URL such as s3://bucket/path for shards.",
)
@options.body_box
@click.option("--all", "all_rows", is_flag=True, help="Put the excluded rows in the csv too.")
@options.defaults
def export(folder: Path, **given: Any) -> Summary:
    """Write scenes as COCO or YOLO, any manifest as a table, or its shards to a bucket."""
    from curation import workflow

    done = workflow.export(workspace=folder, **given)
    lines = [f"Wrote {done.output}: {listed(done.counts)}", *done.limits]
    return Summary(done, "\n".join(lines))
