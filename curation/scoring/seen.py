"""Which rows of a test set a run has seen, told without the run's own shards."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from curation.core import identity
from curation.core.formats.shards import Shards
from curation.core.formats.trained_samples import TrainedSamples
from curation.core.identity import Verdict
from curation.core.schema import Split
from curation.core.sharing import OriginOf

_CONTENT = ["sha256", "descriptor"]


def trained_on(
    known: TrainedSamples,
    labels: pa.Table,
    shards: Shards,
    relatives: pa.Table | None = None,
    splits: Sequence[Split] = ("train",),
) -> NDArray[np.bool_]:
    """Which rows show a photo, a subject or a group of the run's `splits`.

    Args:
        known: The run's samples.
        labels: Rows of the shards.
        shards: They say where each source comes from.
        relatives: The pictures that a workspace links to the rows, and the rows' own, each with
            `sha256`, `descriptor` and a `circle` that linked pictures share.
        splits: Those of the run's that count as seen.
    """
    counts = pc.field("split").isin(splits)
    seen = known.rows.filter(counts)
    # A row of the run's own test is known as that: `dedupe` has compared it with train.
    records = pa.concat_tables([seen, known.rows.filter(~counts)]).select(_CONTENT)

    def verdicts(rows: pa.Table) -> NDArray[np.int8]:
        found = identity.recognise(records, rows.select(_CONTENT), shards.kind)
        on_seen = np.where(found.records < len(seen), found.verdicts, Verdict.NEITHER)
        return np.where(_is_in(rows["sha256"], seen["sha256"]), Verdict.SAME, on_seen)

    own = verdicts(labels)
    sure = own >= Verdict.COPY
    if relatives is not None:
        circles = relatives["circle"].filter(verdicts(relatives) >= Verdict.COPY)
        linked = relatives["sha256"].filter(_is_in(relatives["circle"], circles))
        sure |= _is_in(labels["sha256"], linked)
    sure |= _is_in(_people(labels, shards.origin), _people(seen, known.origin))
    sure |= _is_in(labels["group_id"], seen["group_id"])
    in_their_groups = _is_in(labels["group_id"], labels["group_id"].filter(sure))
    return np.asarray(sure | in_their_groups | (own > Verdict.NEITHER))


def _people(rows: pa.Table, origin_of: OriginOf) -> pa.Array:
    """A pseudonym holds in every source. A public dataset's number holds in that one."""
    keys = []
    for subject_id in rows["subject_id"].to_pylist():
        source, _, pseudonym = (subject_id or "").partition("/")
        keys.append(subject_id if origin_of(source) == "public" else pseudonym or None)
    return pa.array(keys, pa.string())


def _is_in(values: pa.Array, others: pa.Array) -> NDArray[np.bool_]:
    return np.array(pc.is_in(values, others.drop_null().cast(values.type)), bool)
