"""The command `validate`."""

from pathlib import Path
from typing import Any

from curation import workflow
from curation.cli import options
from curation.cli.command import Summary, command


@command("validate")
@options.name
@options.engine
def validate(folder: Path, **given: Any) -> Summary:
    """Check a manifest's columns, leaks, caps and files."""
    done = workflow.validate(workspace=options.workspace(folder, given), **given)
    if done.passed:
        text = f"{done.name} passed all {len(done.checks)} checks\nWrote {done.report}"
        return Summary(done, text, f"curate shard {done.name}")
    lines = [
        f"{done.name} failed validation",
        done.failures_in_words(),
        f"The rows are listed in {done.report}",
    ]
    return Summary(done, "\n".join(lines), exit_code=1)
