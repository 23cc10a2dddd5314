"""Scores of age and gender estimates, each beside what a constant guess would get."""

import json
from collections import defaultdict
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curation.core.ages import AgeRanges
from curation.training.ages import DECADES

Values = NDArray[np.float32]
Metrics = dict[str, Any]

RESAMPLES = 1000
MAX_ATTRIBUTE_VALUES = 30  # an attribute with more is a measurement, not a category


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
        return np.where(
            self.age_min == self.age_max, np.abs(self.estimated_age - self.age_min), np.nan
        )

    @property
    def gender_hits(self) -> Values:
        known = ~np.isnan(self.female + self.estimated_female)
        return np.where(known, (self.estimated_female >= 0.5) == (self.female == 1), np.nan).astype(
            np.float32
        )

    def ranges(self, ranges: AgeRanges) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The true and the estimated range of each row that has a true one. An estimate in no range is -1."""
        true = ranges.index(self.age_min, self.age_max)
        known = (true >= 0) & ~np.isnan(self.estimated_age)
        return true[known], ranges.index(np.rint(self.estimated_age[known]))

    def guessing(self, age: float | None, gender: str | None) -> "Estimates":
        """The same rows with one answer for all, for what the model estimates."""
        female = np.nan if gender is None else gender == "female"
        years = np.nan if age is None else age
        return replace(
            self,
            estimated_age=self.estimated_age * 0 + years,
            estimated_female=self.estimated_female * 0 + female,
        )


def headline(rows: Estimates, ranges: AgeRanges) -> Metrics:
    """The single figures. One that these rows cannot give is None."""
    true, estimated = rows.ranges(ranges)
    true_decade, estimated_decade = rows.ranges(AgeRanges.parse(DECADES))
    outside = np.maximum(rows.age_min - rows.estimated_age, rows.estimated_age - rows.age_max).clip(
        0
    )
    recalls = [_mean(rows.gender_hits[rows.female == value]) for value in (0, 1)]
    return {
        "samples": len(rows.group),
        "age_mae": _mean(rows.age_errors),
        "age_mae_mean_over_ranges": _mean(
            [entry["mae"] for entry in _per_range(rows, ranges).values()]
        ),
        "age_years_outside_band": _mean(outside[rows.age_min < rows.age_max]),
        "range_accuracy": _mean(true == estimated),
        "range_one_off_accuracy": _mean((np.abs(true - estimated) <= 1) & (estimated >= 0)),
        "decade_accuracy": _mean(true_decade == estimated_decade),
        "gender_accuracy": _mean(rows.gender_hits),
        "gender_balanced_accuracy": None if None in recalls else _mean(recalls),
    }


def report(
    rows: Estimates, ranges: AgeRanges, guess: dict[str, Any], labels: dict[str, list[Any]]
) -> Metrics:
    """Everything in `metrics.json`. `labels` has each row's `source`, `gender` and `attributes`."""

    def scored(part: Estimates) -> Metrics:
        return {
            **_in_full(part, ranges),
            "constant_guess": {**guess, **headline(part.guessing(**guess), ranges)},
        }

    def by(values: dict[Any, list[int]]) -> Metrics:
        return {
            str(value): scored(rows[values[value]])
            for value in sorted(values.keys() - {None}, key=str)
        }

    places: dict[tuple[bool, str], dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (source, gender, attributes) in enumerate(zip(*labels.values(), strict=True)):
        places[False, "source"][source].append(row)
        places[False, "gender"][gender].append(row)
        for name, value in json.loads(attributes or "{}").items():
            places[True, name][value].append(row)
    return {
        **scored(rows),
        "ranges": ranges.labels,
        "by_source": by(places[False, "source"]),
        "by_gender": by(places[False, "gender"]),
        "by_attribute": {
            name: by(values)
            for (is_attribute, name), values in sorted(places.items())
            if is_attribute and len(values) <= MAX_ATTRIBUTE_VALUES
        },
    }


def _in_full(rows: Estimates, ranges: AgeRanges) -> Metrics:
    confusion, errors = np.zeros((len(ranges.bounds), len(ranges.bounds) + 1), int), rows.age_errors
    np.add.at(confusion, rows.ranges(ranges), 1)
    ages = np.unique(rows.age_min[~np.isnan(errors)])
    return {
        **headline(rows, ranges),
        "age_mae_ci95": _interval(errors, rows.group),
        "gender_accuracy_ci95": _interval(rows.gender_hits, rows.group),
        "confusion": confusion[
            :, :-1
        ].tolist(),  # true by estimated; the last column is of estimates in no range
        "per_range": _per_range(rows, ranges),
        "per_age": {str(int(age)): _errors(errors[rows.age_min == age]) for age in ages},
    }


def _per_range(rows: Estimates, ranges: AgeRanges) -> Metrics:
    places, errors = ranges.index(rows.age_min, rows.age_max), rows.age_errors
    true, estimated = rows.ranges(ranges)
    return {
        label: {
            **_errors(errors[places == place]),
            "accuracy": _mean(estimated[true == place] == place),
        }
        for place, label in enumerate(ranges.labels)
    }


def _errors(errors: Values) -> Metrics:
    return {"samples": int((~np.isnan(errors)).sum()), "mae": _mean(errors)}


def _mean(values: Any) -> float | None:
    array = np.asarray(values, float)
    known = array[~np.isnan(array)]
    return round(float(known.mean()), 5) if len(known) else None


def _interval(values: Values, groups: NDArray[np.intp]) -> list[float] | None:
    """A bootstrap over groups, since the pictures of one person are not independent evidence."""
    known = ~np.isnan(values)
    members = np.unique(groups[known], return_inverse=True)[1]
    sums, sizes, random = (
        np.bincount(members, values[known]),
        np.bincount(members),
        np.random.default_rng(0),
    )
    if len(sizes) < 2:
        return None
    drawn = (random.integers(len(sizes), size=len(sizes)) for _ in range(RESAMPLES))
    return [
        round(float(end), 5)
        for end in np.quantile([sums[x].sum() / sizes[x].sum() for x in drawn], (0.025, 0.975))
    ]
