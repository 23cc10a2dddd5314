"""What an age model knows of its own error: a distribution over the years, and an interval."""

import math

import torch
from torch import Tensor, nn

from curation.core.formats.modelcard import INTERVAL_SHARE
from curation.training.ages import quantile

FEWEST_ROWS = 20  # to calibrate on; 90% of fewer says next to nothing
_TAIL = (1 - INTERVAL_SHARE) / 2
_TEMPERATURES = (0.25, 16.0)
_HALVINGS = 14


class Spread(nn.Module):
    """From the years' logits to their probabilities, and the interval that holds the middle 90%."""

    temperature: Tensor

    def __init__(self, temperature: float = 1) -> None:
        super().__init__()
        self.register_buffer("temperature", torch.tensor(float(temperature)))

    def forward(self, logits: Tensor, age: Tensor) -> tuple[Tensor, Tensor]:
        chances = (logits / self.temperature).softmax(1)
        low = torch.minimum(quantile(chances, _TAIL), age)
        high = torch.maximum(quantile(chances, 1 - _TAIL), age)
        return torch.stack([low, high], dim=1), chances


def calibrated(logits: Tensor, age: Tensor, truth: Tensor) -> Spread:
    """The sharpest spread whose interval holds the true age of 90% of new rows like these.

    That takes a little more than 90% of these rows, by the rule of split conformal prediction.
    """
    needed = math.ceil(INTERVAL_SHARE * (len(truth) + 1))
    too_sharp, enough = _TEMPERATURES
    for _ in range(_HALVINGS):
        middle = math.sqrt(too_sharp * enough)
        low, high = Spread(middle)(logits, age)[0].T
        if ((low <= truth) & (truth <= high)).sum() >= needed:
            enough = middle
        else:
            too_sharp = middle
    return Spread(enough)
