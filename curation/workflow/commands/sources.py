"""The command `sources`."""

from dataclasses import dataclass

from curation.core.schema import KINDS, Kind
from curation.sources import registry
from curation.sources.base import Source
from curation.workflow.engine.workspace import Where, open_workspace
from curation.workflow.stages.ingest import describe_source


@dataclass(frozen=True)
class SourceStatus:
    name: str
    title: str
    kind: Kind
    published: int | None
    ingested: int | None
    """How many samples have a picture here; None if the source has not been ingested."""
    terms: str
    credit: str
    homepage: str
    expected: str
    caveat: str
    mirror: str
    """Where else to get it."""
    checked: str
    """Which of the real files its loader has met."""


def sources(*, workspace: Where = None) -> list[SourceStatus]:
    """Every known dataset, and any of the user's own, with how much of it is ingested."""
    statuses = {name: _status(source, None) for name, source in registry().items()}
    space = open_workspace(workspace)
    for name, manifest in space.sources().items():
        pictured = manifest.read("path")["path"].count()
        statuses[name] = _status(describe_source(name, manifest.record.kind, space), pictured)
    return sorted(statuses.values(), key=lambda status: (KINDS.index(status.kind), status.name))


def _status(source: Source, ingested: int | None) -> SourceStatus:
    return SourceStatus(
        name=source.name,
        title=source.title,
        kind=source.kind,
        published=source.published,
        ingested=ingested,
        terms=source.terms,
        credit=source.credit,
        homepage=source.homepage,
        expected=source.expected,
        caveat=source.caveat,
        mirror=source.mirror,
        checked=source.checked,
    )
