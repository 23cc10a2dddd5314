"""Two models' scores on the same rows, and the intervals of their differences."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from curation.core.ages import AgeRanges
from curation.core.formats.predictions import ESTIMATES
from curation.scoring.estimates import Estimates, Metrics, breakdown
from curation.scoring.intervals import Score
from curation.scoring.metrics import certainty, scores_of

_LABELS = ("age_min", "age_max", "gender")


def sample_keys(rows: pa.Table) -> list[tuple[str, str]]:
    """What tells a sample in any shards: its shared id, and its file's hash."""
    return list(zip(rows["sample_id"].to_pylist(), rows["sha256"].to_pylist(), strict=True))


def paired(first: pa.Table, second: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The samples that both predictions have, in the order of the first."""
    place_in_second = {key: place for place, key in enumerate(sample_keys(second))}
    places = np.array([place_in_second.get(key, -1) for key in sample_keys(first)], int)
    return first.filter(places >= 0), second.take(places[places >= 0])


def count_relabelled(first: pa.Table, second: pa.Table) -> int:
    """How many paired rows have other labels in the second's shards than in the first's."""
    labels = (rows.select(_LABELS).to_pylist() for rows in (first, second))
    return sum(ours != theirs for ours, theirs in zip(*labels, strict=True))


def report(first: pa.Table, second: pa.Table, ranges: AgeRanges) -> Metrics:
    """The scores of paired rows by the first's labels. A difference is the second less the first.

    A score covers the rows for which both have its estimate.
    """
    ours = Estimates.of(first)
    theirs = Estimates.of(second)
    of_first = {}
    of_second = {}
    for name in ESTIMATES:
        lacking = np.isnan(getattr(ours, name) + getattr(theirs, name))
        of_first[name] = np.where(lacking, np.nan, getattr(ours, name))
        of_second[name] = np.where(lacking, np.nan, getattr(theirs, name))
    theirs = replace(ours, **of_second)
    ours = replace(ours, **of_first)
    by_group = breakdown(first, lambda places: _differences(ours[places], theirs[places], ranges))
    return {**_differences(ours, theirs, ranges), "ranges": ranges.labels, **by_group}


def _differences(first: Estimates, second: Estimates, ranges: AgeRanges) -> Metrics:
    ours = scores_of(first, ranges)
    theirs = scores_of(second, ranges)
    differences = {
        name: Score(theirs[name].values - score.values, score.classes)
        for name, score in ours.items()
        if score.rows
    }
    found = certainty(differences, first)
    scores = {
        name: {
            "first": ours[name].mean,
            "second": theirs[name].mean,
            "difference": difference.mean,
            "ci95": found[f"{name}_ci95"],
            "scored": difference.rows,
            "small": name in found["small"],
        }
        for name, difference in differences.items()
    }
    return {"samples": len(first), "scores": scores}
