"""Whether two models differ by more than chance: a permutation test over people.

If they are equally good, it is chance which of a person's two results is whose. So the test swaps
them, person by person. For one share and a picture a person, that is McNemar's exact test.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from curation.scoring.intervals import Floats

_MOST_PEOPLE_TO_ENUMERATE = 12
_DRAWS = 2**_MOST_PEOPLE_TO_ENUMERATE
_DRAWS_IN_MEMORY = 64
_ROUNDING = 1e-6


def p_values(differences: Floats) -> Floats:
    """For each score, the chance that equal models differ as clearly in any of the scores.

    That is Westfall and Young's step-down rule, which holds however alike the scores are.

    Args:
        differences: Scores x people: what each person adds to the score's difference.
    """
    differences = differences[:, differences.any(axis=0)]
    spreads = np.linalg.norm(differences, axis=1, keepdims=True)
    scaled = differences / np.where(spreads > 0, spreads, 1)
    seen = np.abs(scaled.sum(axis=1))
    order = np.argsort(seen, kind="stable")
    swapped = np.abs(np.vstack([signs @ scaled.T for signs in _swaps(scaled.shape[1])]))
    clearest = np.maximum.accumulate(swapped[:, order], axis=1)
    chances = (clearest >= seen[order] - _ROUNDING).mean(axis=0)
    found = np.empty(len(seen))
    found[order] = np.maximum.accumulate(chances[::-1])[::-1]
    return found


def _swaps(people: int) -> Iterator[NDArray[np.int64]]:
    """Rows with 1 or -1 for each person: all that there are, or else the true one and a sample."""
    if people <= _MOST_PEOPLE_TO_ENUMERATE:
        yield 1 - 2 * (np.arange(2**people)[:, None] >> np.arange(people) & 1)
        return
    yield np.ones((1, people), np.int64)
    random = np.random.default_rng(0)
    for _ in range(_DRAWS // _DRAWS_IN_MEMORY):
        yield 1 - 2 * random.integers(2, size=(_DRAWS_IN_MEMORY, people))
