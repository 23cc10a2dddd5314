"""Scores of age and gender estimates, each with its count of rows and a constant guess's score."""

from typing import Any

import numpy as np
import pyarrow as pa

from curation.core.ages import DECADES, AgeRanges
from curation.scoring.estimates import Estimates, Metrics, Values, breakdown, hits
from curation.scoring.intervals import FEW_PEOPLE, Score, interval


def scores_of(rows: Estimates, ranges: AgeRanges) -> dict[str, Score]:
    """Every score, by its name in `metrics.json`."""
    true, estimated = rows.ranges(ranges)
    true_decade, estimated_decade = rows.ranges(AgeRanges.parse(DECADES))
    within_one_range = (np.abs(true - estimated) <= 1) & (estimated >= 0)
    errors = rows.age_errors
    gender_hits = rows.gender_hits
    has_both_genders = len(np.unique(rows.female[~np.isnan(gender_hits)])) == 2
    return {
        "age_mae": Score(errors),
        "age_mae_mean_over_ranges": Score(np.where(true >= 0, errors, np.nan), classes=true),
        "age_years_outside_band": Score(rows.years_outside_band),
        "range_accuracy": Score(hits(true == estimated, true >= 0), is_share=True),
        "range_one_off_accuracy": Score(hits(within_one_range, true >= 0), is_share=True),
        "decade_accuracy": Score(
            hits(true_decade == estimated_decade, true_decade >= 0), is_share=True
        ),
        "age_interval_coverage": Score(rows.interval_hits, is_share=True),
        "age_interval_width": Score(rows.age_high - rows.age_low),
        "gender_accuracy": Score(gender_hits, is_share=True),
        "gender_balanced_accuracy": Score(
            np.where(has_both_genders, gender_hits, np.nan),
            classes=(rows.female == 1).astype(int),
            is_share=True,
        ),
    }


def headline(rows: Estimates, ranges: AgeRanges) -> Metrics:
    """The single figures, and under `scored` each one's rows. One that has none is None."""
    return _figures(rows, scores_of(rows, ranges))


def report(predictions: pa.Table, ranges: AgeRanges, guess: dict[str, Any]) -> Metrics:
    """The scores in `metrics.json`. `guess` has the `age` and `gender` of the constant guess."""
    rows = Estimates.of(predictions)

    def scores(part: Estimates) -> Metrics:
        guessed = headline(part.guessing(**guess), ranges)
        return {**_in_full(part, ranges), "constant_guess": {**guess, **guessed}}

    by_group = breakdown(predictions, lambda places: scores(rows[places]))
    return {**scores(rows), "ranges": ranges.labels, **by_group}


def certainty(scores: dict[str, Score], rows: Estimates) -> Metrics:
    """Each score's interval, and under `small` the names of those that cover few people."""
    found = {f"{name}_ci95": interval(score, rows.person) for name, score in scores.items()}
    small = [name for name, score in scores.items() if 0 < score.people(rows.person) < FEW_PEOPLE]
    return {**found, "small": small}


def _figures(rows: Estimates, scores: dict[str, Score]) -> Metrics:
    means = {name: score.mean for name, score in scores.items()}
    scored = {name: score.rows for name, score in scores.items()}
    return {"samples": len(rows), **means, "scored": scored}


def _in_full(rows: Estimates, ranges: AgeRanges) -> Metrics:
    # True by estimated. No range is -1, and falls into a last row or column that is cut.
    confusion = np.zeros((len(ranges.bounds) + 1,) * 2, int)
    np.add.at(confusion, rows.ranges(ranges), 1)
    errors = rows.age_errors
    ages = np.unique(rows.age_min[~np.isnan(errors)])
    scores = scores_of(rows, ranges)
    return {
        **_figures(rows, scores),
        **certainty(scores, rows),
        "confusion": confusion[:-1, :-1].tolist(),
        "per_range": _per_range(rows, ranges),
        "per_age": {str(int(age)): _errors(errors[rows.age_min == age]) for age in ages},
    }


def _per_range(rows: Estimates, ranges: AgeRanges) -> Metrics:
    """`samples` counts the exact ages behind `mae`; `accuracy` also covers bands."""
    errors = rows.age_errors
    true, estimated = rows.ranges(ranges)
    entries = {}
    for place, label in enumerate(ranges.labels):
        accuracy = Score(hits(estimated == place, true == place))
        entry = _errors(errors[true == place])
        scored = {"mae": entry["samples"], "accuracy": accuracy.rows}
        entries[label] = {**entry, "accuracy": accuracy.mean, "scored": scored}
    return entries


def _errors(errors: Values) -> Metrics:
    score = Score(errors)
    return {"samples": score.rows, "mae": score.mean}
