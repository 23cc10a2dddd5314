"""The verdict on a pair of pictures."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from curation.core.images import Picture
from curation.core.schema import Kind
from curation.core.vision import matching
from curation.core.vision.framing import Preprocessing
from curation.steps.pictures import SourceFile

# Least scores. Two people's aligned faces reach about 0.87, and their bodies about 0.8.
SIMILAR = 0.89
SIMILAR_BODY = 0.83
SIMILAR_IN_MOST = 0.96
COPY = 0.95
# A watermark lowers a copy's score, but changes no patch as much as other clothes do.
MARKED_COPY = 0.925
MARKED_PATCH = 2
# Two frames of a still camera share nearly all their detail, so a body or a scene must also agree
# in every patch.
STILL_CAMERA_COPY = 0.98
STILL_CAMERA_PATCH = 0.35

_ENOUGH = Preprocessing(128, 128, "stretch")  # for a thumbnail, so a large JPEG is decoded smaller

Verdict = tuple[str | None, float]


class Pair(NamedTuple):
    a: SourceFile
    b: SourceFile
    warp: matching.Warp | None
    """How their descriptors lined up, if they had to be aligned."""


def verify(kind: Kind, pairs: Sequence[Pair]) -> list[Verdict]:
    """`copy`, `similar` or None for each pair, with its score."""
    thumbnail = cache(thumbnail_of)
    likenesses = [matching.compare(thumbnail(a), thumbnail(b), warp) for a, b, warp in pairs]
    return [(_match(kind, likeness), round(likeness.score, 4)) for likeness in likenesses]


def thumbnail_of(file: SourceFile) -> matching.Thumbnail:
    region = _ENOUGH.region(Picture(file.read()), file.crop)
    return matching.thumbnail(region, whole=file.crop is None)


def _match(kind: Kind, likeness: matching.Likeness) -> str | None:
    if kind == "face":
        is_copy = likeness.score >= (MARKED_COPY if likeness.worst_patch <= MARKED_PATCH else COPY)
    else:
        is_copy = likeness.score >= STILL_CAMERA_COPY and likeness.worst_patch <= STILL_CAMERA_PATCH
    if is_copy:
        return "copy"
    least = SIMILAR_BODY if kind == "body" else SIMILAR
    if likeness.score >= least or likeness.most >= SIMILAR_IN_MOST:
        return "similar"
    return None
