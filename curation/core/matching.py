"""Telling whether two pictures are one photo.

Aligned faces all look alike to a perceptual hash. So a coarse descriptor only proposes pairs, and each pair is then
aligned and compared on its fine detail, which two photos do not share even when they show one person.
"""

from collections.abc import Iterable
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.framing import resize
from curation.core.images import Pixels

SIDE = 64
TERMS = 12
DESCRIPTOR_BYTES = TERMS * TERMS

Thumbnail = NDArray[np.uint8]  # SIDE x SIDE grey
Descriptors = NDArray[np.int8]  # one a row

_ROW, _COLUMN = np.divmod(np.arange(DESCRIPTOR_BYTES), TERMS)
_BASIS = np.cos(np.pi * np.outer(np.arange(TERMS), np.arange(SIDE) + 0.5) / SIDE)
_BASIS[0] /= np.sqrt(2)
_FREQUENCY = np.hypot(_ROW, _COLUMN)  # without it, lighting and the oval of the face drown everything else
ODD = _COLUMN % 2 == 1  # the terms whose sign a mirror flips
_CENTRE = np.s_[8:-8, 8:-8]
_ALIGNMENT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)


def thumbnail(region: Pixels) -> Thumbnail:
    return resize(cast(Pixels, cv2.cvtColor(region, cv2.COLOR_RGB2GRAY)), SIDE, SIDE)


def describe(grey: Thumbnail) -> bytes:
    """The lowest cosine terms, each times its frequency, as signed bytes. All zero for a blank picture."""
    terms = (_BASIS @ grey @ _BASIS.T).ravel() * _FREQUENCY
    peak = np.abs(terms).max()
    return bytes(DESCRIPTOR_BYTES) if peak < 1 else np.rint(terms * (127 / peak)).astype(np.int8).tobytes()


def stack(descriptors: Iterable[bytes]) -> Descriptors:
    return np.frombuffer(b"".join(descriptors), np.int8).reshape(-1, DESCRIPTOR_BYTES)


def similarities(a: Descriptors, b: Descriptors) -> NDArray[np.float32]:
    """The cosine of each of `a` with each of `b` or with its mirror image, whichever is closer.

    The products are of small integers, so they are exact however the linear algebra library shares out the work.
    """
    x, y = a.astype(np.float32), b.astype(np.float32)
    cosines = x[:, ODD] @ y[:, ODD].T
    np.abs(cosines, out=cosines)
    cosines += x[:, ~ODD] @ y[:, ~ODD].T
    cosines *= inverse_lengths(x)[:, None]
    cosines *= inverse_lengths(y)
    return cosines


def inverse_lengths(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(1 / np.sqrt(np.einsum("ij,ij->i", rows, rows).clip(1)))


def detail_correlation(a: Thumbnail, b: Thumbnail) -> float:
    """Align `b`, mirrored if that is closer, to `a`, and correlate their band-passed detail away from the edges."""
    first, second = a.astype(np.float32), b.astype(np.float32)
    odd_a, odd_b = stack([describe(a), describe(b)])[:, ODD].astype(np.float32)
    if odd_a @ odd_b < 0:
        second = np.ascontiguousarray(second[:, ::-1])
    try:
        _, warp = cv2.findTransformECC(first, second, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, _ALIGNMENT)
    except cv2.error:  # it does not converge on unrelated pictures
        return 0.0
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpAffine(second, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return float(cv2.matchTemplate(_detail(first), _detail(aligned), cv2.TM_CCOEFF_NORMED)[0, 0])


def _detail(grey: cv2.typing.MatLike) -> cv2.typing.MatLike:
    return cv2.subtract(cv2.GaussianBlur(grey, (0, 0), 0.8), cv2.GaussianBlur(grey, (0, 0), 2.5))[_CENTRE]
