"""The command `predict`."""

from pathlib import Path
from typing import Any

import click

from curation.cli import options
from curation.cli.command import Summary, command, table


@command("predict")
@click.argument("input", type=click.Path(path_type=Path))
@click.option(
    "--output",
    "-o",
    metavar="DIR",
    required=True,
    type=click.Path(path_type=Path),
    help="For the results.",
)
@click.option(
    "--detector",
    metavar="FILE",
    help="A two-class YOLOX or its run. [default: the makers' YOLOX-nano]",
)
@click.option("--face-model", metavar="FILE", help="[default: YuNet, from CURATE_MODELS]")
@click.option(
    "--head",
    metavar="RUN",
    multiple=True,
    help="A model of faces. Give it twice for separate age and gender.",
)
@click.option("--body", metavar="RUN", help="A gender model of bodies.")
@click.option(
    "--track", is_flag=True, help="Follow people through a video: one estimate each, and a count."
)
@click.option("--blur", is_flag=True, help="Hide heads in the annotated output.")
@click.option("--timings", is_flag=True, help="Print where the time went.")
@click.option("--min-score", type=float, help="Of a detection. [default: 0.35]")
@click.option(
    "--association", type=click.Choice(["one-to-one", "thesis"]), help="[default: one-to-one]"
)
@options.ranges
def predict(
    folder: Path, input: Path, output: Path, timings: bool = False, **given: Any
) -> Summary:
    """Find the people in a picture, a video or a folder, and estimate their age and gender."""
    from curation import pipeline
    from curation.core.files import find

    drawing = {option: given.pop(option, False) for option in ("track", "blur")}
    given |= {
        option: find(given[option], folder, "runs")
        for option in ("detector", "body")
        if option in given
    }
    given["head"] = [find(run, folder, "runs") for run in given.get("head", ())]
    done = pipeline.predict(input, output, pipeline.Pipeline(**given), **drawing)
    lines = [
        f"{done.records:,} records of people in {done.frames:,} frames, at {done.frames_a_second:g} frames a second"
    ]
    if done.people:
        rows = [
            [label, *tally.values()] for label, tally in done.people.items() if any(tally.values())
        ]
        total = sum(sum(tally.values()) for tally in done.people.values())
        lines += [f"{total:,} distinct people", table(["age", "female", "male", "unknown"], rows)]
    if timings:
        spent = done.milliseconds_a_frame
        rows = [
            [stage.replace("_", " "), f"{ms:.2f}", f"{ms / spent['total']:.0%}"]
            for stage, ms in spent.items()
        ]
        lines.append(table(["", "ms a frame", "share"], rows))
    for name, fault in done.faults.items():
        click.echo(f"Error: {name}: {fault}", err=True)
    lines.append(f"Wrote {output / 'predictions.jsonl'} and the annotated copies beside it")
    return Summary(done, "\n".join(lines), exit_code=1 if done.faults else 0)
