"""The verdict on a pair of pictures."""

from collections.abc import Sequence
from functools import cache

from curation.core.formats.schema import Kind
from curation.core.images import decode
from curation.core.vision import matching
from curation.core.vision.framing import cut
from curation.steps.pictures import SourceFile

SIMILAR = 0.89
COPY = 0.925
# Two frames of a still camera share nearly all their detail, so a body or a scene must also agree in every patch.
STILL_CAMERA_COPY = 0.98
STILL_CAMERA_PATCH = 0.35

Verdict = tuple[str | None, float]


def verify(kind: Kind, pairs: Sequence[tuple[SourceFile, ...]]) -> list[Verdict]:
    """`copy`, `similar` or None for each pair, with its score."""

    @cache
    def thumbnail(file: SourceFile) -> matching.Thumbnail:
        return matching.thumbnail(cut(decode(file.read()), file.crop))

    return [_verdict(kind, *matching.compare(thumbnail(a), thumbnail(b))) for a, b in pairs]


def _verdict(kind: Kind, score: float, worst_patch: float) -> Verdict:
    is_copy = (
        score >= COPY
        if kind == "face"
        else score >= STILL_CAMERA_COPY and worst_patch <= STILL_CAMERA_PATCH
    )
    return "copy" if is_copy else "similar" if score >= SIMILAR else None, round(score, 4)
