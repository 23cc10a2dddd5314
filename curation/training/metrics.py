"""Scores of age and gender estimates, each with its count of rows and a constant guess's score."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curation.core.ages import AgeRanges
from curation.core.categories import MAX_VALUES
from curation.training.ages import DECADES

Values = NDArray[np.float32]
Metrics = dict[str, Any]
RowsByValue = dict[str, list[int]]

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimates:
    """Labels and estimates, row by row, with NaN where there is none."""

    age_min: Values
    age_max: Values
    female: Values
    estimated_age: Values
    estimated_female: Values
    group: NDArray[np.intp]

    def __getitem__(self, rows: Any) -> "Estimates":
        return Estimates(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def age_errors(self) -> Values:
        """NaN for a row with no exact age."""
        errors = np.abs(self.estimated_age - self.age_min)
        return np.where(self.age_min == self.age_max, errors, np.nan)

    @property
    def years_outside_band(self) -> Values:
        """NaN for a row with no band."""
        too_young = self.age_min - self.estimated_age
        too_old = self.estimated_age - self.age_max
        return np.where(self.age_min < self.age_max, np.maximum(too_young, too_old).clip(0), np.nan)

    @property
    def gender_hits(self) -> Values:
        """1 where the estimate is right, 0 where it is wrong, NaN where either is lacking."""
        known = ~np.isnan(self.female + self.estimated_female)
        right = (self.estimated_female >= 0.5) == (self.female == 1)
        return np.where(known, right, np.nan).astype(np.float32)

    def ranges(self, ranges: AgeRanges) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The true and the estimated range of each row that has a true one. -1 is no range."""
        true = ranges.index(self.age_min, self.age_max)
        known = (true >= 0) & ~np.isnan(self.estimated_age)
        return true[known], ranges.index(np.rint(self.estimated_age[known]))

    def guessing(self, age: float | None, gender: str | None) -> "Estimates":
        """The same rows with one answer for all. What the model leaves NaN stays NaN."""
        female = np.nan if gender is None else gender == "female"
        years = np.nan if age is None else age
        return replace(
            self,
            estimated_age=self.estimated_age * 0 + years,
            estimated_female=self.estimated_female * 0 + female,
        )


def headline(rows: Estimates, ranges: AgeRanges) -> Metrics:
    """The single figures, and under `scored` each one's rows. One that has none is None."""
    true, estimated = rows.ranges(ranges)
    true_decade, estimated_decade = rows.ranges(AgeRanges.parse(DECADES))
    by_row = {
        "age_mae": rows.age_errors,
        "age_years_outside_band": rows.years_outside_band,
        "range_accuracy": true == estimated,
        "range_one_off_accuracy": (np.abs(true - estimated) <= 1) & (estimated >= 0),
        "decade_accuracy": true_decade == estimated_decade,
        "gender_accuracy": rows.gender_hits,
    }
    scores = {name: _mean(values) for name, values in by_row.items()}
    scored = {name: _count(values) for name, values in by_row.items()}

    per_range = _per_range(rows, ranges).values()
    scores["age_mae_mean_over_ranges"] = _mean([entry["mae"] for entry in per_range])
    scored["age_mae_mean_over_ranges"] = sum(entry["samples"] for entry in per_range)

    recalls = [_mean(rows.gender_hits[rows.female == value]) for value in (0, 1)]
    has_both_genders = None not in recalls
    scores["gender_balanced_accuracy"] = _mean(recalls) if has_both_genders else None
    scored["gender_balanced_accuracy"] = scored["gender_accuracy"] if has_both_genders else 0
    return {"samples": len(rows.group), **scores, "scored": scored}


def report(
    rows: Estimates, ranges: AgeRanges, guess: dict[str, Any], labels: dict[str, list[Any]]
) -> Metrics:
    """Everything in `metrics.json`. `labels` has each row's `source`, `gender` and `attributes`."""

    def scores(part: Estimates) -> Metrics:
        guessed = headline(part.guessing(**guess), ranges)
        return {**_in_full(part, ranges), "constant_guess": {**guess, **guessed}}

    def scores_by(places: RowsByValue) -> Metrics:
        return {value: scores(rows[places[value]]) for value in sorted(places)}

    attributes = _rows_by_attribute(labels["attributes"])
    categories = [name for name in sorted(attributes) if len(attributes[name]) <= MAX_VALUES]
    return {
        **scores(rows),
        "ranges": ranges.labels,
        "by_source": scores_by(_rows_by_value(labels["source"])),
        "by_gender": scores_by(_rows_by_value(labels["gender"])),
        "by_attribute": {name: scores_by(attributes[name]) for name in categories},
    }


def _rows_by_value(values: Iterable[str | None]) -> RowsByValue:
    places: RowsByValue = defaultdict(list)
    for row, value in enumerate(values):
        if value is not None:
            places[value].append(row)
    return places


def _rows_by_attribute(texts: Iterable[str | None]) -> dict[str, RowsByValue]:
    places: dict[str, RowsByValue] = defaultdict(lambda: defaultdict(list))
    for row, text in enumerate(texts):
        for name, value in json.loads(text or "{}").items():
            if value is not None:
                places[name][str(value)].append(row)
    return places


def _in_full(rows: Estimates, ranges: AgeRanges) -> Metrics:
    # True by estimated. An estimate in no range is -1, and falls into a last column that is cut.
    confusion = np.zeros((len(ranges.bounds), len(ranges.bounds) + 1), int)
    np.add.at(confusion, rows.ranges(ranges), 1)
    errors = rows.age_errors
    ages = np.unique(rows.age_min[~np.isnan(errors)])
    return {
        **headline(rows, ranges),
        "age_mae_ci95": _interval(errors, rows.group),
        "gender_accuracy_ci95": _interval(rows.gender_hits, rows.group),
        "confusion": confusion[:, :-1].tolist(),
        "per_range": _per_range(rows, ranges),
        "per_age": {str(int(age)): _errors(errors[rows.age_min == age]) for age in ages},
    }


def _per_range(rows: Estimates, ranges: AgeRanges) -> Metrics:
    """`samples` counts the exact ages behind `mae`; `accuracy` also covers bands."""
    places = ranges.index(rows.age_min, rows.age_max)
    errors = rows.age_errors
    true, estimated = rows.ranges(ranges)
    entries = {}
    for place, label in enumerate(ranges.labels):
        hits = estimated[true == place] == place
        entry = _errors(errors[places == place])
        scored = {"mae": entry["samples"], "accuracy": len(hits)}
        entries[label] = {**entry, "accuracy": _mean(hits), "scored": scored}
    return entries


def _errors(errors: Values) -> Metrics:
    return {"samples": _count(errors), "mae": _mean(errors)}


def _count(values: Any) -> int:
    return int((~np.isnan(np.asarray(values, float))).sum())


def _mean(values: Any) -> float | None:
    array = np.asarray(values, float)
    known = array[~np.isnan(array)]
    return round(float(known.mean()), 5) if len(known) else None


def _interval(values: Values, groups: NDArray[np.intp]) -> list[float] | None:
    """A bootstrap over groups, since the pictures of one person are not independent evidence."""
    known = ~np.isnan(values)
    _, members = np.unique(groups[known], return_inverse=True)
    sums = np.bincount(members, values[known])
    sizes = np.bincount(members)
    if len(sizes) < 2:
        return None
    random = np.random.default_rng(0)
    means = []
    for _ in range(RESAMPLES):
        drawn = random.integers(len(sizes), size=len(sizes))
        means.append(sums[drawn].sum() / sizes[drawn].sum())
    return [round(float(end), 5) for end in np.quantile(means, (0.025, 0.975))]
