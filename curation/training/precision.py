"""Mixed precision, where the device has instructions for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn


def half_type(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this device computes faster than float32, if there is one."""
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bfloat16 else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return None


@contextmanager
def mixed(model: nn.Module, device: torch.device, half: torch.dtype | None) -> Iterator[None]:
    """Run the model in the type `half` inside the block, or as it is if that is None.

    On a CPU, strided depthwise convolutions stay in float32: oneDNN has no fast bfloat16 gradient
    for them, and takes a hundred times as long.
    """
    if half is None:
        yield
        return
    slow = [layer for layer in model.modules() if device.type == "cpu" and _is_slow(layer)]
    for layer in slow:
        layer.forward = partial(_in_float32, layer.forward)
    try:
        with torch.autocast(device.type, half):
            yield
    finally:
        for layer in slow:
            del layer.forward


def _is_slow(layer: nn.Module) -> bool:
    is_grouped = isinstance(layer, nn.Conv2d) and layer.groups > 1
    return is_grouped and layer.stride != (1, 1)


def _in_float32(forward: Callable[[Tensor], Tensor], features: Tensor) -> Tensor:
    if not features.requires_grad:
        return forward(features)
    with torch.autocast("cpu", enabled=False):
        return forward(features.float())
