"""The command `build`."""

from pathlib import Path
from typing import Any

import click

from curation.cli import options
from curation.cli.command import Summary, command, quoted
from curation.cli.diff import difference_lines
from curation.cli.shard import sharded_text


@command("build")
@click.argument("recipe", metavar="RECIPE.toml", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would run, and why.")
@click.option(
    "--skip-missing", is_flag=True, help="Do without the sources that have not been downloaded."
)
@click.option(
    "--check",
    metavar="LOCK",
    type=click.Path(exists=True, dir_okay=False),
    help="Compare with this lock.",
)
@options.engine
def build(folder: Path, **given: Any) -> Summary:
    """Build a recipe's shards, running only what is stale."""
    from curation import workflow

    done = workflow.build(workspace=options.workspace(folder, given), **given)
    verb, width = "ran" if done.shards else "would run", max(map(len, done.steps))
    lines = [
        f"{step:<{width}}  {f'{verb}, because {why}' if why else 'up to date'}"
        for step, why in done.steps.items()
    ]
    lines += [f"Not downloaded, so left out: {', '.join(done.missing)}"] if done.missing else []
    if not done.shards:
        return Summary(done, "\n".join(lines))
    lines.append(
        sharded_text(done.shards).replace("Wrote ", "Wrote " if done.steps["shard"] else "", 1)
    )
    if done.differences and done.changes:
        lines += [
            f"This is not the dataset of {given['check']}:",
            *(f"  {line}" for line in difference_lines(done.changes)),
        ]
        return Summary(done, "\n".join(lines), exit_code=1)
    lines.append(f"Locked in {done.lock} as {done.digest}")
    lines += [f"This is the dataset of {given['check']}."] if "check" in given else []
    return Summary(done, "\n".join(lines), f"curate train {quoted(done.shards.folder)}")
