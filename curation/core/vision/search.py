"""Finding each vector's nearest others, in time that grows with their number and not its square.

K-means sorts the vectors into cells, and a query is compared with the vectors of its nearest cells
(an inverted file). Vectors are signed bytes, so all sums are exact and no result depends on the
number of threads.

Why not faiss: at equal recall it is about as fast on embeddings, and slower on descriptors, where
it must search each mirror image too (scripts/benchmarks/search.py). Nor can its search skip
another label for each query.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from curation.core.vision.matching import ODD_FROM, UNIT, Descriptors
from curation.core.workers import cores

Rows = NDArray[np.intp]
Vectors = NDArray[np.int8]  # one a row, all of about one length
Labels = NDArray[np.integer]
Floats = NDArray[np.float32]

CELL = 256  # vectors in a cell, on average
COPY_SCAN = 4096  # enough for descriptors as close as a copy's
_BLOCK = 512  # queries in one matrix product
_TRAINING_ROWS = 32  # for each cell
_TRAINING_ROUNDS = 4


class Neighbours(NamedTuple):
    """A line for each query, nearest first. Places that stay empty have the row -1."""

    rows: Rows
    products: Floats


def nearest(
    queries: Vectors,
    vectors: Vectors,
    count: int,
    *,
    scan: int,
    labels: tuple[Labels, Labels] | None = None,
    floor: float = -np.inf,
    odd_from: int | None = None,
) -> Neighbours:
    """The vectors that have the greatest products with each query.

    Args:
        queries: What to find neighbours for.
        vectors: What to find them among.
        count: How many neighbours a query gets at most.
        scan: With about how many vectors a query is compared. Up to this many, the search is exact.
        labels: Those of the queries and of the vectors. A neighbour must have another label.
        floor: A neighbour's product must be above this.
        odd_from: A mirror flips the sign of the terms from this one on. If given, each vector also
            stands for its mirror image.
    """
    found = Neighbours(
        np.full((len(queries), count), -1, np.intp),
        np.full((len(queries), count), floor, np.float32),
    )

    def search(share: Rows) -> None:
        for asking, cell in _blocks(queries, share, cells, scan // CELL, odd_from):
            block = products(queries[asking], vectors[cell], odd_from)
            improves = block.max(axis=1) > found.products[asking].min(axis=1)
            asking = asking[improves]
            block = block[improves]
            if labels:
                block[labels[0][asking, None] == labels[1][cell]] = -np.inf
            _merge(found, asking, cell, block)

    shares = np.array_split(np.arange(len(queries)), cores())
    with threadpool_limits(1), ThreadPoolExecutor(len(shares)) as threads:
        cells = _cells(vectors, scan, odd_from, threads)
        list(threads.map(search, shares))
    found.rows[found.products <= floor] = -1
    order = np.lexsort((found.rows, -found.products))
    return Neighbours(
        rows=np.take_along_axis(found.rows, order, axis=1),
        products=np.take_along_axis(found.products, order, axis=1),
    )


def nearest_pairs(
    descriptors: Descriptors, labels: Labels, min_cosine: float, neighbours: int
) -> Rows:
    """Sorted pairs of row numbers: each row with its nearest of another label, mirrored or not."""
    found = nearest(
        descriptors,
        descriptors,
        neighbours,
        scan=COPY_SCAN,
        labels=(labels, labels),
        floor=min_cosine * UNIT,
        odd_from=ODD_FROM,
    )
    rows, places = np.nonzero(found.rows >= 0)
    pairs = np.column_stack([rows, found.rows[rows, places]])
    return np.unique(np.sort(pairs, axis=1), axis=0)


def products(a: Vectors, b: Vectors, odd_from: int | None = None) -> Floats:
    """The product of each of `a` with each of `b`, or with its mirror image if that is greater."""
    left = a.astype(np.float32)
    right = b.astype(np.float32).T
    if odd_from is None:
        return left @ right
    result = left[:, odd_from:] @ right[odd_from:]
    np.abs(result, out=result)
    result += left[:, :odd_from] @ right[:odd_from]
    return result


def _merge(found: Neighbours, asking: Rows, cell: Rows, block: Floats) -> None:
    """Keep the best of each query's neighbours so far and of its line in the block."""
    count = found.rows.shape[1]
    candidates = np.hstack([found.products[asking], block])
    best = np.argpartition(candidates, -count, axis=1)[:, -count:]
    earlier = np.take_along_axis(found.rows[asking], best.clip(max=count - 1), axis=1)
    found.rows[asking] = np.where(best < count, earlier, cell[(best - count).clip(min=0)])
    found.products[asking] = np.take_along_axis(candidates, best, axis=1)


class _Cells(NamedTuple):
    members: list[Rows]
    centres: Vectors | None
    """None if every query is compared with every cell."""


def _cells(
    vectors: Vectors, scan: int, odd_from: int | None, threads: ThreadPoolExecutor
) -> _Cells:
    if len(vectors) <= scan:
        return _Cells(_pieces(np.arange(len(vectors)), 8 * CELL), None)

    def cell_of(rows: Vectors) -> Rows:
        blocks = (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))
        chosen = threads.map(lambda block: products(block, centres, odd_from).argmax(1), blocks)
        return np.concatenate(list(chosen))

    count = len(vectors) // CELL
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[: count * _TRAINING_ROWS]]
    centres = sample[:count]
    for _ in range(_TRAINING_ROUNDS):
        centres = _means(sample, cell_of(sample), centres, odd_from)
    # A large cell is cut up, so that thousands of copies cost no more than other pictures.
    cells = [_pieces(rows, 2 * CELL) for rows in _rows_by_value(cell_of(vectors), count)]
    members = [piece for pieces in cells for piece in pieces]
    return _Cells(members, centres.repeat([len(pieces) for pieces in cells], axis=0))


def _means(sample: Vectors, cell: Rows, centres: Vectors, odd_from: int | None) -> Vectors:
    """The mean direction of each cell's vectors, at the length that vectors have."""
    members = sample.astype(np.int32)
    if odd_from is not None:
        mirrored = (members * centres[cell])[:, odd_from:].sum(axis=1) < 0
        members[mirrored, odd_from:] *= -1
    sums = centres.astype(np.int32)  # so that an empty cell keeps its centre
    np.add.at(sums, cell, members)
    length = np.linalg.norm(members, axis=1).mean()
    scaled = sums * length / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1)
    return np.asarray(np.rint(scaled).clip(-127, 127), np.int8)


def _blocks(
    queries: Vectors, share: Rows, cells: _Cells, probes: int, odd_from: int | None
) -> Iterator[tuple[Rows, Rows]]:
    """The queries and the vectors to compare. A query meets its cells in the order of the cells."""
    askers = [share] * len(cells.members)
    if cells.centres is not None and len(share):
        probes = min(probes, len(cells.members))
        chosen = np.empty((len(share), probes), np.int32)
        for start in range(0, len(share), _BLOCK):
            block = products(queries[share[start : start + _BLOCK]], cells.centres, odd_from)
            chosen[start : start + _BLOCK] = np.argpartition(block, -probes, axis=1)[:, -probes:]
        places = _rows_by_value(chosen.ravel(), len(cells.members))
        askers = [share[each // probes] for each in places]
    for asking, cell in zip(askers, cells.members, strict=True):
        for block_of_queries in _pieces(asking, _BLOCK):
            yield block_of_queries, cell


def _rows_by_value(values: Labels, count: int) -> list[Rows]:
    """For each number below `count`, the rows that have it."""
    ends = np.bincount(values, minlength=count).cumsum()
    return np.split(np.argsort(values, kind="stable"), ends[:-1])


def _pieces(rows: Rows, size: int) -> list[Rows]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
