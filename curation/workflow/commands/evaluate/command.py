"""The command `evaluate`."""

from pathlib import Path
from typing import Any

from curation.core.ages import AgeRanges
from curation.core.errors import UsageError
from curation.core.labels import AGE
from curation.core.schema import Split
from curation.scoring.age_check import AgeCheck
from curation.scoring.evaluate import evaluate as detector_scores
from curation.workflow.commands.evaluate import evaluations
from curation.workflow.commands.evaluate.evaluations import Candidate, Evaluation, Question
from curation.workflow.commands.evaluate.relatives import relatives_of
from curation.workflow.engine.workspace import Where, open_workspace
from curation.workflow.shards import open_shards


def evaluate(
    run: Path | str,
    shards: Path | str | None = None,
    *,
    workspace: Where = None,
    split: Split = "test",
    ranges: str | None = None,
    downscale: int | None = None,
    age_check: str | None = None,
    partial: bool | None = None,
    images: bool | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Score a run or a table of predictions. The result is `metrics.json`, `folder` and `files`.

    A run is scored by its `model.onnx`, the file that `predict` runs.
    Its plain test score goes into its folder, and any other into one of its own under
    `evaluations/`. A table's goes into `reports/evaluations/`. What a run was trained on is left
    out of val and test, and its own val out of test. Both are counted.

    Args:
        run: A run's name or folder, or a table with a row of estimates for each sample.
        shards: Their name, folder or URL. By default those that the run was trained on, and for a
            table the workspace's only ones.
        split: `test`, `val`, or `train`, which shows the fit to what was trained on.
        ranges: Age ranges to score by, such as `0-17,18-64,65+`. By default the run's.
        downscale: First shrink each picture to this height, as a far camera would see it.
        age_check: As `18:25`: how many under 18 are estimated at 25 or more, and how many adults
            at less.
        partial: Score a table although it lacks samples, or has unknown ones.
        images: False leaves out the sheet of the worst errors, whose path is `worst_errors`.
        device: `cpu`, `cuda`, `cuda:1`, and so on. By default a GPU if ONNX Runtime has one.
    """
    age_ranges = AgeRanges.parse(ranges) if ranges else None
    check = None if age_check is None else AgeCheck.parse(age_check)
    space = open_workspace(workspace)
    candidate = Candidate.open(space, run)
    trained = candidate.run
    if not shards:
        shards = trained.shards_location if trained else evaluations.only_shards(space)
    question = Question(open_shards(space, shards), split, downscale, age_ranges, check)
    evaluation = Evaluation(space, candidate, question, images is not False)

    if trained is None:
        found = evaluations.table_predictions(space, candidate.path, question, bool(partial))
        return evaluation.store(found)
    if trained.kind == "scene":
        if ranges or downscale or check:
            raise UsageError(
                "--ranges, --downscale and --age-check are for models of labels, "
                "not for a detector."
            )
        relatives = relatives_of(space, question.shards, split, trained)
        scores = detector_scores(trained, question.shards, split, device, relatives)
        return evaluation.store_scores(scores)
    if check and AGE not in trained.labels:
        raise UsageError(f"{trained.folder} estimates no age, so it cannot make an age check.")
    found, _ = evaluations.run_predictions(space, trained, question, device)
    return evaluation.store(found)
