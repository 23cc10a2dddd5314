"""The command `dedupe`."""

from typing import Any

import polars as pl

from curation.core.options import takes
from curation.core.schema import Kind
from curation.steps.dedupe.pairs import SAME_PHOTO
from curation.steps.frames import counts, source_of
from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import Where, exclusive
from curation.workflow.options import OPTIONS
from curation.workflow.summaries import Deduped


@takes(*OPTIONS["dedupe"])
def dedupe(
    kind: Kind | None = None, *, workspace: Where = None, defaults: bool = False, **given: Any
) -> list[Deduped]:
    """Find the copies of one photo, within and across sources."""
    summaries = []
    with exclusive(workspace) as space:
        for each in space.kinds(kind):
            walker = walker_of(space, each)
            task = walker.task("dedupe")
            walker.choose(task, given, defaults)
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
