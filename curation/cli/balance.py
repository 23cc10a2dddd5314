"""The command `balance`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from curation.cli import options
from curation.cli.command import Summary, command, table
from curation.cli.text import accounted, listed

if TYPE_CHECKING:
    from curation.workflow.summaries import Balanced


@command("balance")
@click.option("--per-range", type=int, metavar="N", help="At most N train rows in each age range.")
@click.option("--per-age", type=int, metavar="N", help="At most N train rows of each year of age.")
@click.option("--per-gender", type=int, metavar="N", help="At most N train rows of each gender.")
@click.option(
    "--kind", type=click.Choice(["face", "body"]), help="The pool to balance. [default: face]"
)
@click.option("--max-age", type=int, metavar="N", help="Exclude older train rows.")
@options.ranges
@click.option("--sources", metavar="A,B", help="Train on these sources alone. It needs no cap.")
@click.option(
    "--oversample", is_flag=True, help="Top short bins up toward the cap with augmented rows."
)
@click.option("--max-copies", type=int, metavar="N", help="The most rows made of one. [default: 1]")
@click.option(
    "--preset",
    type=click.Choice(["default", "thesis"]),
    help="The brightness of those rows: 70-130%, or 50-100%. [default: default]",
)
@options.seed
@click.option("--name", help="[default: made from the options, as per-range-5000]")
@options.engine
def balance(folder: Path, **given: Any) -> Summary:
    """Cap the crowded bins of train, and top up the short ones. Val and test stay as they are."""
    from curation import workflow

    done = workflow.balance(workspace=options.workspace(folder, given), **given)
    return Summary(done, balanced_text(done), f"curate validate {done.name}")


def balanced_text(done: "Balanced") -> str:
    header = ["train", "before", "after"]
    if any(each.copies for each in done.bins):
        header.append("oversampled")
    rows = [[each.name, each.before, each.after, each.copies][: len(header)] for each in done.bins]
    lines = [f"{done.name}: {accounted(done)}", table(header, rows)]
    if done.short:
        lines.append(f"Short of {done.cap:,}: {', '.join(done.short)}")
    lines.append(f"Wrote {done.manifest}: {listed(done.splits)}")
    return "\n".join(lines)
