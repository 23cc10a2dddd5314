"""The command `remove`."""

from pathlib import Path
from typing import Any

import click

from curation.cli import options
from curation.cli.command import Summary, command
from curation.core.errors import first_few


@command("remove")
@click.option("--source", metavar="NAME", help="A whole source.")
@click.option("--subject", metavar="ID", help="A subject, as SOURCE/NAME or the name alone.")
@click.option("--sample", metavar="ID", help="A sample, by its id or its file.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
@options.engine
def remove(folder: Path, **given: Any) -> Summary:
    """Erase a source, a subject or a sample from the workspace, and keep it out.

    Its copies in every source go with it. The sources' own files are never touched.
    """
    from curation import workflow

    done = workflow.remove(workspace=options.workspace(folder, given), **given)
    receipt = done.receipt
    verb = "Removed" if done.path else "Would remove"
    lines = [f"{verb} {receipt.samples:,} sample(s): {first_few(done.sample_ids)}"]
    lines += [f"  {count:,} row(s) from {name}" for name, count in receipt.rows.items()]
    lines += [f"  deleted {name}" for name in receipt.deleted]
    if receipt.runs:
        lines.append("These runs were trained on them. Train them again, or delete them:")
        lines += [f"  {name} ({count:,} of them)" for name, count in receipt.runs.items()]
    else:
        lines.append("No run in this workspace was trained on them.")
    if done.linked:
        lines.append(f"These look alike, and stay: {first_few(done.linked, 20)}")
    if done.correction_lines:
        numbers = first_few(done.correction_lines, 20)
        lines.append(f"Your corrections.csv names them on line(s) {numbers}. You may delete those.")
    if receipt.left:
        lines.append(f"These files are not curate's, and may hold them: {first_few(receipt.left)}")
    if done.path:
        lines.append("The source's own files, and any exports, are as they were.")
        lines.append(f"Wrote {done.path}")
    return Summary(done, "\n".join(lines))
