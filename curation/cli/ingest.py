"""The command `ingest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from curation.cli import options
from curation.cli.command import Summary, command

if TYPE_CHECKING:
    pass
from curation.cli.text import accounted, listed

_ROLES = ("path", "age", "gender", "subject", "split")


def _column_options(function: options.Function) -> options.Function:
    for role in reversed(_ROLES):
        function = click.option(
            f"--{role}-column", metavar="NAME", help=f"The table's column for the {role}."
        )(function)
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
@click.option(
    "--kind",
    type=click.Choice(["face", "body"]),
    help="What your own pictures show. [default: face]",
)
@click.option(
    "--genders", metavar="CODES", help="What a table's gender codes mean, as 0=male,1=female."
)
@_column_options
@click.option("--table", type=click.Path(path_type=Path), help="A table of labels for KANFace.")
@options.defaults
@options.engine
def ingest(folder: Path, source: str, paths: tuple[Path, ...] = (), **given: Any) -> Summary:
    """Read a dataset, as downloaded, into a manifest.

    PATH is a folder or an archive, and defaults to data/SOURCE. "curate sources" lists the datasets. For your own:

    \b
        curate ingest csv TABLE [FOLDER]... --name NAME
    """
    from curation import workflow

    given["columns"] = {
        role: given.pop(f"{role}_column") for role in _ROLES if f"{role}_column" in given
    }
    done = workflow.ingest(source, *paths, workspace=options.workspace(folder, given), **given)
    lines = [f"{done.source}: {accounted(done)}"]
    present = done.rows - done.excluded.get("missing", 0)
    facts = {
        "ages": done.kind == "face" and done.ages and "{} to {}".format(*done.ages),
        "genders": listed(done.genders),
        "subjects": done.kind != "scene"
        and (f"{done.subjects:,}" if done.subjects else "none named"),
        "flagged": listed(done.flags),
        "files skipped": listed(done.skipped),
        "partial": done.published
        and present < done.published
        and f"{present:,} of the {done.published:,} published",
        "decoded": f"{done.read:,} new or changed pictures",
    }
    lines += [f"  {label}: {fact}" for label, fact in facts.items() if fact]
    following = {
        "face": "balance --per-range 5000",
        "body": "balance --kind body --per-gender 5000",
        "scene": "shard scene",
    }
    return Summary(
        done, "\n".join([*lines, f"Wrote {done.manifest}"]), f"curate {following[done.kind]}"
    )
