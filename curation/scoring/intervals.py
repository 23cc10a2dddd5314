"""A score as a mean over rows, and its 95% interval.

The pictures of one person are not independent evidence, so every interval is over people.
Resampling them would not do: where a few people have most pictures, it takes those few for typical.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtrit

from curation.core.label_numbers import Values
from curation.scoring.records import Interval

People = NDArray[np.intp]
Floats = NDArray[np.float64]

FEW_PEOPLE = 30  # a score over fewer is marked as small
_TAIL = 0.025
_LARGEST_LOG_FACTOR = 2
_DIGITS = 5


@dataclass(frozen=True)
class Score:
    values: Values
    """Each row's error or hit; NaN where the row cannot be scored."""
    classes: NDArray[np.integer] | None = None
    """With these, it is the mean of each class's mean, so that every class counts alike."""
    is_share: bool = False
    """Whether every value is 0 or 1."""
    is_difference: bool = False
    """Whether it is one such score less another."""
    is_derived: bool = False
    """Whether it is a share that is made of other shares. Then only its mean is from 0 to 1."""
    unseen_variance: float = 0
    """Of a derived share, what its rows cannot show: a class of a few rows may agree by chance."""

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

    def is_small(self, people: People) -> bool:
        return 0 < self.people(people) < FEW_PEOPLE

    @property
    def weights(self) -> Floats:
        """What each row counts for in the mean. They add up to 1."""
        weights = np.zeros(len(self.values))
        classes = list(self.rows_by_class())
        for rows in classes:
            weights[rows] = 1 / (rows.sum() * len(classes))
        return weights

    def rows_by_class(self) -> Iterator[NDArray[np.bool_]]:
        known = self.known
        if self.classes is not None:
            for each in np.unique(self.classes[known]):
                yield known & (self.classes == each)
        elif known.any():
            yield known


def interval(score: Score, people: People) -> Interval:
    if score.is_share and not (score.is_difference or score.is_derived):
        return share_interval(score, people)
    return _mean_interval(score, people)


def share_interval(score: Score, people: People) -> Interval:
    """It has a width at 0 of n too. Classes add their margins in squares."""
    by_class = [_share(score.values[rows], people[rows]) for rows in score.rows_by_class()]
    if not by_class:
        return None
    lows, shares, highs = np.array(by_class).T
    low = shares.mean() - np.linalg.norm(shares - lows) / len(shares)
    high = shares.mean() + np.linalg.norm(highs - shares) / len(shares)
    return [_rounded(max(low, 0)), _rounded(min(high, 1))]


def _share(hits: Values, people: People) -> tuple[float, float, float]:
    """The share between Clopper and Pearson's ends, for as many rows as these are worth."""
    share = float(hits.mean(dtype=float))
    _, sizes = np.unique(people, return_counts=True)
    rows = len(hits) ** 2 / float(np.square(sizes).sum())  # if a person's rows all agree
    if len(sizes) >= FEW_PEOPLE and 0 < share < 1:  # enough to tell how far they do
        score = Score(hits)
        widening = _student(score, people) / ndtri(1 - _TAIL)
        variance = _variance(score, people) * widening**2
        rows = np.clip(share * (1 - share) / variance, rows, len(hits))
    right = share * rows
    wrong = rows - right
    low = betaincinv(right, wrong + 1, _TAIL) if share > 0 else 0
    high = betaincinv(right + 1, wrong, 1 - _TAIL) if share < 1 else 1
    return low, share, high


def _mean_interval(score: Score, people: People) -> Interval:
    """Student's interval. One person shows no spread, and nor do errors that are all 0."""
    mean = score.mean
    if mean is None or score.people(people) < 2 or not (mean or score.is_difference):
        return None
    variance = _variance(score, people)
    if score.is_share:
        # Two models may differ on a few rows, or on none. So, as Bonett and Price do, allow for
        # one more person on whom each wins.
        usual_weight = np.square(np.bincount(people, score.weights)).sum()
        margin = stdtrit(score.people(people) - 1, 1 - _TAIL) * np.sqrt(
            variance + 2 * usual_weight**2 + score.unseen_variance
        )
        lowest = -1 if score.is_difference else 0
        return [_rounded(max(mean - margin, lowest)), _rounded(min(mean + margin, 1))]
    margin = _student(score, people) * np.sqrt(variance)
    if score.is_difference:
        return [_rounded(mean - margin), _rounded(mean + margin)]
    # Errors have a long tail, which a sample tends to miss. So the upper end is a factor.
    high = mean * np.exp(min(margin / mean, _LARGEST_LOG_FACTOR))
    return [_rounded(max(mean - margin, 0)), _rounded(max(high, mean + margin))]


def _student(score: Score, people: People) -> float:
    """How many standard errors to allow: more where the spread is known from a few outliers."""
    members = np.unique(people[score.known], return_inverse=True)[1]
    means = np.bincount(members, score.values[score.known]) / np.bincount(members)
    squares = np.square(means - means.mean())
    freedom = len(means) - 1
    if squares.var():  # half of Satterthwaite's, since a sample tends to miss the worst outliers
        freedom = min(freedom, len(means) * squares.mean() ** 2 / squares.var())
    return float(stdtrit(freedom, 1 - _TAIL))


def _variance(score: Score, people: People) -> float:
    """The variance of the mean, as the larger of two estimates.

    The jackknife sees whether the people who count most are unusual. It cannot see that they might
    have been, which the spread among all people tells.
    """
    known = score.known
    members = np.unique(people[known], return_inverse=True)[1]
    count = members.max() + 1
    values = score.values[known].astype(float)
    classes = [rows[known] for rows in score.rows_by_class()]

    shifts = np.zeros(count)  # of the mean, when each person is left out
    for rows in classes:
        residuals = np.bincount(members[rows], values[rows] - values[rows].mean(), count)
        others = rows.sum() - np.bincount(members[rows], minlength=count)
        shifts += residuals / others.clip(1) / len(classes)
    jackknife = np.square(shifts).sum() * (count - 1) / count

    between, within = _spreads(values, members)
    weights = score.weights[known]
    of_people = np.bincount(members, weights)
    expected = between * np.square(of_people).sum() + within * np.square(weights).sum()
    return float(max(jackknife, expected))


def _spreads(values: Floats, members: People) -> tuple[float, float]:
    """The variance between people, taken one standard error high, and that within a person."""
    sizes = np.bincount(members)
    means = np.bincount(members, values) / sizes
    of_means = means.var(ddof=1)
    repeats = len(values) - len(sizes)
    within = np.square(values - means[members]).sum() / max(repeats, 1)
    noise = within * (1 / sizes).mean()
    doubt = noise * (2 / len(sizes) + 2 / max(repeats, 1)) ** 0.5
    return max(of_means - noise, 0) + doubt, within


def _rounded(value: float | np.floating) -> float:
    return round(float(value), _DIGITS)
