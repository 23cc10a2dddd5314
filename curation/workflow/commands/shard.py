"""The command `shard`."""

from typing import Any

from curation.core.options import takes
from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import Where, exclusive
from curation.workflow.options import OPTIONS
from curation.workflow.summaries import Sharded


@takes(*OPTIONS["shard"])
def shard(
    name: str | None = None, *, workspace: Where = None, defaults: bool = False, **given: Any
) -> Sharded:
    """Write a manifest's used rows to `shards/NAME`, once it has passed validation."""
    with exclusive(workspace) as space:
        walker = walker_of(space, space.resolve(name))
        walker.choose(walker.task("shard"), given, defaults)
        return Sharded.of(walker.run("shard"))
