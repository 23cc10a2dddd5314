"""YOLOX's loss for one class, over a whole batch at once.

No shape here depends on a tensor's values, so a GPU never has to wait for the host to read one.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_BOX_WEIGHT = 5
_RADIUS = 1.5  # strides from a box's centre, within which a cell may be assigned to it
_MOST_CELLS = 10  # that one box can get
_OVERLAP_COST = 3
_LARGEST_LOG_SIZE = 10


class Truth(NamedTuple):
    xyxy: Tensor
    """Pictures x boxes x 4, padded with boxes that have no area."""
    unknown: Tensor
    """Pictures x cells: where a cell without a box need not be background."""


class Assignment(NamedTuple):
    """Each is pictures x cells."""

    has_box: Tensor
    box: Tensor
    """The number of the cell's box, where it has one."""


def detection_loss(logits: Tensor, cells: Tensor, truth: Truth) -> Tensor:
    """The loss for each cell that has a box, as YOLOX's makers define it.

    Args:
        logits: Pictures x cells x (box, objectness, class), before any sigmoid.
        cells: The column, row and stride of each cell.
        truth: The boxes of this class.
    """
    predicted = _boxes(logits, cells)
    objectness = logits[..., 4]
    class_logits = logits[..., 5]
    with torch.no_grad():
        scores = objectness.sigmoid() * class_logits.sigmoid()
        has_box, box = assign(predicted, scores, cells, truth.xyxy)
    overlap = _overlap(predicted, truth.xyxy.take_along_dim(box[..., None], dim=1))

    box_loss = _BOX_WEIGHT * (1 - overlap.square())
    class_loss = _cross_entropy(class_logits, overlap.detach())
    object_loss = _cross_entropy(objectness, has_box.float())
    is_known = has_box | ~truth.unknown
    total = ((box_loss + class_loss) * has_box + object_loss * is_known).sum()
    return total / has_box.sum().clamp(min=1)


def assign(predicted: Tensor, scores: Tensor, cells: Tensor, xyxy: Tensor) -> Assignment:
    """SimOTA: each box takes the cells near its centre that predict it best.

    The better the predictions overlap it, the more cells it takes. A cell that two boxes take goes
    to the box that it predicts best.
    """
    is_near = _near_centres(xyxy, cells)  # pictures x boxes x cells
    overlaps = _overlap(xyxy[:, :, None], predicted[:, None])
    overlaps *= is_near.any(dim=1, keepdim=True)
    score_costs = -scores.log().clamp(min=-200) / 2
    costs = score_costs[:, None] - _OVERLAP_COST * (overlaps + 1e-8).log()
    costs.masked_fill_(~is_near, torch.inf)

    most = min(_MOST_CELLS, len(cells))
    wanted = overlaps.topk(most).values.sum(dim=2, keepdim=True).floor().clamp(min=1)
    lowest_costs, best_cells = costs.topk(most, largest=False)
    is_taken = (torch.arange(most, device=cells.device) < wanted) & lowest_costs.isfinite()

    numbers = torch.arange(xyxy.shape[1], device=cells.device)[:, None]
    best_cells = best_cells.flatten(1)
    nothing = torch.zeros_like(scores, dtype=torch.int64)
    takers = nothing.scatter_add(1, best_cells, is_taken.long().flatten(1))
    only_taker = nothing.scatter_add(1, best_cells, (is_taken * numbers).flatten(1))
    return Assignment(takers > 0, torch.where(takers > 1, costs.min(dim=1).indices, only_taker))


def _near_centres(xyxy: Tensor, cells: Tensor) -> Tensor:
    """Pictures x boxes x cells. No cell is near a box that only pads."""
    strides = cells[:, 2]
    centres = (xyxy[..., :2] + xyxy[..., 2:]) / 2
    across = (centres[..., :1] - (cells[:, 0] + 0.5) * strides).abs()
    down = (centres[..., 1:] - (cells[:, 1] + 0.5) * strides).abs()
    has_area = (xyxy[..., 2:] > xyxy[..., :2]).all(dim=2, keepdim=True)
    return (torch.maximum(across, down) < _RADIUS * strides) & has_area


def _boxes(logits: Tensor, cells: Tensor) -> Tensor:
    """The box that each cell predicts, as left, top, right and bottom in pixels."""
    strides = cells[:, 2:]
    centres = (logits[..., :2] + cells[:, :2]) * strides
    halves = logits[..., 2:4].clamp(max=_LARGEST_LOG_SIZE).exp() * strides / 2
    return torch.cat([centres - halves, centres + halves], dim=2)


def _overlap(a: Tensor, b: Tensor) -> Tensor:
    """The intersection over union of boxes whose shapes broadcast."""
    a_left, a_top, a_right, a_bottom = a.movedim(-1, 0).contiguous()
    b_left, b_top, b_right, b_bottom = b.movedim(-1, 0).contiguous()
    width = torch.minimum(a_right, b_right) - torch.maximum(a_left, b_left)
    height = torch.minimum(a_bottom, b_bottom) - torch.maximum(a_top, b_top)
    shared = width.relu() * height.relu()
    a_area = (a_right - a_left) * (a_bottom - a_top)
    b_area = (b_right - b_left) * (b_bottom - b_top)
    union: Tensor = a_area + b_area - shared
    return torch.div(shared, union.clamp(min=1e-9))


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
