"""The command `audit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from curation.core.errors import UsageError
from curation.core.options import takes
from curation.steps.audit.settings import FINDINGS
from curation.steps.frames import USED
from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import Where, Workspace, exclusive
from curation.workflow.options import OPTIONS
from curation.workflow.stages.audit import find_run, open_findings


@dataclass(frozen=True)
class FindingCounts:
    ranked: int
    suspect: int
    """Without those that corrections.csv has settled."""
    suspect_in_test: int


@dataclass(frozen=True)
class Audited:
    name: str
    manifest: Path
    used: int
    not_faces: int
    """How many samples are excluded as `not_a_face`."""
    findings: dict[str, FindingCounts]
    remarks: list[str]
    """What was found of each source as a whole, and what could not be checked."""


@takes(*OPTIONS["audit"])
def audit(
    name: str | None = None, *, workspace: Where = None, defaults: bool = False, **given: Any
) -> Audited:
    """Rank the used samples by how suspect they are, in `manifests/audit/KIND.parquet`.

    Of a balanced manifest, only its own rows are counted.
    """
    with exclusive(workspace) as space:
        walker = walker_of(space, pool_unless_named(space, name))
        if walker.kind == "scene":
            raise UsageError('Scenes have no age or gender. "curate review scene" shows them.')
        task = walker.task("audit")
        run = given.pop("run", None)
        if run:
            given["run"] = space.relative(find_run(space, run, walker.kind))
        walker.choose(task, given, defaults)
        walker.update("audit")
        walker.update(walker.last_stage)
        rows = walker.manifest.read("sample_id", "split", "excluded", "parent_id")
        used = rows.filter(USED, pl.col("parent_id").is_null())
        ranked = open_findings(walker).join(used, on="sample_id")
        return Audited(
            name=walker.name,
            manifest=task.output.path,
            used=len(used),
            not_faces=len(rows.filter(excluded="not_a_face")),
            findings={
                finding: _counts(ranked.filter(finding=finding))
                for finding in FINDINGS
                if walker.kind == "face" or finding != "not_a_face"
            },
            remarks=task.manifest.record.notes["remarks"],
        )


def pool_unless_named(space: Workspace, name: str | None) -> str:
    """A label is right or wrong whatever the balancing, so the only pool is the default."""
    kinds = space.kinds()
    if name is None and len(kinds) == 1:
        return kinds[0]
    if name is None:
        raise UsageError(f"There is more than one pool. Name one of: {', '.join(kinds)}.")
    return space.resolve(name)


def _counts(ranked: pl.DataFrame) -> FindingCounts:
    suspects = ranked.drop_nulls("reason")
    return FindingCounts(len(ranked), len(suspects), len(suspects.filter(split="test")))
