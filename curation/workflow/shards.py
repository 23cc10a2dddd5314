"""Finding the shards that a user names."""

import logging
from pathlib import Path

from curation.core.errors import CurateError
from curation.core.files import find, restore_folder
from curation.core.formats.shards import Shards
from curation.steps.shard import ShardSettings
from curation.workflow import chain
from curation.workflow.commands import shard as sharding
from curation.workflow.workspace import Workspace

log = logging.getLogger(__name__)


def open_shards(space: Workspace, typed: Path | str) -> Shards:
    restore_folder(space.shards(Path(typed).name))
    shards = Shards.open(find(typed, space.folder, "shards"))
    name = shards.folder.name
    if (
        shards.folder.resolve() == space.shards(name).resolve()
        and space.manifest(name).path.exists()
    ):
        try:
            settings = ShardSettings(**shards.provenance["settings"])
            stale = chain.is_stale(space, name) or sharding.is_of_another(
                shards, space.manifest(name), settings
            )
        except CurateError:
            stale = True
        if stale:
            log.warning(
                '%s is older than its manifest. "curate shard %s" brings it up to date.',
                shards.folder,
                name,
            )
    return shards
