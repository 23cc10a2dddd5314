"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from curation.workflow.engine.workspace import Workspace

Function = TypeVar("Function", bound=Callable[..., Any])

kind = click.option(
    "--kind", type=click.Choice(["face", "body", "scene"]), help="[default: every kind ingested]"
)
name = click.argument("name", required=False)
seed = click.option("--seed", type=int, help="[default: 0]")
ranges = click.option(
    "--ranges",
    metavar="LIST",
    help="Age ranges. [default: 0-9,10-14,15-24,25-34,35-44,45-54,55-64,65+]",
)
device = click.option("--device", help="cpu, cuda, cuda:1, ... [default: a GPU if there is one]")
run_ranges = click.option(
    "--ranges",
    metavar="LIST",
    help="Age ranges, as 0-17,18-64,65+. [default: those of training's shards]",
)
downscale = click.option(
    "--downscale",
    type=click.IntRange(1),
    metavar="PIXELS",
    help="First shrink pictures to this height.",
)
partial = click.option(
    "--partial", is_flag=True, help="Take a table although it lacks samples, or has unknown ones."
)
body_box = click.option(
    "--body-box",
    type=click.Choice(["full", "visible"]),
    help="Which box of a scene's person. [default: full]",
)
defaults = click.option(
    "--defaults", is_flag=True, help="Forget the options of the last run, which are otherwise kept."
)


def engine(function: Function) -> Function:
    workers = click.option(
        "--workers", type=click.IntRange(1, 1024), help="Worker processes. [default: one a core]"
    )
    scheduler = click.option(
        "--scheduler", metavar="ADDRESS", help="Read pictures on this Dask cluster."
    )
    return workers(scheduler(function))


def workspace(folder: Path, options: dict[str, Any]) -> "Workspace":
    """The workspace, with the options of `engine` taken out of `options`."""
    from curation.workflow import open_workspace

    return open_workspace(folder, options.pop("workers", None), options.pop("scheduler", None))
