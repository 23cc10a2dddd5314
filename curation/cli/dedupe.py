"""The command `dedupe`."""

from pathlib import Path
from typing import Any

from curation import workflow
from curation.cli import options
from curation.cli.command import Summary, command
from curation.cli.text import listed


@command("dedupe")
@options.kind
@options.defaults
@options.engine
def dedupe(folder: Path, **given: Any) -> Summary:
    """Find copies of one photo, within and across sources."""
    done = workflow.dedupe(workspace=options.workspace(folder, given), **given)
    lines = []
    for each in done:
        lines += [
            f"{each.kind}: {each.samples_with_a_copy:,} samples have a copy",
            f"  pairs: {listed(each.pairs) or 'none'}; {each.across_sources:,} across sources",
            f"Wrote {each.manifest}",
        ]
    return Summary({each.kind: each for each in done}, "\n".join(lines), "curate split")
