"""The commands `plot-distribution` and `report`."""

from pathlib import Path
from typing import Any

import click

from curation import workflow
from curation.cli import options
from curation.cli.command import Summary, command


@command("plot-distribution")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.defaults
def plot_distribution(folder: Path, names: tuple[str, ...] = (), **given: Any) -> Summary:
    """Plot ages and genders, for each source and before against after balancing.

    NAME is a source, a pool or a balanced manifest. With none, everything is shown.
    """
    done = workflow.plot_distribution(*names, workspace=folder, **given)
    return Summary(
        {"path": done.path, "histograms": done.histograms},
        f"{done.text}\nWrote {done.path}",
        "curate validate",
    )


@command("report")
@options.name
@options.defaults
@options.engine
def report(folder: Path, **given: Any) -> Summary:
    """Write one HTML page that shows every decision behind a manifest."""
    path = workflow.report(workspace=options.workspace(folder, given), **given)
    return Summary({"path": path}, f"Wrote {path}")
