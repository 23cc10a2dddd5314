"""Two models' scores on the same rows, and the intervals of their differences, and the better."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curation.core.ages import AgeRanges
from curation.core.label_numbers import answers
from curation.scoring.estimates import Estimates, breakdown
from curation.scoring.intervals import People, Score, interval
from curation.scoring.metrics import scores_of
from curation.scoring.paired_test import p_values
from curation.scoring.records import MAIN, Comparison, Difference, Differences

_CHANCE_OF_A_FALSE_WINNER = 0.05  # in a whole comparison
_NEITHER_IS_BETTER = ("age_interval_coverage", "age_interval_width")  # one is paid with the other
JUDGED_BY_SOURCE = (*MAIN, "age_mae_mean_over_ranges", "gender_balanced_accuracy")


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
    ours = Estimates.of(first)
    theirs = Estimates.of(second)
    pairs = [(ours.age_min, theirs.age_min), (ours.age_max, theirs.age_max)]
    shared = ours.truths.keys() & theirs.truths.keys()
    differs = [np.nan_to_num(one, nan=-1) != np.nan_to_num(other, nan=-1) for one, other in pairs]
    differs += [answers(ours.truths[label]) != answers(theirs.truths[label]) for label in shared]
    return int(np.any(differs, axis=0).sum())


def report(first: pa.Table, second: pa.Table, ranges: AgeRanges) -> Comparison:
    """The scores of paired rows by the first's labels. A difference is the second less the first.

    A score covers the rows for which both have its estimate. Its `better` is `first`, `second` or
    None. Only the scores of all rows and the main ones of each source are judged.
    """
    ours, theirs = Estimates.of(first).beside(Estimates.of(second))
    by_group = breakdown(
        first, lambda places: _figures(ours[places], theirs[places], ranges, is_group=True)
    )
    overall = _figures(ours, theirs, ranges)

    lines = _lines(overall, ours, theirs, ranges, overall["scores"].keys() - _NEITHER_IS_BETTER)
    for source, part in by_group["by_source"].items():
        rows = pc.equal(first["source"], source).to_numpy()
        lines += _lines(part, ours[rows], theirs[rows], ranges, JUDGED_BY_SOURCE)
    _judge(lines, people=ours.person.max(initial=0) + 1)
    return {**overall, "ranges": ranges.labels, **by_group}


class _Line(NamedTuple):
    """A score on which one model may be called better."""

    figures: Difference
    difference: Score
    people: People


def _lines(
    part: Differences,
    first: Estimates,
    second: Estimates,
    ranges: AgeRanges,
    names: Collection[str],
) -> list[_Line]:
    differences = _differences(scores_of(first, ranges), scores_of(second, ranges))
    return [
        _Line(figures, differences[name], first.person)
        for name, figures in part["scores"].items()
        if name in names and not figures["small"]
    ]


def _judge(lines: list[_Line], people: int) -> None:
    """Fill in `p` and `better`. The lines are tested together, as each is a chance to err."""
    by_person = np.zeros((len(lines), people))
    for sums, line in zip(by_person, lines, strict=True):
        added = np.nan_to_num(line.difference.values) * line.difference.weights
        sums[:] = np.bincount(line.people, added, people)
    for line, p in zip(lines, p_values(by_person), strict=True):
        line.figures["p"] = round(float(p), 5)
        low, high = line.figures["ci95"] or (0, 0)
        if p <= _CHANCE_OF_A_FALSE_WINNER and not low <= 0 <= high:
            higher_is_better = line.difference.is_share
            line.figures["better"] = "second" if (low > 0) == higher_is_better else "first"


def _differences(first: dict[str, Score], second: dict[str, Score]) -> dict[str, Score]:
    return {
        name: replace(score, values=second[name].values - score.values, is_difference=True)
        for name, score in first.items()
        if score.rows
    }


def _figures(
    first: Estimates, second: Estimates, ranges: AgeRanges, is_group: bool = False
) -> Differences:
    ours = scores_of(first, ranges, is_group)
    theirs = scores_of(second, ranges, is_group)
    scores = {
        name: Difference(
            first=ours[name].mean,
            second=theirs[name].mean,
            difference=difference.mean,
            ci95=interval(difference, first.person),
            scored=difference.rows,
            small=difference.is_small(first.person),
            p=None,
            better=None,
        )
        for name, difference in _differences(ours, theirs).items()
    }
    return {"samples": len(first), "scores": scores}
