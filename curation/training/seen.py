"""Which rows of a test set a run was trained on, told without the run's own shards."""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from curation.core.formats.trained_samples import TrainedSamples
from curation.core.vision import matching
from curation.core.vision.alignment import has_copy
from curation.training.rows import SplitRows


def trained_on(folder: Path, rows: SplitRows) -> NDArray[np.bool_]:
    """Which rows show a sample, a file, a named person or a photo of the run's train split."""
    known = TrainedSamples.read(folder)
    labels = rows.labels
    seen = known.in_train(labels, rows.shards.origin)
    # `dedupe` compared the run's own val and test with its train, picture by picture.
    cleared = pc.is_in(labels["sha256"], known.held_out["sha256"].drop_null()).to_numpy()
    unsure = np.flatnonzero(~seen & ~cleared)
    if len(unsure):
        queries = matching.stack(labels["descriptor"].take(unsure).to_pylist())
        trained = matching.stack(known.train["descriptor"].to_pylist())
        seen[unsure] = has_copy(queries, trained, rows.shards.kind)
    return seen
