"""The command `remove`."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from curation import workflow
from curation.cli import options
from curation.cli.command import Summary, command
from curation.core.errors import first_few

if TYPE_CHECKING:
    from curation.workflow.commands.remove.command import Removed

_LISTED = 40


@command("remove")
@options.engine
def remove(folder: Path, **given: Any) -> Summary:
    """Drop a source, or erase a subject or a sample, from all that curate wrote here.

    An erasure takes the photos' copies in every source, and keeps them out. A source goes alone,
    and may come back. No file of yours is touched.
    """
    done = workflow.remove(workspace=options.workspace(folder, given), **given)
    return Summary(done, "\n".join(_lines(done)))


def _lines(done: "Removed") -> Iterator[str]:
    receipt = done.receipt
    verb = "Removed" if done.path else "Would remove"
    yield f"{verb} {receipt.samples:,} sample(s): {first_few(done.sample_ids)}"
    yield from (f"  {count:,} row(s) from {name}" for name, count in receipt.rows.items())
    yield from (f"  deleted {name}" for name in receipt.deleted)
    if receipt.runs:
        yield "These runs were trained on them. Train them again, or delete them:"
        yield from (f"  {name} ({count:,} of them)" for name, count in receipt.runs.items())
    else:
        yield "No run in this workspace was trained on them."
    if done.linked:
        yield f"These are linked to them, and stay: {first_few(done.linked, 20)}"
    if done.namesakes:
        yield "Other sources have this number too. If it is the same person there:"
        yield from (f"  {command}" for command in done.namesakes)
    for source, copies in groupby(done.copies, lambda sample_id: sample_id.partition("/")[0]):
        yield f"{source} keeps its copies of these photos: {first_few(list(copies))}"
    if done.recipes:
        yield f"Building {first_few(done.recipes, 20)} would bring the source back."
    if done.correction_lines:
        numbers = first_few(done.correction_lines, 20)
        yield f"Your corrections.csv names them on line(s) {numbers}. You may delete those."
    if receipt.left:
        yield "These may hold them, and are not curate's to change:"
        yield from (f"  {name}" for name in receipt.left[:_LISTED])
        if len(receipt.left) > _LISTED:
            yield f"  and {len(receipt.left) - _LISTED:,} more, which --json lists"
    if done.path:
        yield "Your own files, exports and annotated footage are as they were."
        yield f"Wrote {done.path}"
