"""A workspace's pools and balanced manifests, by name."""

import logging

from curation.core.schema import KINDS
from curation.workflow.engine.store import OLDER_VERSION, Manifest
from curation.workflow.engine.walker import Walker
from curation.workflow.engine.workspace import Workspace
from curation.workflow.stages import STAGES

log = logging.getLogger(__name__)


def walker_of(space: Workspace, name: str) -> Walker:
    """The walker of a pool, or of a balanced manifest that exists."""
    for kind in KINDS:
        if name == kind:
            return Walker(STAGES, space, kind, name)
    kind = space.manifest(name).record.kind
    space.require_sources(kind)
    return Walker(STAGES, space, kind, name)


def current(space: Workspace, name: str) -> Manifest:
    """A pool or a balanced manifest, brought up to date with each stage's last settings."""
    walker = walker_of(space, name)
    if _is_kept_without_its_downloads(walker):
        log.warning("%s is as an older curate made it, since its downloads are gone", name)
    else:
        walker.update(walker.last_stage)
    return walker.manifest


def _is_kept_without_its_downloads(walker: Walker) -> bool:
    if all(root.exists() for root in walker.space.roots(walker.kind).values()):
        return False
    return walker.manifest.exists() and OLDER_VERSION in walker.plan(walker.last_stage).values()
