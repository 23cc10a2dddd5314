"""The command `validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from curation.cli import options
from curation.cli.command import Summary, command

if TYPE_CHECKING:
    pass


@command("validate")
@options.name
@options.engine
def validate(folder: Path, **given: Any) -> Summary:
    """Check a manifest's columns, leaks, caps and files."""
    from curation import workflow

    done = workflow.validate(workspace=options.workspace(folder, given), **given)
    if done.passed:
        text = f"{done.name} passed all {len(done.checks)} checks\nWrote {done.report}"
        return Summary(done, text, f"curate shard {done.name}")
    text = f"{done.name} failed validation\n{done.failures_in_words()}\nThe rows are listed in {done.report}"
    return Summary(done, text, exit_code=1)
