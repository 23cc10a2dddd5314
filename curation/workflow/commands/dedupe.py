"""The command `dedupe`."""

import polars as pl

from curation.core.schema import Kind
from curation.steps.dedupe.pairs import SAME_PHOTO
from curation.steps.frames import counts, source_of
from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import Where, exclusive
from curation.workflow.summaries import Deduped


def dedupe(
    kind: Kind | None = None,
    *,
    workspace: Where = None,
    max_age_gap: int | None = None,
    defaults: bool = False,
) -> list[Deduped]:
    """Find the copies of one photo, within and across sources.

    Args:
        kind: `face`, `body` or `scene`; by default every kind that is ingested.
        max_age_gap: Copies whose ages differ by more years than this lose their age.
        defaults: Forget the options of the last run.
    """
    summaries = []
    with exclusive(workspace) as space:
        for each in space.kinds(kind):
            walker = walker_of(space, each)
            task = walker.task("dedupe")
            walker.choose(task, {"max_age_gap": max_age_gap}, defaults)
            pairs = walker.run("dedupe")
            copies = pairs.filter(SAME_PHOTO)
            summary = Deduped(
                kind=each,
                manifest=task.output.path,
                pairs=counts(pairs["match"]),
                across_sources=len(pairs.filter(source_of("sample_a") != source_of("sample_b"))),
                samples_with_a_copy=pl.concat([copies["sample_a"], copies["sample_b"]]).n_unique(),
            )
            summaries.append(summary)
    return summaries
