"""Labels and estimates as arrays, and the groups of rows that are scored apart."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from itertools import starmap
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from curation.core import label_numbers
from curation.core.ages import AgeRanges
from curation.core.formats.predictions import chances_in
from curation.core.label_numbers import (
    Values,
    answers,
    as_numbers,
    column_numbers,
    is_binary,
    is_known,
)
from curation.core.labels import Label
from curation.scoring.records import Groups, Part

MAX_GROUPS = 30  # a column with more values holds measurements or free text
_OF_AGE = ("estimated_age", "age_low", "age_high")

Guess = Mapping[str, float | str | None]  # one answer to each label, by its name
RowsByValue = dict[str, list[int]]


@dataclass(frozen=True)
class Estimates:
    """Labels and estimates, row by row, with NaN where there is none."""

    person: NDArray[np.intp]
    """A number for each `group_id`: rows that share one are not independent evidence."""
    age_min: Values
    age_max: Values
    estimated_age: Values
    age_low: Values
    age_high: Values
    truths: dict[Label, Values]
    """Of each label of words."""
    chances: dict[Label, Values]
    """The estimates of those."""

    @classmethod
    def of(cls, predictions: pa.Table) -> Self:
        """From the rows of a `predictions.parquet`."""
        people = predictions["group_id"].combine_chunks().dictionary_encode(null_encoding="encode")
        chances = chances_in(predictions)
        return cls(
            person=people.indices.to_numpy().astype(np.intp),
            truths=label_numbers.truths(predictions, chances),
            chances=chances,
            **{
                name: column_numbers(predictions[name]) for name in ("age_min", "age_max", *_OF_AGE)
            },
        )

    def __len__(self) -> int:
        return len(self.person)

    def __getitem__(self, rows: Any) -> "Estimates":
        def part(values: Any) -> Any:
            if isinstance(values, dict):
                return {label: each[places] for label, each in values.items()}
            return values[places]

        places = np.asarray(rows)
        return Estimates(*(part(getattr(self, field.name)) for field in fields(self)))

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

    def hits(self, label: Label) -> Values:
        """1 where the estimate is right, 0 where it is wrong, NaN where either is lacking."""
        truth = self.truths[label]
        chances = self.chances[label]
        return hits(answers(chances) == answers(truth), is_known(truth) & is_known(chances))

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

    def guessing(self, guess: Guess) -> "Estimates":
        """The same rows with one answer for all. What the model leaves NaN stays NaN."""
        answer: dict[str, Any] = defaultdict(lambda: None, guess)
        years = np.nan if answer["age"] is None else answer["age"]
        return replace(
            self,
            estimated_age=self.estimated_age * 0 + years,
            age_low=self.age_low * np.nan,
            age_high=self.age_high * np.nan,
            chances={
                label: chances * 0 + as_numbers(label, [answer[label.name]])
                for label, chances in self.chances.items()
            },
        )

    def beside(self, other: "Estimates") -> tuple["Estimates", "Estimates"]:
        """Both models' estimates of the same rows, with these labels, where both have one."""
        first = self._with_classes_of(other)
        second = other._with_classes_of(self)
        shared = [label for label in first.chances if label in second.chances]
        truths = {label: _completed(first.truths[label], second.truths[label]) for label in shared}

        def where_both(own: Estimates, beside: Estimates) -> Estimates:
            return replace(
                self,
                truths=truths,
                chances={label: own.chances[label] + beside.chances[label] * 0 for label in shared},
                **{name: getattr(own, name) + getattr(beside, name) * 0 for name in _OF_AGE},
            )

        return where_both(first, second), where_both(second, first)

    def _with_classes_of(self, other: "Estimates") -> "Estimates":
        """Each label also gets the classes that only the other model knows, with no chance."""
        theirs = {label.name: label.words for label in other.chances if not is_binary(label)}

        def widened(label: Label, numbers: Values) -> tuple[Label, Values]:
            if is_binary(label) or theirs.get(label.name, label.words) == label.words:
                return label, numbers
            words = tuple(sorted({*label.words, *theirs[label.name]}))
            wide = np.repeat(numbers[:, :1] * 0, len(words), axis=1)  # NaN stays NaN
            wide[:, list(map(words.index, label.words))] = numbers
            return replace(label, words=words), wide

        return replace(
            self,
            truths=dict(starmap(widened, self.truths.items())),
            chances=dict(starmap(widened, self.chances.items())),
        )


def _completed(truth: Values, others: Values) -> Values:
    """A row whose true class one model lacks has none of its classes, and takes the other's."""
    if truth.ndim == 1:
        return truth
    return np.where(truth.sum(1, keepdims=True) == 0, np.nan_to_num(others), truth)


def hits(right: NDArray[np.bool_], known: NDArray[np.bool_]) -> Values:
    """1 or 0 in the rows that are known, and NaN in the others."""
    return np.where(known, right, np.nan).astype(np.float32)


def breakdown(predictions: pa.Table, score: Callable[[list[int]], Part]) -> Groups[Part]:
    """What `score` makes of the rows of each source, gender and value of an attribute."""

    def scores_by(places: RowsByValue) -> dict[str, Part]:
        return {value: score(places[value]) for value in sorted(places)}

    attributes = _rows_by_attribute(predictions["attributes"].to_pylist())
    categories = [name for name in sorted(attributes) if len(attributes[name]) <= MAX_GROUPS]
    return {
        "by_source": scores_by(_rows_by_value(predictions["source"].to_pylist())),
        "by_gender": scores_by(_rows_by_value(predictions["gender"].to_pylist())),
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
