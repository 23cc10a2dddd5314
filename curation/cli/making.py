"""The commands that make a whole thing at once: `demo`, `build` and `export`."""

from pathlib import Path
from typing import Any

import click

from curation.cli import options
from curation.cli.frame import Summary, command, quoted
from curation.cli.job import balanced_text, listed, sharded_text


@command("demo")
@click.argument("directory", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
def demo(folder: Path, directory: Path | None = None) -> Summary:
    """Run the main job on drawn miniatures of every dataset, in DIR [default: curate-demo]."""
    from curation import demo

    done = demo.demo(directory or folder / "curate-demo")
    lines = [
        f"Drew {len(done.ingested)} miniature datasets in {done.folder / 'data'}. They are synthetic: no real person.",
        balanced_text(done.balanced),
        *map(sharded_text, done.shards),
        f"Look at {done.plot} and {done.report}",
        f"Next: curate train {quoted(done.shards[0].folder)} --model compact --workspace {quoted(done.folder)}",
    ]
    return Summary(done, "\n".join(lines))


@command("build")
@click.argument("recipe", metavar="RECIPE.toml", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would run, and why.")
@click.option("--skip-missing", is_flag=True, help="Do without the sources that have not been downloaded.")
@click.option("--check", metavar="LOCK", type=click.Path(exists=True, dir_okay=False), help="Compare with this lock.")
@options.engine
def build(folder: Path, **given: Any) -> Summary:
    """Build a recipe's shards, running only what is stale."""
    from curation import workflow

    done = workflow.build(workspace=options.workspace(folder, given), **given)
    verb, width = "ran" if done.shards else "would run", max(map(len, done.steps))
    lines = [
        f"{step:<{width}}  {f'{verb}, because {why}' if why else 'up to date'}" for step, why in done.steps.items()
    ]
    lines += [f"Not downloaded, so left out: {', '.join(done.missing)}"] if done.missing else []
    if not done.shards:
        return Summary(done, "\n".join(lines))
    lines.append(sharded_text(done.shards).replace("Wrote ", "Wrote " if done.steps["shard"] else "", 1))
    if done.differences:
        lines += [f"This is not the dataset of {given['check']}:", *(f"  {line}" for line in done.differences)]
        return Summary(done, "\n".join(lines), exit_code=1)
    lines.append(f"Locked in {done.lock} as {done.digest}")
    lines += [f"This is the dataset of {given['check']}."] if "check" in given else []
    return Summary(done, "\n".join(lines), f"curate train {quoted(done.shards.folder)}")


@command("export")
@click.argument("format", type=click.Choice(["coco", "yolo", "csv"], case_sensitive=False))
@options.name
@click.option("--output", "-o", metavar="PATH", required=True, help="A folder for coco and yolo, a file for csv.")
@options.body_box
@click.option("--all", "all_rows", is_flag=True, help="Put the excluded rows in the csv too.")
def export(folder: Path, **given: Any) -> Summary:
    """Write scenes as COCO or YOLO, or any manifest as a table."""
    from curation import workflow

    done = workflow.export(workspace=folder, **given)
    lost = "\nYOLO's format cannot ignore a region, so the ignored boxes are not in it." * (done.format == "yolo")
    return Summary(done, f"Wrote {done.output}: {listed(done.counts)}{lost}")
