"""The commands of the main job, from `ingest` to `shard`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from curation.cli import options
from curation.cli.frame import Summary, command, quoted, table

if TYPE_CHECKING:
    from curation.workflow.summaries import Balanced, Sharded, Tally

_ROLES = ("path", "age", "gender", "subject", "split")
METHODS = {
    "drawn": "split anew",
    "official": "official split kept",
    "folds": "new folds",
    "official folds": "official folds",
    "imported": "imported",
}


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _accounted(tally: "Tally") -> str:
    excluded = f" + {tally.rows - tally.used:,} excluded ({listed(tally.excluded)})" if tally.excluded else ""
    return f"{tally.rows:,} rows = {tally.used:,} used{excluded}"


def _column_options(function: options.Function) -> options.Function:
    for role in reversed(_ROLES):
        function = click.option(f"--{role}-column", metavar="NAME", help=f"The table's column for the {role}.")(
            function
        )
    return function


@command("ingest")
@click.argument("source")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--framing",
    type=click.Choice(["auto", "detect", "none"]),
    help="Frame faces from what the dataset gives, always by the detector, or not at all. [default: auto]",
)
@click.option("--name", help="What to call your own data.")
@click.option("--kind", type=click.Choice(["face", "body"]), help="What your own pictures show. [default: face]")
@click.option("--genders", metavar="CODES", help="What a table's gender codes mean, as 0=male,1=female.")
@_column_options
@click.option("--table", type=click.Path(path_type=Path), help="A table of labels for KANFace.")
@options.engine
def ingest(folder: Path, source: str, paths: tuple[Path, ...] = (), **given: Any) -> Summary:
    """Read a dataset, as downloaded, into a manifest.

    PATH is a folder or an archive, and defaults to data/SOURCE. "curate sources" lists the datasets. For your own:

    \b
        curate ingest csv TABLE [FOLDER]... --name NAME
    """
    from curation import workflow

    given["columns"] = {role: given.pop(f"{role}_column") for role in _ROLES if f"{role}_column" in given}
    done = workflow.ingest(source, *paths, workspace=options.workspace(folder, given), **given)
    lines = [f"{done.source}: {_accounted(done)}"]
    present = done.rows - done.excluded.get("missing", 0)
    facts = {
        "ages": done.kind == "face" and done.ages and "{} to {}".format(*done.ages),
        "genders": listed(done.genders),
        "subjects": done.kind != "scene" and (f"{done.subjects:,}" if done.subjects else "none named"),
        "flagged": listed(done.flags),
        "files skipped": listed(done.skipped),
        "partial": done.published and present < done.published and f"{present:,} of the {done.published:,} published",
        "decoded": f"{done.read:,} new or changed pictures",
    }
    lines += [f"  {label}: {fact}" for label, fact in facts.items() if fact]
    following = {
        "face": "balance --per-range 5000",
        "body": "balance --kind body --per-gender 5000",
        "scene": "shard scene",
    }
    return Summary(done, "\n".join([*lines, f"Wrote {done.manifest}"]), f"curate {following[done.kind]}")


@command("dedupe")
@options.kind
@click.option("--max-age-gap", type=int, help="Copies further apart in years than this lose their age. [default: 5]")
@options.engine
def dedupe(folder: Path, **given: Any) -> Summary:
    """Find copies of one photo, within and across sources."""
    from curation import workflow

    done = workflow.dedupe(workspace=options.workspace(folder, given), **given)
    lines = [
        f"{each.kind}: {each.samples_with_a_copy:,} samples have a copy\n"
        f"  pairs: {listed(each.pairs) or 'none'}; {each.across_sources:,} across sources\nWrote {each.manifest}"
        for each in done
    ]
    return Summary({each.kind: each for each in done}, "\n".join(lines), "curate split")


@command("split")
@options.kind
@click.option("--ratios", metavar="TRAIN/VAL/TEST", help="[default: 80/10/10]")
@options.seed
@options.ranges
@click.option("--folds", type=int, metavar="K", help="Make K folds that share no group, in place of ratios.")
@click.option("--fold", type=int, metavar="I", help="The fold that is test; the next is val. [default: 0]")
@click.option("--official", metavar="A,B", help="Keep these sources' own splits too. Rows that leak are excluded.")
@click.option("--resplit", metavar="A,B", help="Split these anew, although they keep their own split by default.")
@click.option("--exclude-flags", metavar="A,B", help="Exclude rows flagged blurred, dark, tiny, grey or no_face.")
@click.option("--import", "import_from", type=click.Path(exists=True, dir_okay=False), help="Follow this split list.")
@click.option("--export", "export_to", type=click.Path(dir_okay=False), help="Write the split list here.")
@options.engine
def split(folder: Path, **given: Any) -> Summary:
    """Pool the sources, and split them so that no person or photo is in two splits."""
    from curation import workflow

    done = workflow.split(workspace=options.workspace(folder, given), **given)
    lines = []
    for pool in done:
        rows = [[name, *each.splits.values(), METHODS[each.method]] for name, each in pool.sources.items()]
        lines += [
            f"{pool.kind}: {_accounted(pool)}",
            table(["source", *pool.splits, ""], rows),
            f"Wrote {pool.manifest}",
        ]
    lines += [f"Wrote {given['export_to']}"] if "export_to" in given else []
    following = "balance --per-range 5000" if done[0].kind == "face" else f"validate {done[0].kind}"
    return Summary({pool.kind: pool for pool in done}, "\n".join(lines), f"curate {following}")


@command("balance")
@click.option("--per-range", type=int, metavar="N", help="At most N train rows in each age range.")
@click.option("--per-age", type=int, metavar="N", help="At most N train rows of each year of age.")
@click.option("--per-gender", type=int, metavar="N", help="At most N train rows of each gender.")
@click.option("--kind", type=click.Choice(["face", "body"]), help="The pool to balance. [default: face]")
@click.option("--max-age", type=int, metavar="N", help="Exclude older train rows.")
@options.ranges
@click.option("--sources", metavar="A,B", help="Train on these sources alone.")
@click.option("--oversample", is_flag=True, help="Top short bins up toward the cap with augmented copies.")
@click.option("--max-copies", type=int, metavar="N", help="The most copies of one row. [default: 1]")
@click.option("--preset", type=click.Choice(["default", "thesis"]), help="Copies' brightness: 70-130%, or 50-100%.")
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
    lines = [f"{done.name}: {_accounted(done)}", table(["train", "before", "after", "copies"][:width], rows)]
    lines += [f"Short of {done.cap:,}: {', '.join(done.short)}"] if done.short else []
    return "\n".join([*lines, f"Wrote {done.manifest}: {listed(done.splits)}"])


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


@command("shard")
@options.name
@click.option("--size", metavar="HxW", help="[default: 75x75 for faces, 128x64 for bodies, within 640x640 for scenes]")
@click.option(
    "--fit",
    type=click.Choice(["pad", "crop", "stretch", "thesis"]),
    help="Scale and pad, scale and trim, distort, or pad without ever enlarging. [default: pad]",
)
@click.option("--format", type=click.Choice(["jpeg", "png"]), help="png is lossless. [default: jpeg]")
@click.option("--quality", type=int, help="Of JPEG. [default: 95]")
@click.option("--max-mb", type=float, help="The bound on a file's size. [default: 256]")
@options.body_box
@options.seed
@options.engine
def shard(folder: Path, **given: Any) -> Summary:
    """Write a valid manifest's pictures and labels as Parquet shards."""
    from curation import workflow

    done = workflow.shard(workspace=options.workspace(folder, given), **given)
    return Summary(done, sharded_text(done), f"curate train {quoted(done.folder)}")


def sharded_text(done: "Sharded") -> str:
    files = f"{done.files} files, {done.bytes / 1e6:,.1f} MB"
    return f"Wrote {done.folder}: {listed(done.splits)} at {done.size} ({files})"
