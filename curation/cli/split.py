"""The command `split`."""

from pathlib import Path
from typing import Any

from curation import workflow
from curation.cli import options
from curation.cli.command import Summary, command, table
from curation.cli.text import accounted

METHODS = {
    "drawn": "split anew",
    "official": "official split kept",
    "folds": "new folds",
    "official folds": "official folds",
    "imported": "imported",
    "holdout": "held out",
}


@command("split")
@options.kind
@options.defaults
@options.engine
def split(folder: Path, **given: Any) -> Summary:
    """Pool the sources, and split them so that no person or photo is in two splits.

    A sample keeps its split until you give --redraw, or another seed, ratios or folds. Until then,
    --defaults keeps those three.
    """
    if "holdout" in given:
        given["holdout"] = ",".join(given["holdout"])
    done = workflow.split(workspace=options.workspace(folder, given), **given)
    lines = []
    for pool in done:
        rows = [
            [name, *each.splits.values(), METHODS[each.method]]
            for name, each in pool.sources.items()
        ]
        lines += [
            f"{pool.kind}: {accounted(pool)}",
            table(["source", *pool.splits, ""], rows),
            f"Wrote {pool.manifest}",
        ]
    if "export_to" in given:
        lines.append(f"Wrote {given['export_to']}")
    awaits_labels = not done[0].used and "no_label" in done[0].excluded
    following = f"{'review' if awaits_labels else 'shard'} {done[0].kind}"
    return Summary({pool.kind: pool for pool in done}, "\n".join(lines), f"curate {following}")
