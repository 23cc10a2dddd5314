"""The command `dedupe`."""

from typing import Any

import polars as pl

from curation.steps.dedupe.pairs import SAME_PHOTO, DedupeSettings
from curation.steps.frames import counts, source_of
from curation.workflow import chain
from curation.workflow.summaries import (
    Deduped,
)
from curation.workflow.workspace import Where, locked


def dedupe(kind: str | None = None, *, workspace: Where = None, **options: Any) -> list[Deduped]:
    """Find the copies within and across the sources of a kind, or of every kind. Options: `DedupeSettings`."""
    settings, summaries = DedupeSettings(**options), []
    with locked(workspace) as space:
        for each in space.kinds(kind):
            target = chain.duplicates(space, each, settings)
            pairs = target.write()
            across = pairs.filter(source_of("sample_a") != source_of("sample_b"))
            copied = pairs.filter(SAME_PHOTO).select(
                pl.concat_list("sample_a", "sample_b").explode().drop_nulls()
            )
            summaries.append(
                Deduped(
                    each,
                    target.manifest.path,
                    counts(pairs["match"]),
                    len(across),
                    copied.n_unique(),
                )
            )
    return summaries
