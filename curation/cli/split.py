"""The command `split`."""

from pathlib import Path
from typing import Any

import click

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
@click.option("--ratios", metavar="TRAIN/VAL/TEST", help="[default: 80/10/10]")
@options.seed
@options.ranges
@click.option(
    "--folds", type=int, metavar="K", help="Make K folds that share no group, in place of ratios."
)
@click.option(
    "--fold", type=int, metavar="I", help="The fold that is test; the next is val. [default: 0]"
)
@click.option(
    "--official",
    metavar="A,B",
    help="Keep these sources' own splits too. Rows that leak are excluded.",
)
@click.option(
    "--resplit",
    metavar="A,B",
    help="Split these anew, although they keep their own split by default.",
)
@click.option(
    "--holdout",
    metavar="A,B",
    multiple=True,
    help="Put these sources, or folders such as fairface/val, wholly in test.",
)
@click.option(
    "--exclude-flags",
    metavar="A,B",
    help="Exclude rows flagged blurred, dark, tiny, grey or no_face.",
)
@click.option(
    "--people/--no-people",
    help="Keep the photos of one face in one split, with a face embedder, as by default.",
)
@click.option(
    "--cameras/--no-cameras",
    help="Keep the scenes of one fixed camera in one split, as by default.",
)
@click.option(
    "--import",
    "import_from",
    type=click.Path(exists=True, dir_okay=False),
    help="Write this list of sample ids or file names, and their splits, into the ledger.",
)
@click.option(
    "--unlisted",
    type=click.Choice(["assign", "exclude"]),
    help="What to do with the samples that an imported list leaves out. [default: assign]",
)
@click.option(
    "--export", "export_to", type=click.Path(dir_okay=False), help="Write the split list here."
)
@click.option("--redraw", is_flag=True, help="Forget every sample's split, and draw anew.")
@options.defaults
@options.engine
def split(folder: Path, **given: Any) -> Summary:
    """Pool the sources, and split them so that no person or photo is in two splits.

    A sample keeps its split until you give --redraw, or another seed, ratios or folds.
    """
    from curation import workflow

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
