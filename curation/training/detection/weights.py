"""Starting YOLOX-nano from an ONNX export, which needs no pickle."""

from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor, nn

from curation.core.errors import DataError
from curation.core.scenes import CLASSES
from curation.training.batchnorm import run_with_hook


def load_onnx(backbone: nn.Module, branch: nn.Module, path: Path, label: int) -> None:
    """Copy the file's convolutions, in the order in which they run.

    The branch gets what the file knows of the class `label`. If that is nothing, as the COCO
    weights know no heads, it starts as the file's branch for people.

    The export has folded each batch norm into its convolution. The batch norms here take the bias
    and each filter's length. The function stays the same, and the optimiser meets filters of one
    scale.
    """
    theirs = _convolutions(path)
    ours = _in_running_order(nn.Sequential(backbone, branch))
    shared = sum(isinstance(module, nn.Conv2d) for module in backbone.modules())
    own = len(ours) - shared
    if len(theirs) == shared + len(CLASSES) * own:  # it has a branch for each class
        theirs = theirs[:shared] + theirs[shared + label * own :][:own]
    shapes_fit = len(theirs) == len(ours) and all(
        weight.shape[1:] == conv.weight.shape[1:] and (not norm or len(weight) == conv.out_channels)
        for (weight, _), (conv, norm) in zip(theirs, ours, strict=True)
    )
    if not shapes_fit:
        raise DataError(
            f"{path} is not YOLOX-nano: expected its {len(ours)} convolutions, "
            f"and found {len(theirs)} others."
        )
    with torch.no_grad():
        for (weight, bias), (conv, norm) in zip(theirs, ours, strict=True):
            if len(weight) != conv.out_channels:
                # One layer scores several classes: ours, or COCO's, of which person is the first.
                row = label if len(weight) == len(CLASSES) else 0
                weight = weight[[row]]
                bias = bias[[row]]
            if norm is None:
                conv.weight.copy_(weight)
                conv.bias.copy_(bias)
                continue
            length = weight.flatten(1).norm(dim=1).clamp(min=1e-6)
            conv.weight.copy_(weight / length[:, None, None, None])
            norm.weight.copy_(length * (1 + norm.eps) ** 0.5)
            norm.bias.copy_(bias)


def _convolutions(path: Path) -> list[tuple[Tensor, Tensor]]:
    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False).graph
        values = {
            value.name: torch.tensor(onnx.numpy_helper.to_array(value))
            for value in graph.initializer
        }
        return [
            (values[node.input[1]], values[node.input[2]])
            for node in graph.node
            if node.op_type == "Conv"
        ]
    except (DecodeError, KeyError, IndexError) as error:
        raise DataError(f"{path} is not an ONNX export of YOLOX-nano ({error!r}).") from error


def _in_running_order(network: nn.Module) -> list[tuple[Any, Any]]:
    """Each convolution, with the batch norm after it or None."""
    order: list[tuple[Any, Any]] = []

    def note(module: nn.Module, _: object) -> None:
        if isinstance(module, nn.Conv2d):
            order.append((module, None))
        else:
            conv, _ = order.pop()
            order.append((conv, module))

    run_with_hook(network, torch.zeros(1, 3, 64, 64), nn.Conv2d | nn.BatchNorm2d, note)
    return order
