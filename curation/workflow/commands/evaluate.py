"""The command `evaluate`. It imports torch only when called."""

from pathlib import Path
from typing import Any

from curation.core.files import find, json_sha256, write_json
from curation.core.formats.schema import Split
from curation.workflow.shards import open_shards
from curation.workflow.workspace import Where, open_workspace


def evaluate(
    run: Path | str,
    shards: Path | str | None = None,
    *,
    workspace: Where = None,
    split: Split = "test",
    ranges: str | None = None,
    downscale: int | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Score a run, and write `metrics.json` and plots. The result has their folder under `folder`.

    The plain test score goes into the run's folder, and any other into one of its own under `evaluations/`.
    """
    from curation.report import scores
    from curation.training import evaluate as evaluating
    from curation.training.run import Run

    space = open_workspace(workspace)
    trained = Run.open(find(run, space.folder, "runs"))
    source = open_shards(space, shards or (trained.folder / trained.shards).resolve())
    metrics = evaluating.evaluate(trained, source, split, ranges, downscale, device)
    variations = {
        f"{source.folder.resolve().name}-{source.digest[:6]}": source.digest
        != trained.shards_digest,
        split: split != "test",
        f"downscale-{downscale}": downscale,
        f"ranges-{json_sha256(metrics.get('ranges'))[:6]}": ranges,
    }
    variant = "-".join(label for label, applies in variations.items() if applies)
    folder = trained.folder / "evaluations" / variant if variant else trained.folder
    write_json(folder / "metrics.json", metrics)
    scores.save_evaluation(metrics, folder / "evaluation.png")
    return {**metrics, "folder": str(folder)}
