"""Labels and estimates as arrays, and the groups of rows that are scored apart."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from curation.core.ages import AgeRanges
from curation.core.formats.predictions import ESTIMATES

Values = NDArray[np.float32]
MAX_GROUPS = 30  # a column with more values holds measurements or free text

Metrics = dict[str, Any]
RowsByValue = dict[str, list[int]]


@dataclass(frozen=True)
class Estimates:
    """Labels and estimates, row by row, with NaN where there is none."""

    age_min: Values
    age_max: Values
    female: Values
    person: NDArray[np.intp]
    """A number for each `group_id`: rows that share one are not independent evidence."""
    estimated_age: Values
    estimated_female: Values
    age_low: Values
    age_high: Values

    @classmethod
    def of(cls, predictions: pa.Table) -> Self:
        """From the rows of a `predictions.parquet`."""
        people = predictions["group_id"].combine_chunks().dictionary_encode(null_encoding="encode")
        return cls(
            age_min=_values(predictions["age_min"]),
            age_max=_values(predictions["age_max"]),
            female=_values(pc.equal(predictions["gender"], "female")),
            person=people.indices.to_numpy().astype(np.intp),
            **{name: _values(predictions[name]) for name in ESTIMATES},
        )

    def __len__(self) -> int:
        return len(self.person)

    def __getitem__(self, rows: Any) -> "Estimates":
        return Estimates(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def years_off(self) -> Values:
        """The distance from the estimate to the age, or to the nearer end of the band."""
        too_young = self.age_min - self.estimated_age
        too_old = self.estimated_age - self.age_max
        distance: Values = np.maximum(too_young, too_old).clip(0)
        return distance

    @property
    def age_errors(self) -> Values:
        """NaN for a row with no exact age."""
        return np.where(self.age_min == self.age_max, self.years_off, np.nan)

    @property
    def years_outside_band(self) -> Values:
        """NaN for a row with no band."""
        return np.where(self.age_min < self.age_max, self.years_off, np.nan)

    @property
    def gender_hits(self) -> Values:
        """1 where the estimate is right, 0 where it is wrong, NaN where either is lacking."""
        known = ~np.isnan(self.female + self.estimated_female)
        return hits((self.estimated_female >= 0.5) == (self.female == 1), known)

    @property
    def interval_hits(self) -> Values:
        """Whether the interval holds the age. A band cannot tell."""
        known = (self.age_min == self.age_max) & ~np.isnan(self.age_low)
        return hits((self.age_low <= self.age_min) & (self.age_min <= self.age_high), known)

    def ranges(self, ranges: AgeRanges) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each row's true and estimated range, or -1. A row without an estimate has neither."""
        true = ranges.index(self.age_min, self.age_max)
        true[np.isnan(self.estimated_age)] = -1
        return true, ranges.index(np.rint(self.estimated_age).clip(0))

    def guessing(self, age: float | None, gender: str | None) -> "Estimates":
        """The same rows with one answer for all. What the model leaves NaN stays NaN."""
        female = np.nan if gender is None else gender == "female"
        years = np.nan if age is None else age
        return replace(
            self,
            estimated_age=self.estimated_age * 0 + years,
            estimated_female=self.estimated_female * 0 + female,
            age_low=self.age_low * np.nan,
            age_high=self.age_high * np.nan,
        )


def hits(right: NDArray[np.bool_], known: NDArray[np.bool_]) -> Values:
    """1 or 0 in the rows that are known, and NaN in the others."""
    return np.where(known, right, np.nan).astype(np.float32)


def breakdown(predictions: pa.Table, score: Callable[[list[int]], Metrics]) -> Metrics:
    """What `score` makes of the rows of each source, gender and value of an attribute."""

    def scores_by(places: RowsByValue) -> Metrics:
        return {value: score(places[value]) for value in sorted(places)}

    attributes = _rows_by_attribute(predictions["attributes"].to_pylist())
    categories = [name for name in sorted(attributes) if len(attributes[name]) <= MAX_GROUPS]
    return {
        "by_source": scores_by(_rows_by_value(predictions["source"].to_pylist())),
        "by_gender": scores_by(_rows_by_value(predictions["gender"].to_pylist())),
        "by_attribute": {name: scores_by(attributes[name]) for name in categories},
    }


def _values(column: pa.ChunkedArray) -> Values:
    return np.asarray(column.cast(pa.float32()).to_numpy(), np.float32)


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
