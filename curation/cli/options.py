"""The parameters that several commands take, and that are no setting."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from curation import workflow

if TYPE_CHECKING:
    from curation.workflow.engine.workspace import Workspace

Function = TypeVar("Function", bound=Callable[..., Any])

kind = click.option(
    "--kind",
    type=click.Choice(["face", "body", "scene"]),
    help="The pool. [default: every kind ingested]",
)
name = click.argument("name", required=False)
defaults = click.option(
    "--defaults", is_flag=True, help="Forget the options of the last run, which are otherwise kept."
)


def engine(function: Function) -> Function:
    workers = click.option(
        "--workers",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Worker processes. [default: one a core]",
    )
    scheduler = click.option(
        "--scheduler", metavar="ADDRESS", help="Read pictures on this Dask cluster."
    )
    return workers(scheduler(function))


def workspace(folder: Path, options: dict[str, Any]) -> "Workspace":
    """The workspace, with the options of `engine` taken out of `options`."""
    workers = options.pop("workers", None)
    return workflow.open_workspace(folder, workers, options.pop("scheduler", None))
