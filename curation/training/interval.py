"""What an age model knows of its own error: a distribution over the years, and an interval."""

import logging
import math

import torch
from torch import Tensor, nn

from curation.core.formats.modelcard import INTERVAL_SHARE
from curation.training.ages import quantile

log = logging.getLogger(__name__)

FEWEST_ROWS = 20  # to calibrate on; 90% of fewer says next to nothing
_TAIL = (1 - INTERVAL_SHARE) / 2
# Labels are whole years, and many are the photo's year less that of the birth. So even a child's,
# whose looks leave little doubt, may be a year off.
_MARGIN = 1
_TEMPERATURES = (0.25, 16.0)
_HALVINGS = 14


class Spread(nn.Module):
    """From the years' logits to an interval, and to each year's probability.

    The interval is the middle 90% of a distribution and a margin. That distribution has a
    temperature of its own, as the one that is given out must do without the margin.
    """

    temperature: Tensor
    interval_temperature: Tensor
    margin: Tensor

    def __init__(self, temperature: float = 1, interval_temperature: float = 1) -> None:
        super().__init__()
        self.register_buffer("temperature", torch.tensor(float(temperature)))
        self.register_buffer("interval_temperature", torch.tensor(float(interval_temperature)))
        self.register_buffer("margin", torch.tensor(float(_MARGIN)))

    @property
    def added_years(self) -> int:
        """How far the interval reaches past the usual margin, on either side."""
        return round(float(self.margin)) - _MARGIN

    def forward(self, logits: Tensor, age: Tensor) -> tuple[Tensor, Tensor]:
        interval = _interval(logits / self.interval_temperature, age, self.margin)
        return interval, (logits / self.temperature).softmax(1)


def calibrated(logits: Tensor, age: Tensor, truth: Tensor) -> Spread:
    """The sharpest spread that holds the true age of 90% of new rows like these."""
    # A little more than 90% of these rows, by the rule of split conformal prediction.
    needed = min(math.ceil(INTERVAL_SHARE * (len(truth) + 1)), len(truth))
    spread = Spread(
        temperature=_least_temperature(logits, age, truth, needed, margin=0),
        interval_temperature=_least_temperature(logits, age, truth, needed, _MARGIN),
    )
    # No temperature is enough for a model that is sure of wrong ages.
    low, high = spread(logits, age)[0].T
    years_outside = torch.maximum(low - truth, truth - high).clamp(min=0)
    spread.margin += years_outside.kthvalue(needed).values.ceil()
    if spread.added_years:
        log.warning(
            "The model is so sure of wrong ages that its interval held only %.0f%% of val's, not "
            "%.0f%%. It was widened by %d years on either side. age_distribution stays too narrow.",
            100 * (years_outside == 0).float().mean(),
            100 * INTERVAL_SHARE,
            spread.added_years,
        )
    return spread


def _least_temperature(
    logits: Tensor, age: Tensor, truth: Tensor, needed: int, margin: float
) -> float:
    too_sharp, enough = _TEMPERATURES
    for _ in range(_HALVINGS):
        middle = math.sqrt(too_sharp * enough)
        low, high = _interval(logits / middle, age, margin).T
        if ((low <= truth) & (truth <= high)).sum() >= needed:
            enough = middle
        else:
            too_sharp = middle
    return enough


def _interval(logits: Tensor, age: Tensor, margin: Tensor | float) -> Tensor:
    chances = logits.softmax(1)
    low = torch.minimum(quantile(chances, _TAIL), age) - margin
    high = torch.maximum(quantile(chances, 1 - _TAIL), age) + margin
    return torch.stack([low.clamp(min=0), high], dim=1)
