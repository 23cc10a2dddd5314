"""Finding each descriptor's nearest others, in time that grows with their number and not with its square.

A seeded forest of random-projection trees sorts the descriptors into small leaves, and within a leaf every cosine is
computed exactly. A small set is one leaf. All sums are of small integers, so no result depends on a thread count.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from curation.core.matching import UNIT, Descriptors, products

Rows = NDArray[np.intp]

LEAF = 1024
TREES = 24
ALL_PAIRS_UP_TO = LEAF * TREES  # below this, all pairs cost less than the forest


class _Best:
    """The highest cosines (times `UNIT`) seen so far for each row, and whose they are."""

    def __init__(self, labels: NDArray[np.integer], neighbours: int, min_cosine: float) -> None:
        self.labels = labels
        self.cosines = np.full((len(labels), neighbours), min_cosine * UNIT, np.float32)
        self.others = np.full((len(labels), neighbours), -1, np.intp)

    def offer(self, rows: Rows, columns: Rows, cosines: NDArray[np.float32]) -> None:
        close = np.flatnonzero(cosines.max(axis=1) > self.cosines[rows].min(axis=1))
        rows, cosines = rows[close], cosines[close]
        cosines[self.labels[rows, None] == self.labels[columns]] = -1
        for _ in range(self.others.shape[1]):
            if not len(rows):
                break
            nearest = cosines.argmax(axis=1)
            top, worst = cosines[np.arange(len(rows)), nearest], self.cosines[rows].argmin(axis=1)
            better = top > self.cosines[rows, worst]
            new = better & (self.others[rows] != columns[nearest, None]).all(axis=1)
            self.cosines[rows[new], worst[new]], self.others[rows[new], worst[new]] = top[new], columns[nearest[new]]
            cosines[np.arange(len(rows)), nearest] = -1
            rows, cosines = rows[better], cosines[better]


def nearest_pairs(
    descriptors: Descriptors, labels: NDArray[np.integer], min_cosine: float, neighbours: int, seed: int = 0
) -> Rows:
    """Sorted pairs of row numbers: each row with its nearest among those of another label, mirrored or not."""
    best = _Best(labels, neighbours, min_cosine)
    for rows, columns in _blocks(descriptors, seed):
        cosines = products(descriptors[rows], descriptors[columns])
        if rows is columns:
            np.fill_diagonal(cosines, -1)
        else:
            best.offer(columns, rows, cosines.T)
        best.offer(rows, columns, cosines)
    rows, places = np.nonzero(best.others >= 0)
    return np.unique(np.sort(np.column_stack([rows, best.others[rows, places]]), axis=1), axis=0)


def _blocks(descriptors: Descriptors, seed: int) -> Iterator[tuple[Rows, Rows]]:
    everything = np.arange(len(descriptors))
    if len(descriptors) <= ALL_PAIRS_UP_TO:
        tiles = [everything[start : start + LEAF // 2] for start in everything[:: LEAF // 2]]
        yield from ((rows, columns) for number, rows in enumerate(tiles) for columns in tiles[number:])
        return
    for tree in range(TREES):
        yield from ((leaf, leaf) for leaf in _leaves(descriptors, np.random.default_rng([seed, tree])))


def _leaves(descriptors: Descriptors, random: np.random.Generator) -> list[Rows]:
    """Halve the rows again and again, each level along its own direction, into equal leaves of at most `LEAF`."""
    count = -(-len(descriptors) // LEAF)
    places = _project(descriptors, (count - 1).bit_length(), random)

    def divide(rows: Rows, leaves: int, level: int) -> list[Rows]:
        if leaves == 1:
            return [rows]
        rows = rows[np.argsort(places[level, rows], kind="stable")]
        cut = len(rows) * (leaves // 2) // leaves
        return divide(rows[:cut], leaves // 2, level + 1) + divide(rows[cut:], leaves - leaves // 2, level + 1)

    return divide(np.arange(len(descriptors)), count, 0)


def _project(descriptors: Descriptors, levels: int, random: np.random.Generator) -> NDArray[np.float32]:
    """Each row's place along `levels` directions; a mirror image has the same place.

    A direction is the difference of two rows, so it follows the ways in which these pictures differ.
    """
    ends = descriptors[random.integers(len(descriptors), size=(2, levels))] // 2  # so that a difference fits a byte
    directions = ends[0] - ends[1]
    return np.hstack([products(directions, descriptors[at : at + 4096]) for at in range(0, len(descriptors), 4096)])
