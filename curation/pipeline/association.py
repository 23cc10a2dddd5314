"""Which head belongs to which body."""

from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from curation.core.vision.boxes import Boxes, areas, intersections

Association = Literal["one-to-one", "thesis"]
MIN_IOH = 0.5


def associate(
    heads_xyxy: Boxes, bodies_xyxy: Boxes, method: Association = "one-to-one"
) -> list[tuple[int, int]]:
    """Pairs of a head's and a body's number, by intersection over head.

    `thesis` is the thesis's Algorithm 3: each head takes its best body, so in a crowd one body can get several.
    """
    if not len(heads_xyxy) or not len(bodies_xyxy):
        return []
    ioh = intersections(heads_xyxy, bodies_xyxy) / areas(heads_xyxy).clip(1e-6)[:, None]
    if method == "thesis":
        return [(head, int(row.argmax())) for head, row in enumerate(ioh) if row.max() > 0]
    # In a crowd a head lies wholly inside several bodies. It is the one's whose top middle it is nearest.
    head_tops, body_tops = (
        np.column_stack([(x[:, 0] + x[:, 2]) / 2, x[:, 1]]) for x in (heads_xyxy, bodies_xyxy)
    )
    offset = (
        np.linalg.norm(head_tops[:, None] - body_tops, axis=2)
        / np.sqrt(areas(heads_xyxy).clip(1))[:, None]
    )
    worth = np.where(ioh >= MIN_IOH, ioh + 1 / (1 + offset), 0)
    heads, bodies = linear_sum_assignment(worth, maximize=True)
    return [
        (int(head), int(body))
        for head, body in zip(heads, bodies, strict=True)
        if worth[head, body] > 0
    ]
