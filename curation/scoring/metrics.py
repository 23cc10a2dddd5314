"""Every score of a model's estimates, with its count of rows and a constant guess's score."""

from typing import cast

import numpy as np

from curation.core.ages import DECADES, AgeRanges
from curation.core.formats.predictions import Predictions
from curation.core.label_numbers import Values
from curation.scoring.estimates import Estimates, Guess, breakdown, hits
from curation.scoring.intervals import Score, interval
from curation.scoring.label_scores import label_scores
from curation.scoring.records import Errors, RangeScores, Report, Scores


def scores_of(rows: Estimates, ranges: AgeRanges, is_group: bool = False) -> dict[str, Score]:
    """Every score, by its name in `metrics.json`."""
    return _age_scores(rows, ranges) | label_scores(rows, is_group)


def report(predictions: Predictions, ranges: AgeRanges, guess: Guess) -> Report:
    """The content of `metrics.json`."""
    rows = Estimates.of(predictions.rows)
    whole = _scores(rows, ranges, guess, is_group=False)
    groups = breakdown(
        predictions.rows, lambda part: _scores(rows[part], ranges, guess, is_group=True)
    )
    return cast(Report, {**predictions.about, **whole, "ranges": ranges.labels, **groups})


def _scores(rows: Estimates, ranges: AgeRanges, guess: Guess, is_group: bool) -> Scores:
    # True by estimated. No range is -1, and falls into a last row or column that is cut.
    confusion = np.zeros((len(ranges.bounds) + 1,) * 2, int)
    np.add.at(confusion, rows.ranges(ranges), 1)
    errors = rows.age_errors
    ages = np.unique(rows.age_min[~np.isnan(errors)])
    scores = scores_of(rows, ranges, is_group)
    guessed = scores_of(rows.guessing(guess), ranges, is_group)
    found = {
        **_means(rows, scores),
        **{f"{name}_ci95": interval(score, rows.person) for name, score in scores.items()},
        "small": [name for name, score in scores.items() if score.is_small(rows.person)],
        "confusion": confusion[:-1, :-1].tolist(),
        "per_range": _per_range(rows, ranges),
        "per_age": {str(int(age)): _errors(errors[rows.age_min == age]) for age in ages},
        "constant_guess": {**guess, **_means(rows, guessed)},
    }
    return cast(Scores, found)


def _means(rows: Estimates, scores: dict[str, Score]) -> dict[str, object]:
    means = {name: score.mean for name, score in scores.items()}
    scored = {name: score.rows for name, score in scores.items()}
    return {"samples": len(rows), **means, "scored": scored}


def _age_scores(rows: Estimates, ranges: AgeRanges) -> dict[str, Score]:
    true, estimated = rows.ranges(ranges)
    true_decade, estimated_decade = rows.ranges(AgeRanges.parse(DECADES))
    within_one_range = (np.abs(true - estimated) <= 1) & (estimated >= 0)
    errors = rows.age_errors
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
    }


def _per_range(rows: Estimates, ranges: AgeRanges) -> dict[str, RangeScores]:
    errors = rows.age_errors
    true, estimated = rows.ranges(ranges)
    entries: dict[str, RangeScores] = {}
    for place, label in enumerate(ranges.labels):
        accuracy = Score(hits(estimated == place, true == place))
        entry = _errors(errors[true == place])
        scored = {"mae": entry["samples"], "accuracy": accuracy.rows}
        entries[label] = {**entry, "accuracy": accuracy.mean, "scored": scored}
    return entries


def _errors(errors: Values) -> Errors:
    score = Score(errors)
    return {"samples": score.rows, "mae": score.mean}
