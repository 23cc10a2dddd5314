"""The command `diff`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from curation import workflow
from curation.cli.command import Summary, command

if TYPE_CHECKING:
    from curation.workflow.commands.diff import Difference

_SHOWN = 10  # rows of each change


@command("diff")
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
def diff(folder: Path, **given: Any) -> Summary:
    """Say which rows were added, removed, relabelled, moved or newly excluded from A to B.

    Each is a manifest's name or file, a ledger, a folder or URL of shards, or a lock.
    """
    found = workflow.diff(workspace=folder, **given)
    lines = difference_lines(found) or ["The two locks are of one dataset."]
    if "output" in given:
        lines.append(f"Wrote {given['output']}")
    elif found.counts and max(found.counts.values()) > _SHOWN:
        lines.append(f'These are the first {_SHOWN} of each change. "-o FILE.csv" writes them all.')
    return Summary(found, "\n".join(lines))


def difference_lines(found: "Difference") -> list[str]:
    lines = list(found.locks)
    if found.counts is None:
        if lines:
            lines.append("No rows are listed, as this workspace's cache lacks those of a lock.")
        return lines
    if not found.rows:
        return [*lines, "No row differs."]
    in_test = Counter(row["change"] for row in found.rows if row["split"] == "test")
    tallies = [
        f"{count:,} {_in_words(change)}" + (f" ({in_test[change]:,} in test)" * (change in in_test))
        for change, count in found.counts.items()
        if count
    ]
    lines.append(", ".join(tallies))

    cells = [["change", "sample", "before", "after"]]
    shown: Counter[str] = Counter()
    for row in found.rows:
        shown[row["change"]] += 1
        if shown[row["change"]] <= _SHOWN:
            values = [row["before"] or "", row["after"] or ""]
            cells.append([_in_words(row["change"]), row["sample_id"], *values])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return lines + ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _in_words(change: str) -> str:
    return change.replace("_", " ")
