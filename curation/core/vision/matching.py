"""Telling whether two pictures are one photo.

Aligned faces all look alike to a perceptual hash. So a coarse descriptor only proposes pairs. Each
pair is then aligned and compared on its fine detail, which two photos do not share even when they
show one person.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.images import Pixels
from curation.core.vision.framing import resize

SIDE = 64
TERMS = 12
DESCRIPTOR_BYTES = TERMS * TERMS
UNIT = 127**2  # a descriptor's product with itself

# A descriptor has first the terms that a mirror keeps, and then those whose sign it flips.
ODD_FROM = DESCRIPTOR_BYTES // 2
ODD = np.s_[..., ODD_FROM:]
MIRROR = np.repeat(np.array([1, -1], np.float32), ODD_FROM)
_EVEN_FIRST = np.argsort(np.arange(DESCRIPTOR_BYTES) % 2, kind="stable")
FREQUENCY = np.hypot(*np.mgrid[:TERMS, :TERMS]).ravel()[_EVEN_FIRST]

BLANK_CONTRAST = 2  # a thumbnail's standard deviation, of 255
BORDER_NOISE = 16  # levels by which compression makes a plain border vary

Thumbnail = NDArray[np.uint8]  # SIDE x SIDE grey
Descriptors = NDArray[np.int8]  # one a row
Grey = cv2.typing.MatLike
Warp = NDArray[np.float32]
"""2 x 3: from a place in one picture to that in another, in sides from their centres."""

_EDGE = 8
_CENTRE = np.s_[_EDGE:-_EDGE, _EDGE:-_EDGE]
_INSIDE_RIM = np.s_[2:-2, 2:-2]
_ALIGNMENT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)
_HOPELESS = 0.6  # a score that softening cannot lift to a match
_AS_IT_IS = np.eye(2, 3, dtype=np.float32)


def thumbnail(region: Pixels, whole: bool = False) -> Thumbnail:
    """A sample's small grey picture. If the region is a `whole` picture, its border is left out."""
    grey = cast(Pixels, cv2.cvtColor(region, cv2.COLOR_RGB2GRAY))
    if whole:
        rows = _inside_border(grey)
        columns = _inside_border(grey[rows].T)
        grey = grey[:, columns]
        grey = grey[_inside_border(grey)]
    return resize(grey, SIDE, SIDE)


def _inside_border(grey: Pixels) -> slice:
    """The rows between any plain bars at the top and the bottom."""
    top = _bar_height(grey)
    bottom = len(grey) - _bar_height(grey[::-1])
    return slice(top, bottom) if bottom - top >= len(grey) / 4 else slice(None)


def _bar_height(grey: Pixels) -> int:
    """How many rows at the top are of one level, if they end in a sharp edge, as no sky does."""
    if np.ptp(grey[0]) > 2 * BORDER_NOISE:
        return 0
    level = int(np.median(grey[0]))
    differs = (grey > min(level + BORDER_NOISE, 255)) | (grey < max(level - BORDER_NOISE, 0))
    shares = differs.mean(axis=1)
    height = int((shares > 0.2).argmax())
    is_sharp = height >= 2 and shares[height : height + 2].max() - shares[height - 2] > 0.5
    return height if is_sharp else 0


def is_blank(grey: Thumbnail) -> bool:
    return bool(cv2.meanStdDev(grey)[1].item() < BLANK_CONTRAST)


def describe(grey: Thumbnail) -> bytes:
    """The `terms` as signed bytes of one length, or zeros for a plain picture."""
    values = terms(grey)
    energy = values @ values
    if energy < 1:
        return bytes(DESCRIPTOR_BYTES)
    return np.rint(values * np.sqrt(UNIT / energy)).astype(np.int8).tobytes()


def terms(grey: NDArray[np.uint8] | NDArray[np.floating]) -> NDArray[np.float64]:
    """The lowest cosine terms of a square picture, or of a stack of them, less their brightness.

    Each is multiplied by its frequency, or lighting and the oval of a face would drown all else.
    """
    basis, of_plain = _basis(grey.shape[-1])
    values = basis @ grey @ basis.T
    values -= of_plain * (values[..., :1, :1] / of_plain[0, 0])
    return np.asarray(values.reshape(*grey.shape[:-2], -1)[..., _EVEN_FIRST] * FREQUENCY)


@cache
def _basis(side: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The cosines, and their terms for a plain picture."""
    places = (np.arange(side) + 0.5) / side
    # Copies differ most at the edges: black wedges, captions, a looser crop.
    taper = np.sqrt(np.sin(np.pi * places))
    basis = np.cos(np.pi * np.outer(np.arange(TERMS), places)) * taper
    basis[0] /= np.sqrt(2)
    return basis, np.outer(basis.sum(axis=1), basis.sum(axis=1))


def stack(descriptors: Iterable[bytes]) -> Descriptors:
    return np.frombuffer(b"".join(descriptors), np.int8).reshape(-1, DESCRIPTOR_BYTES)


class Likeness(NamedTuple):
    score: float
    """The correlation of fine detail away from the edges."""
    worst_patch: float
    """How far the pictures differ where they differ most, as a share of their contrast."""
    most: float = 0
    """The score without the third of the rows that agree least, such as those under a caption."""


def compare(a: Thumbnail, b: Thumbnail, warp: Warp | None = None) -> Likeness:
    """Align `b` to `a`, starting from `warp` or else from `b` and its mirror image, and compare."""
    if warp is not None:
        return _compare(a.astype(np.float32), b.astype(np.float32), warp)
    odd_a, odd_b = stack([describe(a), describe(b)])[ODD].astype(np.float32)
    # Near zero for a symmetric picture, where both ways are worth a try.
    lean = odd_a @ odd_b / UNIT
    ways = [way for way, likely in ((b, lean > -0.03), (b[:, ::-1], lean < 0.03)) if likely]
    return max(compare(a, way, _AS_IT_IS) for way in ways)


def detail_in_place(a: Thumbnail, b: Thumbnail) -> float:
    """The correlation of fine detail over the whole of two pictures, which are not aligned."""
    detail_a = _detail(a.astype(np.float32), _INSIDE_RIM)
    detail_b = _detail(b.astype(np.float32), _INSIDE_RIM)
    return _correlation(detail_a, detail_b)


def _compare(a: Grey, b: Grey, start: Warp) -> Likeness:
    aligned = _aligned(a, b, start)
    if aligned is None:
        return Likeness(0, 1)
    detail_a = _detail(a)
    detail_b = _detail(aligned)
    score = _correlation(detail_a, detail_b)
    if score < _HOPELESS:
        return Likeness(score, 1)
    # A copy that was once small has lost detail, so each is also tried softened.
    score = max(
        score,
        _correlation(_detail(_blur(a, 1)), detail_b),
        _correlation(detail_a, _detail(_blur(aligned, 1))),
    )
    difference = _blur(cv2.subtract(_standardised(a), _standardised(aligned)), 1)
    worst_patch = float(np.abs(difference[2:-2, 2:-2]).max())
    agreeing = np.argsort(np.square(detail_a - detail_b).sum(axis=1))[: len(detail_a) * 2 // 3]
    return Likeness(score, worst_patch, _correlation(detail_a[agreeing], detail_b[agreeing]))


def _aligned(a: Grey, b: Grey, start: Warp) -> Grey | None:
    """`b` under the affine warp that fits it best to the centre of `a`, if there is one."""
    middle = np.full(2, (SIDE - 1) / 2)
    shift = middle + SIDE * start[:, 2] + start[:, :2] @ (_EDGE - middle)
    warp: Grey = np.column_stack([start[:, :2], shift]).astype(np.float32)
    template = _band(a, 1.2, 4)[_CENTRE].copy()
    no_mask = cast(Grey, None)
    try:
        _, warp = cv2.findTransformECC(
            template, _band(b, 1.2, 4), warp, cv2.MOTION_AFFINE, _ALIGNMENT, no_mask, 1
        )
    except cv2.error:  # it does not converge on unrelated pictures
        return None
    warp[:, 2] = warp[:, 2] - warp[:, :2] @ (_EDGE, _EDGE)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(b, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _blur(grey: Grey, sigma: float) -> Grey:
    return cv2.GaussianBlur(grey, (0, 0), sigma)


def _band(grey: Grey, fine: float, coarse: float) -> Grey:
    return cv2.subtract(_blur(grey, fine), _blur(grey, coarse))


def _detail(grey: Grey, part: tuple[slice, slice] = _CENTRE) -> Grey:
    """Fine detail over its local strength, so that no tone curve or watermark outweighs it."""
    band = _band(grey, 0.8, 2.5)
    strength = np.sqrt(_blur(cv2.multiply(band, band), 4))[part]
    return np.asarray(band[part] / (strength + strength.mean() / 2 + 1e-3))


def _standardised(grey: Grey) -> Grey:
    mean, deviation = cv2.meanStdDev(grey)
    return np.asarray((grey - mean.item()) / (deviation.item() + 1e-3))


def _correlation(a: Grey, b: Grey) -> float:
    x = np.ravel(a - a.mean()).astype(float)
    y = np.ravel(b - b.mean()).astype(float)
    return float(x @ y / np.sqrt((x @ x) * (y @ y) + 1e-9))
