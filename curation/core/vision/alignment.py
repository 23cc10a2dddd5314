"""Matching descriptors of one photo that was framed in two ways.

A descriptor is a blurred picture, so shifting, zooming or tilting the picture changes it by a
matrix. Trying a grid of such matrices aligns two descriptors without reading either picture.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from curation.core.schema import Kind
from curation.core.vision import matching
from curation.core.vision.matching import FREQUENCY, MIRROR, Descriptors
from curation.core.vision.search import Floats, Labels, Rows, Vectors, nearest
from curation.core.workers import cores

# Width over height of the usual picture. A tilt in a tall picture is a shear in its thumbnail.
ASPECTS: dict[Kind, float] = {"face": 1, "body": 0.42, "scene": 1.5}
SHIFTS = (-0.1, -0.05, 0, 0.05, 0.1)  # in sides of the picture
ZOOMS = (0.8, 0.9, 1, 1.12)
TILTS = (-10, -5, 0, 5, 10)  # degrees
# Candidates are looked up for each of these shifts and tilts: x, y and degrees.
PROBES = (
    (0, 0, 0),
    (-0.07, 0, 0),
    (0.07, 0, 0),
    (0, -0.07, 0),
    (0, 0.07, 0),
    (0, 0, -8),
    (0, 0, 8),
)
CANDIDATES = 6  # for each probe
SCAN = 6144
KEPT = 3  # of a query's candidates, which are aligned finely

# Low frequencies change least with the framing, so they propose. Higher ones then decide.
_COARSE = np.flatnonzero(FREQUENCY <= 7)
_COARSE_WEIGHTS = np.exp(-((FREQUENCY[_COARSE] / 3.5) ** 2) / 2).astype(np.float32)
_MEDIUM_WEIGHTS = np.exp(-((FREQUENCY[_COARSE] / 8) ** 2) / 2).astype(np.float32)
IS_COMPARED = FREQUENCY <= 10.5
_FINE = np.flatnonzero(IS_COMPARED)
_SAMPLES = 24  # along a side: enough for a picture as blurred as a descriptor
_CHUNK = 64  # queries


class Aligned(NamedTuple):
    """Pairs of a query and a descriptor that may be one photo, with how they line up."""

    queries: Rows
    rows: Rows
    cosines: Floats
    warps: Floats
    """For `matching.compare`, with the query's picture as the second."""


def align(
    queries: Descriptors,
    descriptors: Descriptors,
    kind: Kind,
    min_cosine: float,
    labels: tuple[Labels, Labels] | None = None,
) -> Aligned:
    """Find the few descriptors that are closest to each query once the two are aligned.

    Args:
        queries: What to find matches for.
        descriptors: What to find them among.
        kind: What the pictures show.
        min_cosine: The least cosine of a pair, after alignment.
        labels: Those of the queries and of the descriptors. A match must have another label.
    """
    if not len(queries) or not len(descriptors):
        nobody = np.empty(0, np.intp)
        return Aligned(nobody, nobody, np.empty(0, np.float32), np.empty((0, 2, 3), np.float32))

    def align_chunk(start: int) -> Aligned:
        chunk = slice(start, start + _CHUNK)
        found = _align(queries[chunk], descriptors, candidates[chunk], grid)
        close = found.cosines >= min_cosine
        return Aligned(
            queries=start + found.queries[close],
            rows=found.rows[close],
            cosines=found.cosines[close],
            warps=found.warps[close],
        )

    with threadpool_limits(1), ThreadPoolExecutor(cores()) as threads:
        grid = _grid(ASPECTS[kind])
        candidates = _candidates(queries, descriptors, grid, labels)
        chunks = list(threads.map(align_chunk, range(0, len(queries), _CHUNK)))
    return Aligned(*map(np.concatenate, zip(*chunks, strict=True)))


def shortlist(queries: Descriptors, descriptors: Descriptors, kind: Kind) -> Rows:
    """The queries that are worth aligning. A few descriptors pick their own among very many."""
    if len(queries) <= len(descriptors) * len(PROBES) * CANDIDATES:
        return np.arange(len(queries))
    rows = _candidates(descriptors, queries, _grid(ASPECTS[kind]), None)
    return np.unique(rows[rows >= 0])


def cosines(a: Descriptors, b: Descriptors, kind: Kind) -> Floats:
    """The cosine of each of `a` with its own of `b`, once either is aligned to the other."""
    best = np.zeros(len(a), np.float32)
    for start in range(0, len(a), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        rows = np.full((len(a[chunk]), KEPT), -1)
        rows[:, 0] = np.arange(len(rows))
        for queries, descriptors in ((a, b), (b, a)):
            found = _align(queries[chunk], descriptors[chunk], rows, _grid(ASPECTS[kind]))
            np.maximum.at(best, start + found.queries, found.cosines)
    return best


def cosines_in_place(a: Descriptors, b: Descriptors) -> Floats:
    """The cosine of each of `a` with its own of `b`, or with the mirror image of that."""
    products = _unit(a * IS_COMPARED.astype(np.float32)) * _unit(b * IS_COMPARED.astype(np.float32))
    return np.asarray(np.maximum(products.sum(axis=1), products @ MIRROR))


def compared(descriptors: Descriptors) -> Vectors:
    """Only the terms that are compared, at a descriptor's length."""
    return np.rint(127 * _unit(descriptors * IS_COMPARED.astype(np.float32))).astype(np.int8)


class _Grid(NamedTuple):
    """Ways to frame a picture anew, as matrices that a descriptor is multiplied by."""

    warps: Floats
    fine: Floats  # warps x descriptor terms x fine terms
    medium: Floats  # descriptor terms x (warps x coarse terms)
    probes: Floats
    nudges: Floats  # no change, then the six slopes of a small affine one


@cache
def _grid(aspect: float) -> _Grid:
    steps = itertools.product(SHIFTS, SHIFTS, TILTS, ZOOMS)
    warps = np.array([_warp(aspect, *step) for step in steps], np.float32)
    matrices = np.array([_matrix(warp) for warp in warps])
    medium = matrices[..., _COARSE] * _MEDIUM_WEIGHTS
    unchanged = np.eye(2, 3)
    slopes = [
        _matrix(unchanged + nudge) - _matrix(unchanged - nudge)
        for nudge in np.eye(6).reshape(6, 2, 3) / 100
    ]
    return _Grid(
        warps=warps,
        fine=np.ascontiguousarray(matrices[..., _FINE]),
        medium=np.hstack(list(medium)),
        probes=np.array([_matrix(_warp(aspect, *probe)) for probe in PROBES]),
        nudges=np.array([_matrix(unchanged), *slopes])[..., _FINE],
    )


def _warp(aspect: float, x: float, y: float, tilt: float, zoom: float = 1) -> NDArray[np.float64]:
    cos = zoom * np.cos(np.radians(tilt))
    sin = zoom * np.sin(np.radians(tilt))
    return np.array([[cos, -sin / aspect, x], [sin * aspect, cos, y]])


def _matrix(warp: NDArray[np.floating]) -> Floats:
    """What takes a picture's descriptor to that of the warped picture."""
    return np.asarray(_waves_in_descriptor() @ _terms_of_waves(warp), np.float32)


@cache
def _waves_in_descriptor() -> NDArray[np.floating]:
    return np.linalg.pinv(_terms_of_waves(np.eye(2, 3)), 1e-5)


def _terms_of_waves(warp: NDArray[np.floating]) -> NDArray[np.floating]:
    """The descriptor terms of each plain cosine wave, after the warp."""
    y, x = (np.mgrid[:_SAMPLES, :_SAMPLES].reshape(2, -1) + 0.5) / _SAMPLES - 0.5
    places = warp @ np.array([x, y, np.ones_like(x)]) + 0.5
    frequencies = np.pi * np.arange(matching.TERMS)[:, None, None]
    waves = np.cos(frequencies * places.clip(0, 1), dtype=np.float32)
    pictures = waves[:, None, 1] * waves[None, :, 0]
    return np.asarray(pictures.reshape(-1, _SAMPLES**2) @ _terms_of_pixels())


@cache
def _terms_of_pixels() -> Floats:
    one_pixel_each = np.eye(_SAMPLES**2).reshape(-1, _SAMPLES, _SAMPLES)
    return matching.terms(one_pixel_each).astype(np.float32)


def _candidates(
    queries: Descriptors,
    descriptors: Descriptors,
    grid: _Grid,
    labels: tuple[Labels, Labels] | None,
) -> Rows:
    """For each query, the rows that are nearest to any of its probes. -1 is no row."""
    # Faces all share a layout, which says nothing about the photo.
    typical = (descriptors.mean(axis=0) * (MIRROR > 0)).astype(np.float32)

    def coarse(terms: Floats) -> Vectors:
        own = (127 * _unit(terms) - typical)[:, _COARSE] * _COARSE_WEIGHTS
        return np.rint(127 * _unit(own)).astype(np.int8)

    probes = np.vstack([coarse(queries @ probe) for probe in grid.probes])
    found = nearest(
        probes,
        coarse(descriptors.astype(np.float32)),
        CANDIDATES,
        scan=SCAN,
        labels=labels and (np.tile(labels[0], len(PROBES)), labels[1]),
        odd_from=int((MIRROR[_COARSE] > 0).sum()),
    )
    rows = np.sort(np.hstack(np.split(found.rows, len(PROBES))), axis=1)
    rows[:, 1:][rows[:, 1:] == rows[:, :-1]] = -1
    return rows


def _align(queries: Descriptors, descriptors: Descriptors, rows: Rows, grid: _Grid) -> Aligned:
    """Try every warp of each query on its candidates and their mirror images; refine the best."""
    rows = np.hstack([rows, rows])
    mirrored = np.arange(rows.shape[1]) >= rows.shape[1] // 2
    candidates = descriptors[rows].astype(np.float32)
    candidates[:, mirrored] *= MIRROR
    warped = (queries @ grid.medium).reshape(len(queries), len(grid.warps), -1)
    cosines = _unit(candidates[..., _COARSE] * _MEDIUM_WEIGHTS) @ _unit(warped).transpose(0, 2, 1)
    best = np.where(rows >= 0, cosines.max(axis=2), -np.inf)
    place = np.argsort(-best, axis=1, kind="stable")[:, :KEPT].ravel()
    query = np.arange(len(queries)).repeat(KEPT)
    exists = rows[query, place] >= 0
    query = query[exists]
    place = place[exists]
    step = cosines[query, place].argmax(axis=1)
    warps = grid.warps[step]
    warps[mirrored[place], :, 0] *= -1
    moved = (queries[query, None].astype(np.float32) @ grid.fine[step])[:, 0]
    return Aligned(
        query, rows[query, place], _refined(moved, candidates[query, place], grid), warps
    )


def _refined(moved: Floats, candidates: Floats, grid: _Grid) -> Floats:
    """The cosine of each pair after the small warp that makes it greatest (tangent distance)."""
    spans = (_unit(candidates) @ grid.nudges).transpose(1, 0, 2).astype(float)
    along = spans @ _unit(moved)[..., None]
    gram = spans @ spans.transpose(0, 2, 1) + 1e-6 * np.eye(len(grid.nudges))
    squared = (np.linalg.solve(gram, along) * along).sum(axis=(1, 2))
    return np.asarray(np.sqrt(squared.clip(min=0)), np.float32)


def _unit(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return np.asarray(vectors / lengths.clip(min=1e-6)[..., None], np.float32)
