"""Which rows of a test set a run was trained on, told without the run's own shards."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from curation.core.formats.shards import Shards
from curation.core.formats.trained_samples import TrainedSamples
from curation.core.vision import matching
from curation.core.vision.alignment import has_copy


def trained_on(known: TrainedSamples, labels: pa.Table, shards: Shards) -> NDArray[np.bool_]:
    """Which of these rows of the shards show a sample, file, named person or photo of train."""
    seen = known.in_train(labels, shards.origin)
    # `dedupe` compared the run's own val and test with its train, picture by picture.
    cleared = pc.is_in(labels["sha256"], known.held_out["sha256"].drop_null()).to_numpy()
    unsure = np.flatnonzero(~seen & ~cleared)
    if len(unsure):
        queries = matching.stack(labels["descriptor"].take(unsure).to_pylist())
        trained = matching.stack(known.train["descriptor"].to_pylist())
        seen[unsure] = has_copy(queries, trained, shards.kind)
    return seen
