"""What the pipeline says of one person in one frame."""

import math
from dataclasses import dataclass
from typing import Any

from curation.core.ages import AgeRanges
from curation.core.formats.schema import Gender

Box = tuple[float, float, float, float]
BODY_WEIGHT = (
    0.5  # of the body's log-odds against the face's: body models are wrong more often, and as sure
)


@dataclass
class Person:
    """Anything that could not be seen or judged is None. A gender's score is that gender's probability."""

    body_xyxy: Box | None = None
    head_xyxy: Box | None = None
    age: float | None = None
    age_range: str | None = None
    gender: Gender | None = None
    gender_score: float | None = None
    head_gender: Gender | None = None
    head_gender_score: float | None = None
    body_gender: Gender | None = None
    body_gender_score: float | None = None
    body_score: float | None = None
    head_score: float | None = None
    age_range_scores: dict[str, float] | None = None
    """The thesis's soft ranges (its equation 24). `age_range` is not their best, but the range that holds the age."""
    track: int | None = None

    @property
    def xyxy(self) -> Box:
        return self.body_xyxy or self.head_xyxy or (0, 0, 0, 0)

    @property
    def female_odds(self) -> float | None:
        """Head and body together, as log-odds."""
        views = (
            (self.head_gender, self.head_gender_score, 1),
            (self.body_gender, self.body_gender_score, BODY_WEIGHT),
        )
        odds = [
            weight * _log_odds(score) * (1 if gender == "female" else -1)
            for gender, score, weight in views
            if score
        ]
        return sum(odds) / (1 if self.head_gender else BODY_WEIGHT) if odds else None

    def conclude(self, age: float | None, female_odds: float | None, ranges: AgeRanges) -> None:
        """Set the answers that are drawn and counted."""
        self.gender, self.gender_score = called(
            None if female_odds is None else 1 / (1 + math.exp(-female_odds))
        )
        self.age = self.age_range = self.age_range_scores = None
        if age is not None:
            self.age = round(age, 1)
            place = int(ranges.index(round(self.age)))
            self.age_range = ranges.labels[place] if place >= 0 else None
            self.age_range_scores = _soft_ranges(age, ranges)

    def record(self) -> dict[str, Any]:
        return dict(vars(self))


def called(female: float | None) -> tuple[Gender | None, float | None]:
    """The likelier gender and its probability."""
    if female is None:
        return None, None
    return "female" if female >= 0.5 else "male", round(max(female, 1 - female), 4)


def _log_odds(chance: float) -> float:
    chance = min(chance, 0.9999)
    return math.log(chance / (1 - chance))


def _soft_ranges(age: float, ranges: AgeRanges) -> dict[str, float]:
    logs = []
    for low, high in ranges.bounds:
        high = max(min(high, 100), low)
        deviation = max((high - low) / 2, 0.5)
        logs.append(-0.5 * ((age - (low + high) / 2) / deviation) ** 2 - math.log(deviation))
    weights = [math.exp(value - max(logs)) for value in logs]
    return {
        label: round(weight / sum(weights), 3)
        for label, weight in zip(ranges.labels, weights, strict=True)
    }
