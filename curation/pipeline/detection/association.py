"""Which head belongs to which body."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment

from curation.core.predict_settings import Association
from curation.core.vision.boxes import Boxes, areas, as_boxes, centres, intersections, sizes
from curation.core.vision.faces import Face
from curation.pipeline.detection.detections import Detection, Part
from curation.pipeline.detection.detector import ScoredBoxes

MIN_INSIDE = 0.5  # the share of a head that must lie inside its body
_USUAL_HEADS_TALL = 7.5  # a whole body; a smaller head is likelier that of someone behind it
_MAX_HEADS_TALL = 12
_SCORE_WEIGHT = 0.7  # a faint box often straddles two people, and must not take the head of either


def paired(
    heads: ScoredBoxes, faces: Sequence[Face | None], bodies: ScoredBoxes, method: Association
) -> list[Detection]:
    """Each head with its face and its body, if it has them, and then the bodies left over."""
    pairs = associate(heads.xyxy, bodies.xyxy, method, bodies.scores)
    body_parts = _parts(bodies)
    body_of = {head: body_parts[body] for head, body in pairs}
    with_head = [
        Detection(head, body_of.get(index, Part()), faces[index])
        for index, head in enumerate(_parts(heads))
    ]
    return with_head + [Detection(Part(), body) for body in _left_over(body_parts, pairs)]


def doubtful_detections(bodies: ScoredBoxes, others: list[Detection]) -> list[Detection]:
    """Bodies under the minimum score, but for those whose person was found by the head."""
    lone_heads = as_boxes([each.xyxy for each in others if not each.body.xyxy])
    left_over = _left_over(_parts(bodies), associate(lone_heads, bodies.xyxy))
    return [Detection(Part(), body, is_doubtful=True) for body in left_over]


def associate(
    heads_xyxy: Boxes,
    bodies_xyxy: Boxes,
    method: Association = "one-to-one",
    body_scores: ArrayLike = 0,
) -> list[tuple[int, int]]:
    """Pairs of a head's and a body's index, by how much of the head lies inside the body.

    With `thesis` (its Algorithm 3) each head takes its best body, so one body can get several.
    """
    if not len(heads_xyxy) or not len(bodies_xyxy):
        return []
    head_areas = areas(heads_xyxy)[:, None]
    inside = intersections(heads_xyxy, bodies_xyxy) / head_areas.clip(1e-6)
    if method == "thesis":
        return [(head, int(row.argmax())) for head, row in enumerate(inside) if row.max() > 0]
    # In a crowd a head lies wholly inside several bodies. Its place and size decide.
    distances = np.linalg.norm(
        _top_middles(heads_xyxy)[:, None] - _top_middles(bodies_xyxy), axis=2
    )
    nearness = 1 / (1 + distances / np.sqrt(head_areas.clip(1)))
    heads_tall = sizes(bodies_xyxy)[:, 1] / sizes(heads_xyxy)[:, 1:].clip(1)
    smallness = np.log((heads_tall / _USUAL_HEADS_TALL).clip(1))
    merit = inside + nearness - smallness + np.multiply(_SCORE_WEIGHT, body_scores)
    match = np.where((inside >= MIN_INSIDE) & (heads_tall <= _MAX_HEADS_TALL), merit, 0)
    heads, bodies = linear_sum_assignment(match, maximize=True)
    pairs = zip(heads.tolist(), bodies.tolist(), strict=True)
    return [(head, body) for head, body in pairs if match[head, body] > 0]


def _top_middles(xyxy: Boxes) -> NDArray[np.float32]:
    return np.column_stack([centres(xyxy)[:, 0], xyxy[:, 1]])


def _left_over(bodies: list[Part], pairs: list[tuple[int, int]]) -> list[Part]:
    taken = {body for _, body in pairs}
    return [body for index, body in enumerate(bodies) if index not in taken]


def _parts(boxes: ScoredBoxes) -> list[Part]:
    parts = []
    for xyxy, score in zip(boxes.xyxy.tolist(), boxes.scores.tolist(), strict=True):
        left, top, right, bottom = (round(edge, 1) for edge in xyxy)
        parts.append(Part((left, top, right, bottom), round(score, 3)))
    return parts
