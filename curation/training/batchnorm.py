"""Batch norms for pretrained networks that were published with theirs folded in."""

from typing import Any

import torch
from torch import Tensor, nn


def calibrate(network: nn.Module, images: Tensor) -> None:
    """Give each batch norm these pictures' statistics without changing what it computes.

    Otherwise the first step in training mode would normalise every layer anew, and wreck the
    pretrained model.
    """

    def adopt(norm: Any, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
        slope = norm.weight / (norm.running_var + norm.eps).sqrt()
        norm.bias += slope * (mean - norm.running_mean)
        norm.weight.copy_(slope * (variance + norm.eps).sqrt())
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance)

    run_with_hook(network, images, nn.BatchNorm2d, adopt)


def run_with_hook(network: nn.Module, images: Tensor, types: Any, hook: Any) -> None:
    """Run the network once, and call the hook before each layer of these types."""
    handles = [
        module.register_forward_pre_hook(hook)
        for module in network.modules()
        if isinstance(module, types)
    ]
    with torch.no_grad():
        network.eval()(images)
    for handle in handles:
        handle.remove()
