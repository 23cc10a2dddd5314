"""Linking the scenes that one fixed camera took.

Its frames differ in light and in people, so few of them are similar shots. But walls, furniture
and captions stay in place, and two unrelated pictures have no fine detail in the same place.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from curation.core.vision import matching
from curation.core.vision.search import Floats, Labels, Rows, nearest_pairs
from curation.steps.dedupe.compare import Pair, Verdict, thumbnail_of
from curation.steps.frames import components

# The least correlation of two frames' detail. Unrelated photos seldom pass 0.25.
SAME_VIEW = 0.45

_MIN_COSINE = 0.5  # of the descriptors of a pair that is worth a look
_NEIGHBOURS = 3
_TRIES = 8  # pairs that a group of pictures gets in one round


def verify_views(pairs: Sequence[Pair]) -> list[Verdict]:
    """`camera` or None for each pair, with its score."""
    thumbnail = cache(thumbnail_of)
    scores = [matching.detail_in_place(thumbnail(pair.a), thumbnail(pair.b)) for pair in pairs]
    return [("camera" if score >= SAME_VIEW else None, round(score, 4)) for score in scores]


def link_cameras(
    descriptors: matching.Descriptors,
    labels: Labels,
    links: Rows,
    verified: Callable[[Rows], Rows],
) -> None:
    """Have pairs verified until each camera's frames are connected.

    In each round, every group of connected pictures tries its closest outsiders. So the work grows
    with the number of groups, and not with the pairs of frames.

    Args:
        descriptors: One for each row.
        labels: Only rows of different labels are paired.
        links: The pairs of rows that are connected already.
        verified: Gives those of some pairs that show one view.
    """
    near = nearest_pairs(descriptors, labels, _MIN_COSINE, _NEIGHBOURS)
    rows = np.unique(near)
    tried: set[tuple[int, int]] = set()
    while len(rows):
        groups = components(len(descriptors), [(links[:, 0], links[:, 1])])
        outside = nearest_pairs(descriptors[rows], groups[rows], _MIN_COSINE, _NEIGHBOURS)
        pairs = np.unique(np.vstack([near, rows[outside]]), axis=0)
        a, b = pairs.T
        is_new = np.array([pair not in tried for pair in map(tuple, pairs.tolist())])
        pairs = pairs[is_new & (groups[a] != groups[b]) & (labels[a] != labels[b])]
        pairs = _closest_of_each_group(pairs, _products(descriptors, pairs), groups)
        tried.update(map(tuple, pairs.tolist()))
        found = verified(pairs)
        if not len(found):
            return
        links = np.vstack([links, found])


def _products(descriptors: matching.Descriptors, pairs: Rows) -> Floats:
    a, b = descriptors[pairs.T].astype(np.float32)
    return np.asarray((a * b).sum(axis=1))


def _closest_of_each_group(pairs: Rows, products: Floats, groups: Rows) -> Rows:
    """The pairs that are among the few closest of the group at either end."""
    ends = groups[pairs].ravel()
    order = np.lexsort((-products.repeat(2), ends))
    sorted_ends = ends[order]
    places = np.arange(len(ends)) - np.searchsorted(sorted_ends, sorted_ends)
    return np.asarray(pairs[np.unique(order[places < _TRIES] // 2)])
