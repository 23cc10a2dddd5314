"""The command `evaluate`."""

from pathlib import Path
from typing import Any

from curation.core.ages import AgeRanges
from curation.core.errors import UsageError
from curation.core.options import takes
from curation.scoring.age_check import AgeCheck
from curation.training.evaluate import evaluate as detector_scores
from curation.workflow.commands.evaluate import evaluations
from curation.workflow.commands.evaluate.evaluations import Candidate, Evaluation, Question
from curation.workflow.commands.evaluate.relatives import relatives_of
from curation.workflow.engine.workspace import Where, open_workspace
from curation.workflow.options import OPTIONS, EvaluateOptions
from curation.workflow.shards import open_shards


@takes(*OPTIONS["evaluate"])
def evaluate(
    run: Path | str, shards: Path | str | None = None, *, workspace: Where = None, **given: Any
) -> dict[str, Any]:
    """Score a run or a table of predictions. The result is `metrics.json`, `folder` and `files`.

    A run's plain test score goes into its folder, and any other into one of its own under
    `evaluations/`. A table's goes into `reports/evaluations/`.
    """
    options = EvaluateOptions(**given)
    split = options.split
    age_ranges = AgeRanges.parse(options.ranges) if options.ranges else None
    check = None if options.age_check is None else AgeCheck.parse(options.age_check)
    space = open_workspace(workspace)
    candidate = Candidate.open(space, run)
    trained = candidate.run
    if not shards:
        shards = trained.shards_location if trained else evaluations.only_shards(space)
    question = Question(open_shards(space, shards), split, options.downscale, age_ranges, check)
    evaluation = Evaluation(space, candidate, question, options.images)

    if trained is None:
        found = evaluations.table_predictions(space, candidate.path, question, options.partial)
        return evaluation.store(found)
    if trained.kind == "scene":
        if age_ranges or options.downscale or check:
            raise UsageError(
                "--ranges, --downscale and --age-check are for age and gender models, "
                "not for a detector."
            )
        relatives = relatives_of(space, question.shards, split, trained)
        scores = detector_scores(trained, question.shards, split, options.device, relatives)
        return evaluation.store_scores(scores)
    if check and trained.settings.task == "gender":
        raise UsageError(f"{trained.folder} estimates no age, so it cannot make an age check.")
    found, _ = evaluations.run_predictions(space, trained, question, options.device)
    return evaluation.store(found)
