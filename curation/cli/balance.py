"""The command `balance`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from curation.cli import options
from curation.cli.command import Summary, command, table

if TYPE_CHECKING:
    from curation.workflow.summaries import Balanced
from curation.cli.text import accounted, listed


@command("balance")
@click.option("--per-range", type=int, metavar="N", help="At most N train rows in each age range.")
@click.option("--per-age", type=int, metavar="N", help="At most N train rows of each year of age.")
@click.option("--per-gender", type=int, metavar="N", help="At most N train rows of each gender.")
@click.option(
    "--kind", type=click.Choice(["face", "body"]), help="The pool to balance. [default: face]"
)
@click.option("--max-age", type=int, metavar="N", help="Exclude older train rows.")
@options.ranges
@click.option("--sources", metavar="A,B", help="Train on these sources alone.")
@click.option(
    "--oversample", is_flag=True, help="Top short bins up toward the cap with augmented copies."
)
@click.option(
    "--max-copies", type=int, metavar="N", help="The most copies of one row. [default: 1]"
)
@click.option(
    "--preset",
    type=click.Choice(["default", "thesis"]),
    help="Copies' brightness: 70-130%, or 50-100%.",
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
    width = 4 if any(each.copies for each in done.bins) else 3
    rows = [[each.name, each.before, each.after, each.copies][:width] for each in done.bins]
    lines = [
        f"{done.name}: {accounted(done)}",
        table(["train", "before", "after", "copies"][:width], rows),
    ]
    lines += [f"Short of {done.cap:,}: {', '.join(done.short)}"] if done.short else []
    return "\n".join([*lines, f"Wrote {done.manifest}: {listed(done.splits)}"])
