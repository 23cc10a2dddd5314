"""The public functions. Each command is a thin call of one, and its options are that function's keywords.

Every function takes `workspace`: a folder, or `open_workspace(folder, workers=..., scheduler=...)`.
"""

from curation.workflow.ingesting import ingest
from curation.workflow.learning import evaluate, train
from curation.workflow.pooling import balance, dedupe, split
from curation.workflow.sharding import shard
from curation.workflow.validating import validate
from curation.workflow.workspace import open_workspace

__all__ = ["balance", "dedupe", "evaluate", "ingest", "open_workspace", "shard", "split", "train", "validate"]
