"""The command `predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from curation.cli import options
from curation.cli.command import Summary, command, table
from curation.core.errors import first_few

if TYPE_CHECKING:
    from curation.pipeline import Predicted

_REMEMBERED = (
    "detector",
    "face_model",
    "head",
    "body",
    "track",
    "blur",
    "min_score",
    "association",
    "ranges",
)


@command("predict")
@click.argument("input", type=click.Path(path_type=Path))
@click.option(
    "--output",
    "-o",
    metavar="DIR",
    required=True,
    type=click.Path(path_type=Path),
    help="The folder for the results.",
)
@click.option(
    "--detector",
    metavar="FILE",
    help="A YOLOX of people and heads, or its run. [default: the makers' YOLOX-nano]",
)
@click.option(
    "--face-model", metavar="FILE", help="The face detector. [default: YuNet, from CURATE_MODELS]"
)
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
@click.option("--min-score", type=float, help="The least score of a detection. [default: 0.35]")
@click.option(
    "--association",
    type=click.Choice(["one-to-one", "thesis"]),
    help="How heads are paired with bodies. [default: one-to-one]",
)
@options.ranges
@options.defaults
def predict(
    folder: Path,
    input: Path,
    output: Path,
    timings: bool = False,
    defaults: bool = False,
    **given: Any,
) -> Summary:
    """Find the people in a picture, a video or a folder, and estimate their age and gender."""
    from curation import pipeline
    from curation.core.remembered import remembered

    with remembered(output, {name: given.get(name) for name in _REMEMBERED}, defaults) as chosen:
        track = chosen.pop("track", False)
        blur = chosen.pop("blur", False)
        models = pipeline.Pipeline(**_with_runs_found(chosen, folder))
        done = pipeline.predict(input, output, models, track=track, blur=blur)
    for name, fault in done.faults.items():
        click.echo(f"Error: {name}: {fault}", err=True)
    return Summary(done, _text(done, timings), exit_code=1 if done.faults else 0)


def _with_runs_found(settings: dict[str, Any], workspace: Path) -> dict[str, Any]:
    """A run may be given by its name alone."""
    from curation.core.files import find

    found = dict(settings)
    for name in settings.keys() & {"detector", "body"}:
        found[name] = find(settings[name], workspace, "runs")
    found["head"] = [find(run, workspace, "runs") for run in settings.get("head", ())]
    return found


def _text(done: "Predicted", timings: bool) -> str:
    lines = [
        f"{done.records:,} records of people in {done.frames:,} frames, "
        f"at {done.frames_a_second:g} frames a second"
    ]
    if done.people:
        lines.append(_people_table(done.people))
    if timings:
        lines.append(_timings_table(done.milliseconds_a_frame))
    if done.skipped:
        lines.append(
            f"Skipped, as no picture or video that curate reads: {first_few(done.skipped)}"
        )
    lines.append(f"Wrote {done.output / 'predictions.jsonl'} and the annotated files beside it")
    return "\n".join(lines)


def _people_table(people: dict[str, dict[str, int]]) -> str:
    total = sum(sum(counts.values()) for counts in people.values())
    rows = [[label, *counts.values()] for label, counts in people.items() if any(counts.values())]
    return f"{total:,} distinct people\n" + table(["age", "female", "male", "unknown"], rows)


def _timings_table(milliseconds: dict[str, float]) -> str:
    rows = [
        [phase.replace("_", " "), f"{spent:.2f}", f"{spent / milliseconds['total']:.0%}"]
        for phase, spent in milliseconds.items()
    ]
    return table(["", "ms a frame", "share"], rows)
