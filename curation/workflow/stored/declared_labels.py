"""The labels that a workspace has. Each source's record lists its own, with their words."""

from curation.core.labels import Label, declare
from curation.core.schema import Kind
from curation.workflow.engine.workspace import Workspace


def declared_labels(space: Workspace, kind: Kind | None = None) -> tuple[Label, ...]:
    """The labels of the sources of one kind, or of all."""
    sources = space.sources(kind)
    return declare({name: each.record.notes.get("labels", {}) for name, each in sources.items()})
