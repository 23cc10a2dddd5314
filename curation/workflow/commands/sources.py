"""The command `sources`."""

from dataclasses import dataclass

from curation.core.formats.schema import KINDS, Kind
from curation.sources import registry
from curation.workflow.stages.ingest import describe_source
from curation.workflow.workspace import Where, open_workspace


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


def sources(*, workspace: Where = None) -> list[SourceStatus]:
    """Every known dataset, and any of the user's own, with how much of it is ingested."""
    ingested = open_workspace(workspace).sources()
    described = {
        **registry(),
        **{name: describe_source(name, each.record.kind) for name, each in ingested.items()},
    }
    facts = (
        "name",
        "title",
        "kind",
        "published",
        "terms",
        "credit",
        "homepage",
        "expected",
        "caveat",
    )
    return [
        SourceStatus(
            **{fact: getattr(source, fact) for fact in facts},
            ingested=ingested[source.name].read("path")["path"].count()
            if source.name in ingested
            else None,
        )
        for source in sorted(
            described.values(), key=lambda source: (KINDS.index(source.kind), source.name)
        )
    ]
