"""A score as a mean over rows, and its 95% interval.

The pictures of one person are not independent evidence, so every interval is over people.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from curation.scoring.estimates import Values

People = NDArray[np.intp]
Interval = list[float] | None

FEW_PEOPLE = 30  # a score over fewer is marked as small
_RESAMPLES = 1000
_FEWEST_TO_RESAMPLE = 5  # people in a class
_Z = 1.959964  # of 95%
_DIGITS = 5


@dataclass(frozen=True)
class Score:
    values: Values
    """Each row's error or hit; NaN where the row cannot be scored."""
    classes: NDArray[np.integer] | None = None
    """With these, it is the mean of each class's mean, so that every class counts alike."""
    is_share: bool = False
    """Whether every value is 0 or 1."""

    @property
    def known(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.values)

    @property
    def rows(self) -> int:
        return int(self.known.sum())

    @property
    def mean(self) -> float | None:
        means = [self.values[rows].mean(dtype=float) for rows in self.rows_by_class()]
        return _rounded(np.mean(means)) if means else None

    def people(self, people: People) -> int:
        return len(np.unique(people[self.known]))

    def rows_by_class(self) -> Iterator[NDArray[np.bool_]]:
        known = self.known
        if self.classes is not None:
            for each in np.unique(self.classes[known]):
                yield known & (self.classes == each)
        elif known.any():
            yield known


def intervals(scores: dict[str, Score], people: People) -> dict[str, Interval]:
    """Wilson's interval for each share, and a bootstrap for each other score."""
    found: dict[str, Interval] = dict.fromkeys(scores)
    means = {}
    for name, score in scores.items():
        if score.is_share:
            found[name] = share_interval(score, people)
        elif score.people(people) > 1:
            means[name] = score
    if means:
        found.update(_bootstrap(means, people))
    return found


def share_interval(score: Score, people: People) -> Interval:
    """Unlike a bootstrap, this has a width at 0 of n too. Classes add their margins in squares."""
    by_class = [_wilson(score.values[rows], people[rows]) for rows in score.rows_by_class()]
    if not by_class:
        return None
    lows, shares, highs = np.array(by_class).T
    low = shares.mean() - np.linalg.norm(shares - lows) / len(shares)
    high = shares.mean() + np.linalg.norm(highs - shares) / len(shares)
    return [_rounded(max(low, 0)), _rounded(min(high, 1))]


def _wilson(hits: Values, people: People) -> tuple[float, float, float]:
    """The lower end, the share and the upper end."""
    share = float(hits.mean(dtype=float))
    rows = _independent_rows(hits, people, share)
    centre = (share * rows + _Z**2 / 2) / (rows + _Z**2)
    margin = _Z * (share * (1 - share) * rows + _Z**2 / 4) ** 0.5 / (rows + _Z**2)
    return centre - margin, share, centre + margin


def _independent_rows(hits: Values, people: People, share: float) -> float:
    """How many independent rows would make the share as certain as these do."""
    _, members, sizes = np.unique(people, return_inverse=True, return_counts=True)
    if_a_persons_rows_all_agree = len(hits) ** 2 / float(np.square(sizes).sum())
    residuals = np.bincount(members, hits) - share * sizes
    variance = float(np.square(residuals).sum()) / len(hits) ** 2
    if len(sizes) < FEW_PEOPLE or not variance:  # too little to tell how far they agree
        return if_a_persons_rows_all_agree
    return min(share * (1 - share) / variance, len(hits))


def _bootstrap(scores: dict[str, Score], people: People) -> dict[str, Interval]:
    """Draw people with replacement. All the scores share the draws, which cost the most."""
    scored = np.any([score.known for score in scores.values()], axis=0)
    everyone = np.unique(people[scored])
    count = len(everyone)
    owners = []
    sums = []
    sizes = []
    for name, score in scores.items():
        for rows in score.rows_by_class():
            members = np.searchsorted(everyone, people[rows])
            owners.append(name)
            sums.append(np.bincount(members, score.values[rows], count))
            sizes.append(np.bincount(members, minlength=count))
    totals = np.array([*sums, *sizes], float)

    random = np.random.default_rng(0)
    resampled = [
        totals @ np.bincount(random.integers(count, size=count), minlength=count)
        for _ in range(_RESAMPLES)
    ]
    drawn_sums, drawn_sizes = np.hsplit(np.array(resampled), 2)
    # A class that a draw misses keeps its mean, so that every draw averages the same classes.
    overall = np.sum(sums, axis=1) / np.sum(sizes, axis=1)
    means = np.where(drawn_sizes > 0, drawn_sums / drawn_sizes.clip(1), overall)
    people_in_class = np.count_nonzero(sizes, axis=1)
    found: dict[str, Interval] = {}
    for name, score in scores.items():
        classes = np.array(owners) == name
        if score.classes is not None:
            # A class of a few people cannot show its own spread, so it gets that of all the rows.
            thin = classes & (people_in_class < _FEWEST_TO_RESAMPLE)
            errors = np.nanstd(score.values, dtype=float) / np.sqrt(people_in_class[thin])
            means[:, thin] = random.normal(overall[thin], errors, (_RESAMPLES, thin.sum()))
        draws = means[:, classes].mean(axis=1)
        found[name] = [_rounded(end) for end in np.quantile(draws, (0.025, 0.975))]
    return found


def _rounded(value: float | np.floating) -> float:
    return round(float(value), _DIGITS)
