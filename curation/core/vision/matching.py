"""Telling whether two pictures are one photo.

Aligned faces all look alike to a perceptual hash. So a coarse descriptor only proposes pairs, and each pair is then
aligned and compared on its fine detail, which two photos do not share even when they show one person.
"""

from collections.abc import Iterable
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
EVEN = np.s_[..., : DESCRIPTOR_BYTES // 2]
ODD = np.s_[..., DESCRIPTOR_BYTES // 2 :]  # the terms whose sign a mirror flips

Thumbnail = NDArray[np.uint8]  # SIDE x SIDE grey
Descriptors = NDArray[np.int8]  # one a row
Grey = cv2.typing.MatLike

_PLACES = (np.arange(SIDE) + 0.5) / SIDE
_TAPER = np.sqrt(
    np.sin(np.pi * _PLACES)
)  # copies differ most at the edges: black wedges, captions, a looser crop
_BASIS = np.cos(np.pi * np.outer(np.arange(TERMS), _PLACES)) * _TAPER
_BASIS[0] /= np.sqrt(2)
_OF_FLAT = np.outer(_BASIS.sum(axis=1), _BASIS.sum(axis=1))
_FREQUENCY = np.hypot(
    *np.mgrid[:TERMS, :TERMS]
)  # without it, lighting and the oval of the face drown all else
_EVEN_FIRST = np.argsort(np.arange(DESCRIPTOR_BYTES) % 2, kind="stable")

_EDGE = 8
_CENTRE = np.s_[_EDGE:-_EDGE, _EDGE:-_EDGE]
_ALIGNMENT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)


def thumbnail(region: Pixels) -> Thumbnail:
    return resize(cast(Pixels, cv2.cvtColor(region, cv2.COLOR_RGB2GRAY)), SIDE, SIDE)


def describe(grey: Thumbnail) -> bytes:
    """The lowest cosine terms, each times its frequency, as signed bytes of one length. Zero for a blank picture."""
    terms = _BASIS @ grey @ _BASIS.T
    terms = ((terms - _OF_FLAT * (terms[0, 0] / _OF_FLAT[0, 0])) * _FREQUENCY).ravel()[_EVEN_FIRST]
    energy = terms @ terms
    return (
        bytes(DESCRIPTOR_BYTES)
        if energy < 1
        else np.rint(terms * np.sqrt(UNIT / energy)).astype(np.int8).tobytes()
    )


def stack(descriptors: Iterable[bytes]) -> Descriptors:
    return np.frombuffer(b"".join(descriptors), np.int8).reshape(-1, DESCRIPTOR_BYTES)


def products(a: Descriptors, b: Descriptors) -> NDArray[np.float32]:
    """`UNIT` times the cosine of each of `a` with each of `b` or with its mirror image, whichever is closer.

    These are sums of small integers, so they are exact however the linear algebra library shares out the work.
    """
    x, y = a.astype(np.float32), b.astype(np.float32)
    result = x[ODD] @ y[ODD].T
    np.abs(result, out=result)
    result += x[EVEN] @ y[EVEN].T
    return result


class Likeness(NamedTuple):
    score: float
    """The correlation of fine detail away from the edges."""
    worst_patch: float
    """How far the pictures differ where they differ most, as a share of their contrast."""


def compare(a: Thumbnail, b: Thumbnail) -> Likeness:
    """Align `b`, or its mirror image, to `a`, and compare them."""
    odd_a, odd_b = stack([describe(a), describe(b)])[ODD].astype(np.float32)
    lean = (
        odd_a @ odd_b / UNIT
    )  # near zero for a symmetric picture, where both ways are worth a try
    ways = [way for way, likely in ((b, lean > -0.03), (b[:, ::-1], lean < 0.03)) if likely]
    return max(_compare(a.astype(np.float32), way.astype(np.float32)) for way in ways)


def _compare(a: Grey, b: Grey) -> Likeness:
    warp: Grey = np.array([[1, 0, _EDGE], [0, 1, _EDGE]], np.float32)
    try:
        template, no_mask = _band(a, 1.2, 4)[_CENTRE].copy(), cast(Grey, None)
        _, warp = cv2.findTransformECC(
            template, _band(b, 1.2, 4), warp, cv2.MOTION_AFFINE, _ALIGNMENT, no_mask, 1
        )
    except cv2.error:  # it does not converge on unrelated pictures
        return Likeness(0, 1)
    warp[:, 2] = warp[:, 2] - warp[:, :2] @ (_EDGE, _EDGE)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    b = cv2.warpAffine(b, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    score = _correlation(detail_a := _detail(a), detail_b := _detail(b))
    if score < 0.8:
        return Likeness(score, 1)
    # A copy that was once small has lost detail, so each is also tried softened.
    score = max(
        score,
        _correlation(_detail(_blur(a, 1)), detail_b),
        _correlation(detail_a, _detail(_blur(b, 1))),
    )
    difference = _blur(cv2.subtract(_standardised(a), _standardised(b)), 1)
    return Likeness(score, float(np.abs(difference[2:-2, 2:-2]).max()))


def _blur(grey: Grey, sigma: float) -> Grey:
    return cv2.GaussianBlur(grey, (0, 0), sigma)


def _band(grey: Grey, fine: float, coarse: float) -> Grey:
    return cv2.subtract(_blur(grey, fine), _blur(grey, coarse))


def _detail(grey: Grey) -> Grey:
    """Band-passed detail over its local strength, so that neither a tone curve nor a watermark outweighs the rest."""
    band = _band(grey, 0.8, 2.5)
    strength = np.sqrt(_blur(cv2.multiply(band, band), 4))[_CENTRE]
    return np.asarray(band[_CENTRE] / (strength + strength.mean() / 2 + 1e-3))


def _standardised(grey: Grey) -> Grey:
    mean, deviation = cv2.meanStdDev(grey)
    return np.asarray((grey - mean.item()) / (deviation.item() + 1e-3))


def _correlation(a: Grey, b: Grey) -> float:
    x, y = (np.ravel(grey - grey.mean()).astype(float) for grey in (a, b))
    return float(x @ y / np.sqrt((x @ x) * (y @ y) + 1e-9))
