"""The command `export`."""

from pathlib import Path
from typing import Any

import click

from curation import workflow
from curation.cli import options
from curation.cli.command import Summary, command
from curation.cli.text import listed


@command("export")
@click.argument(
    "format", type=click.Choice(["coco", "yolo", "csv", "shards"], case_sensitive=False)
)
@options.name
@options.defaults
def export(folder: Path, **given: Any) -> Summary:
    """Write scenes as COCO or YOLO, any manifest as a table, or its shards to a bucket."""
    done = workflow.export(workspace=folder, **given)
    lines = [f"Wrote {done.output}: {listed(done.counts)}", *done.limits]
    return Summary(done, "\n".join(lines))
