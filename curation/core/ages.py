"""Age ranges: parsing them, and finding the one that holds an age or a band."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Self

from curation.core.errors import UsageError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

MAX_AGE = 120
DEFAULT_RANGES = "0-9,10-14,15-24,25-34,35-44,45-54,55-64,65+"
DECADES = ",".join(f"{start}-{start + 9}" for start in range(0, 90, 10)) + ",90+"


@dataclass(frozen=True)
class AgeRanges:
    """Ascending, disjoint ranges of whole years, with inclusive bounds and maybe gaps."""

    bounds: tuple[tuple[int, int], ...]

    @classmethod
    def parse(cls, text: str = DEFAULT_RANGES) -> Self:
        """Read ranges typed as `0-17,18,19-64,65+`."""
        parts = [part.strip() for part in re.split("[,;]", text) if part.strip()]
        if not parts:
            raise UsageError("No age range was given. Write ranges as 0-17,18-64,65+.")
        bounds = sorted(map(_parse_range, parts))
        for first, second in pairwise(bounds):
            if second[0] <= first[1]:
                raise UsageError(
                    f"The age ranges {_label(*first)} and {_label(*second)} overlap. "
                    "Both ends of a range belong to it."
                )
        return cls(tuple(bounds))

    @property
    def labels(self) -> list[str]:
        return [_label(low, high) for low, high in self.bounds]

    def index(
        self, age_min: "ArrayLike", age_max: "ArrayLike | None" = None
    ) -> "NDArray[np.int64]":
        """The position of the range that holds each age, or the whole of each band; else -1."""
        import numpy as np  # not above, since `--help` reads this file

        low = np.asarray(age_min, dtype=float)
        high = low if age_max is None else np.asarray(age_max, dtype=float)
        lows, highs = np.array(self.bounds).T
        position = np.searchsorted(lows, low, side="right") - 1
        is_inside = (position >= 0) & (high <= highs[position]) & ~np.isnan(low)
        return np.where(is_inside, position, -1)

    def __str__(self) -> str:
        return ",".join(self.labels)


def age_or_band(low: int, high: int, to: str) -> str:
    """`34`, `65+`, or the two ends of a band with `to` between them."""
    if low == high:
        return str(low)
    return f"{low}+" if high == MAX_AGE else f"{low}{to}{high}"


def _parse_range(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,3})\s*(?:[-\N{EN DASH}]\s*(\d{1,3})|(\+))?", text)
    if not match:
        raise UsageError(f'"{text}" is not an age range. Write ranges as 0-17,18-64,65+.')
    first, last, is_open = match.groups()
    low = int(first)
    high = MAX_AGE if is_open else min(int(last or first), MAX_AGE)
    if low > high:
        raise UsageError(f'The age range "{text}" must run upwards, from at most {MAX_AGE}.')
    return low, high


def _label(low: int, high: int) -> str:
    if high == MAX_AGE:
        return f"{low}+"
    return str(low) if low == high else f"{low}-{high}"
