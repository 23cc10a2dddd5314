"""An age check: whoever is estimated at the threshold or above passes, and others show an ID."""

import re
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import pyarrow as pa

from curation.core.ages import MAX_AGE
from curation.core.errors import DataError, UsageError
from curation.scoring.estimates import Estimates, breakdown, hits
from curation.scoring.intervals import Score, share_interval
from curation.scoring.records import AgeCheckReport, Rate, Rates

_OLDEST_MINORS = 5  # years below the legal age, so 13 to 17 for 18
_CURVE_PAST_THRESHOLD = 15  # years


@dataclass(frozen=True)
class AgeCheck:
    legal_age: int
    threshold: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"\s*(\d{1,3})\s*:\s*(\d{1,3})\s*", text)
        if not match or not 0 < int(match[1]) <= int(match[2]) <= MAX_AGE:
            raise UsageError(
                f'"{text}" is not an age check. Write the legal age, then the estimate from which '
                f"someone passes, as 18:25. The second is from the first up to {MAX_AGE}."
            )
        return cls(int(match[1]), int(match[2]))

    @property
    def oldest_minors(self) -> tuple[int, int]:
        return max(self.legal_age - _OLDEST_MINORS, 0), self.legal_age - 1

    def report(self, predictions: pa.Table) -> AgeCheckReport:
        """The rates over all rows, for each group, and for other thresholds."""
        rows = Estimates.of(predictions)
        if np.isnan(rows.years_off).all():
            raise DataError("An age check needs rows with both an age and an estimate of it.")
        thresholds = range(self.legal_age, self.threshold + _CURVE_PAST_THRESHOLD + 1)
        found = {
            "legal_age": self.legal_age,
            "threshold": self.threshold,
            "oldest_minors": list(self.oldest_minors),
            **self._rates(rows, self.threshold),
            **breakdown(predictions, lambda places: self._rates(rows[places], self.threshold)),
            "curve": [{"threshold": each, **self._rates(rows, each)} for each in thresholds],
        }
        return cast(AgeCheckReport, found)

    def _rates(self, rows: Estimates, threshold: int) -> Rates:
        """A band counts only where the whole of it lies. One across the legal age stands apart."""
        estimated = ~np.isnan(rows.estimated_age)
        passes = rows.estimated_age >= threshold
        minors = estimated & (rows.age_max < self.legal_age)
        oldest_minors = minors & (rows.age_min >= self.oldest_minors[0])
        adults = estimated & (rows.age_min >= self.legal_age)
        unsure = estimated & (rows.age_min < self.legal_age) & (rows.age_max >= self.legal_age)
        outcomes = {
            "minors_passed": hits(passes, minors),
            "oldest_minors_passed": hits(passes, oldest_minors),
            "adults_challenged": hits(~passes, adults),
            "straddling_passed": hits(passes, unsure),
        }
        return {name: _rate(Score(values), rows) for name, values in outcomes.items()}


def _rate(score: Score, rows: Estimates) -> Rate:
    return {
        "count": int(np.nansum(score.values)),
        "of": score.rows,
        "share": score.mean,
        "ci95": share_interval(score, rows.person),
        "small": score.is_small(rows.person),
    }
