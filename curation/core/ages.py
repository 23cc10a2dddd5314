"""Age ranges: parsing them, and finding the one that holds an age or a band."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from curation.core.errors import UsageError

MAX_AGE = 120
DEFAULT_RANGES = "0-9,10-14,15-24,25-34,35-44,45-54,55-64,65+"


@dataclass(frozen=True)
class AgeRanges:
    """Ascending, disjoint ranges of whole years with inclusive bounds. There may be gaps between them."""

    bounds: tuple[tuple[int, int], ...]

    @classmethod
    def parse(cls, text: str = DEFAULT_RANGES) -> Self:
        """Read ranges typed as `0-17,18,19-64,65+`."""
        bounds = []
        for part in filter(str.strip, re.split("[,;]", text)):
            match = re.fullmatch(r"\s*(\d{1,3})\s*(?:[-\N{EN DASH}]\s*(\d{1,3})|(\+))?\s*", part)
            if not match:
                raise UsageError(
                    f'"{part.strip()}" is not an age range. Write ranges as 0-17,18-64,65+.'
                )
            low, high = int(match[1]), MAX_AGE if match[3] else int(match[2] or match[1])
            if low > min(high, MAX_AGE):
                raise UsageError(
                    f'The age range "{part.strip()}" must run upwards, from at most {MAX_AGE}.'
                )
            bounds.append((low, min(high, MAX_AGE)))
        if not bounds:
            raise UsageError("No age range was given. Write ranges as 0-17,18-64,65+.")
        ranges = cls(tuple(sorted(bounds)))
        for ((_, high), first), ((low, _), second) in pairwise(
            zip(ranges.bounds, ranges.labels, strict=True)
        ):
            if low <= high:
                raise UsageError(
                    f"The age ranges {first} and {second} overlap. Both ends of a range belong to it."
                )
        return ranges

    @property
    def labels(self) -> list[str]:
        return [
            f"{low}+" if high == MAX_AGE else str(low) if low == high else f"{low}-{high}"
            for low, high in self.bounds
        ]

    def index(self, age_min: ArrayLike, age_max: ArrayLike | None = None) -> NDArray[np.int64]:
        """The position of the range that holds each age, or the whole of each band; -1 for none, and for NaN."""
        low = np.asarray(age_min, dtype=float)
        high = low if age_max is None else np.asarray(age_max, dtype=float)
        lows, highs = np.array(self.bounds).T
        position = np.searchsorted(lows, low, side="right") - 1
        return np.where((position >= 0) & (high <= highs[position]) & ~np.isnan(low), position, -1)

    def __str__(self) -> str:
        return ",".join(self.labels)
