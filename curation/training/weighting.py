"""Which rows an epoch draws from shards that were balanced by weights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curation.training.augment import Keys

Rows = NDArray[np.intp]


class _Cycle(NamedTuple):
    rows: Rows
    draws_an_epoch: int


class WeightedEpochs:
    """Epochs of one length, in which each row comes as often as its weight says, on average.

    The rows of one weight, which are those of one bin, stand in a fixed cycle. Each epoch draws
    their total weight in rows, and goes on where the last one stopped. So no row comes again
    before all the others of its bin have come, and an epoch needs no state but its number.

    Args:
        rows: The numbers of the rows to draw from.
        weights: Of each of them.
        keys: Of each of them, for the order of its cycle.
    """

    def __init__(self, rows: Rows, weights: NDArray[np.float64], keys: Keys) -> None:
        order = np.lexsort((keys, weights))
        distinct, starts, sizes = np.unique(weights[order], return_index=True, return_counts=True)
        self._cycles = [
            _Cycle(rows[order[start : start + size]], max(round(weight * size), 1))
            for weight, start, size in zip(distinct.tolist(), starts, sizes.tolist(), strict=True)
        ]
        self.length = sum(cycle.draws_an_epoch for cycle in self._cycles)

    def draw(self, epoch: int) -> tuple[Rows, Keys]:
        """An epoch's rows, and for each how often the epoch has drawn that row before."""
        rows = [np.empty(0, np.intp)]
        repeats = [np.empty(0, np.intp)]
        for cycle in self._cycles:
            turns = np.arange(cycle.draws_an_epoch)
            rows.append(cycle.rows[(epoch * cycle.draws_an_epoch + turns) % len(cycle.rows)])
            repeats.append(turns // len(cycle.rows))
        return np.concatenate(rows), np.concatenate(repeats).astype(np.uint64)
