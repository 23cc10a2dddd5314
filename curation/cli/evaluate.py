"""The command `evaluate`."""

from pathlib import Path
from typing import Any

import click

from curation.cli import options, scores
from curation.cli.command import Summary, command


@command("evaluate")
@click.argument("run")
@click.argument("shards", required=False)
@click.option("--split", type=click.Choice(["test", "val"]), help="[default: test]")
@options.run_ranges
@click.option(
    "--downscale",
    type=click.IntRange(1),
    metavar="PIXELS",
    help="First shrink pictures to this height.",
)
@options.device
def evaluate(folder: Path, **given: Any) -> Summary:
    """Score a run on its shards' test split, or on other shards.

    SHARDS is a name, a folder or a URL. What the run was trained on is left out.
    """
    from curation import workflow

    metrics = workflow.evaluate(workspace=folder, **given)
    wrote = f"Wrote metrics.json and evaluation.png in {metrics['folder']}"
    return Summary(metrics, f"{scores.headline(metrics)}\n{wrote}")
