"""The command `evaluate`. It imports torch only when called."""

from pathlib import Path, PurePosixPath
from typing import Any, Literal

from curation.core.ages import AgeRanges
from curation.core.files import find, json_sha256
from curation.core.formats import runs
from curation.workflow.shards import open_shards
from curation.workflow.workspace import Where, open_workspace


def evaluate(
    run: Path | str,
    shards: Path | str | None = None,
    *,
    workspace: Where = None,
    split: Literal["test", "val"] = "test",
    ranges: str | None = None,
    downscale: int | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Score a run, and write `metrics.json` and a plot. The result has their folder as `folder`.

    The plain test score goes into the run's folder, and any other into one of its own under
    `evaluations/`. What the run was trained on is left out, and counted.

    Args:
        run: Its name or its folder.
        shards: Their name, folder or URL. By default those that the run was trained on.
        split: `test` or `val`.
        ranges: Age ranges to score by, such as `0-17,18-64,65+`. By default the run's.
        downscale: First shrink each picture to this height, as a far camera would see it.
        device: `cpu`, `cuda`, `cuda:1`, and so on. By default a GPU if there is one.
    """
    from curation.report.scores import evaluation_png
    from curation.training import evaluate as evaluating
    from curation.training.run import Run

    space = open_workspace(workspace)
    trained = Run.open(find(run, space.folder, "runs"))
    source = open_shards(space, shards or trained.shards_location)

    variations = []
    if source.digest != trained.shards_digest:
        variations.append(f"{source.name}-{source.digest[:6]}")
    if split != "test":
        variations.append(split)
    if downscale:
        variations.append(f"downscale-{downscale}")
    if ranges:
        variations.append(f"ranges-{json_sha256(AgeRanges.parse(ranges).labels)[:6]}")
    place = PurePosixPath(runs.EVALUATIONS, "-".join(variations)) if variations else PurePosixPath()
    metrics_name = str(place / runs.METRICS)
    plot_name = str(place / runs.PLOT)
    runs.run_outputs(trained.folder).claim([metrics_name, plot_name])

    metrics = evaluating.evaluate(trained, source, split, ranges, downscale, device)
    runs.write_record(trained.folder, metrics_name, metrics)
    with runs.run_outputs(trained.folder).file(plot_name) as partial:
        partial.write_bytes(evaluation_png(metrics))
    return {**metrics, "folder": str(trained.folder / place)}
