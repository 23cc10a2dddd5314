"""The command `demo`."""

from pathlib import Path

import click

from curation.cli.balance import balanced_text
from curation.cli.command import Summary, command, quoted
from curation.cli.shard import sharded_text


@command("demo")
@click.argument(
    "directory", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path)
)
def demo(folder: Path, directory: Path | None = None) -> Summary:
    """Run the main job on drawn miniatures of every dataset, in DIR [default: curate-demo]."""
    from curation import demo

    done = demo.demo(directory or folder / "curate-demo")
    train = f"curate train {quoted(done.shards[0].folder)} --model compact"
    lines = [
        f"Drew {len(done.ingested)} miniature datasets in {done.folder / 'data'}. "
        "They are synthetic: no real person.",
        balanced_text(done.balanced),
        *map(sharded_text, done.shards),
        f"Look at {done.plot} and {done.report}",
        f"Next: {train} --workspace {quoted(done.folder)}",
    ]
    return Summary(done, "\n".join(lines))
