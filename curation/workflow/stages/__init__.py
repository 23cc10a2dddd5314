"""The table of stages, in the order in which they run.

Each file here declares one stage. Staleness, `build`, `--dry-run`, locks, the card and the report
all walk this table, so a stage that is added to it needs no other change.
"""

from typing import Any

from curation.workflow.engine.stage import Stage
from curation.workflow.stages import (
    audit,
    balance,
    dedupe,
    ingest,
    not_a_face,
    people,
    shard,
    tracks,
    validate,
)
from curation.workflow.stages.split import stage as split

STAGES: list[Stage[Any]] = [
    ingest.STAGE,
    dedupe.STAGE,
    people.STAGE,
    tracks.STAGE,
    not_a_face.STAGE,
    split.STAGE,
    audit.STAGE,
    balance.STAGE,
    validate.STAGE,
    shard.STAGE,
]
