"""The public functions. Each command is a thin call of one, and its options are that function's keywords.

Every function takes `workspace`: a folder, or `open_workspace(folder, workers=..., scheduler=...)`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from curation.core.errors import require_opencv

if TYPE_CHECKING:
    from curation.workflow.building import build
    from curation.workflow.explaining import explain
    from curation.workflow.exporting import export
    from curation.workflow.ingesting import ingest
    from curation.workflow.learning import evaluate, train
    from curation.workflow.looking import plot_distribution, report, sources
    from curation.workflow.pooling import balance, dedupe, split
    from curation.workflow.sharding import shard
    from curation.workflow.validating import validate
    from curation.workflow.workspace import open_workspace

require_opencv()

# Each is imported when it is first used, so that ingest does not wait for matplotlib.
_HOMES = {
    "balance": "pooling",
    "build": "building",
    "dedupe": "pooling",
    "evaluate": "learning",
    "explain": "explaining",
    "export": "exporting",
    "ingest": "ingesting",
    "open_workspace": "workspace",
    "plot_distribution": "looking",
    "report": "looking",
    "shard": "sharding",
    "sources": "looking",
    "split": "pooling",
    "train": "learning",
    "validate": "validating",
}
__all__ = [
    "balance",
    "build",
    "dedupe",
    "evaluate",
    "explain",
    "export",
    "ingest",
    "open_workspace",
    "plot_distribution",
    "report",
    "shard",
    "sources",
    "split",
    "train",
    "validate",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
