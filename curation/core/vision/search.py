"""Finding each descriptor's nearest others, in time that grows with their number and not with its square.

A seeded forest of random-projection trees sorts the descriptors into small leaves, and within a leaf every cosine is
computed exactly. A small set is one leaf. All sums are of small integers, so no result depends on a thread count.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from curation.core.vision.matching import UNIT, Descriptors, products
from curation.core.workers import Workers, cores

Rows = NDArray[np.intp]
Block = tuple[Rows, Rows]
Found = tuple[
    Rows, Rows, NDArray[np.float32]
]  # rows, one column for each, and their cosines times UNIT

LEAF = 1024
TREES = 24
ALL_PAIRS_UP_TO = LEAF * TREES  # below this, all pairs cost less than the forest


def nearest_pairs(
    descriptors: Descriptors,
    labels: NDArray[np.integer],
    min_cosine: float,
    neighbours: int,
    seed: int = 0,
) -> Rows:
    """Sorted pairs of row numbers: each row with its nearest among those of another label, mirrored or not."""
    best = np.full((len(descriptors), neighbours), min_cosine * UNIT, np.float32)
    others = np.full(best.shape, -1, np.intp)

    def close_in(blocks: list[Block]) -> list[Found]:
        found: list[Found] = []
        for rows, columns in blocks:
            cosines = products(descriptors[rows], descriptors[columns])
            if rows is columns:
                np.fill_diagonal(cosines, -1)
            else:
                found += _nearest(cosines.T, columns, rows, labels, min_cosine * UNIT, neighbours)
            found += _nearest(cosines, rows, columns, labels, min_cosine * UNIT, neighbours)
        return found

    with ThreadPoolExecutor(cores()) as threads, threadpool_limits(1):
        for found in Workers(threads, cores()).map(close_in, _blocks(descriptors, seed)):
            for (
                rows,
                columns,
                cosines,
            ) in found:  # in a fixed order, so that ties fall the same way every time
                worst = best[rows].argmin(axis=1)
                new = (cosines > best[rows, worst]) & (others[rows] != columns[:, None]).all(axis=1)
                best[rows[new], worst[new]], others[rows[new], worst[new]] = (
                    cosines[new],
                    columns[new],
                )
    rows, places = np.nonzero(others >= 0)
    return np.unique(np.sort(np.column_stack([rows, others[rows, places]]), axis=1), axis=0)


def _nearest(
    cosines: NDArray[np.float32],
    rows: Rows,
    columns: Rows,
    labels: NDArray[np.integer],
    least: float,
    count: int,
) -> Iterator[Found]:
    """Each row's nearest column above `least`, then its second nearest, and so on."""
    close = cosines.max(axis=1) > least
    rows, cosines = rows[close], cosines[close]
    cosines[labels[rows, None] == labels[columns]] = -1
    for _ in range(count):
        nearest = np.arange(len(rows)), cosines.argmax(axis=1)
        if not (close := cosines[nearest] > least).any():
            return
        yield rows[close], columns[nearest[1][close]], cosines[nearest][close]
        cosines[nearest] = -1
        rows, cosines = rows[close], cosines[close]


def _blocks(descriptors: Descriptors, seed: int) -> Iterator[list[Block]]:
    """The rows and columns to compare, in lists that are each worth a task."""
    everything = np.arange(len(descriptors))
    if len(descriptors) <= ALL_PAIRS_UP_TO:
        tiles = [everything[start : start + LEAF // 2] for start in everything[:: LEAF // 2]]
        yield from (
            [(rows, columns) for columns in tiles[number:]] for number, rows in enumerate(tiles)
        )
        return
    for tree in range(TREES):
        leaves = [
            (leaf, leaf) for leaf in _leaves(descriptors, np.random.default_rng([seed, tree]))
        ]
        yield from (leaves[start : start + 8] for start in range(0, len(leaves), 8))


def _leaves(descriptors: Descriptors, random: np.random.Generator) -> list[Rows]:
    """Halve the rows again and again, each level along its own direction, into equal leaves of at most `LEAF`."""
    count = -(-len(descriptors) // LEAF)
    places = _project(descriptors, (count - 1).bit_length(), random)

    def divide(rows: Rows, leaves: int, level: int) -> list[Rows]:
        if leaves == 1:
            return [rows]
        rows = rows[np.argsort(places[level, rows], kind="stable")]
        cut = len(rows) * (leaves // 2) // leaves
        return divide(rows[:cut], leaves // 2, level + 1) + divide(
            rows[cut:], leaves - leaves // 2, level + 1
        )

    return divide(np.arange(len(descriptors)), count, 0)


def _project(
    descriptors: Descriptors, levels: int, random: np.random.Generator
) -> NDArray[np.float32]:
    """Each row's place along `levels` directions; a mirror image has the same place.

    A direction is the difference of two rows, so it follows the ways in which these pictures differ.
    """
    ends = (
        descriptors[random.integers(len(descriptors), size=(2, levels))] // 2
    )  # so that a difference fits a byte
    directions = ends[0] - ends[1]
    return np.hstack(
        [
            products(directions, descriptors[at : at + 4096])
            for at in range(0, len(descriptors), 4096)
        ]
    )
