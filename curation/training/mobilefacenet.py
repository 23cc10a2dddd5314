"""A backbone that starts from the face embedder's weights, less the layers that give an embedding.

A network that has learnt to tell faces apart already sees what age and gender are read from, which
one trained on ImageNet has yet to learn.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import torch
from torch import Tensor, nn

from curation.core.downloads import model_path
from curation.core.errors import DataError
from curation.core.vision import embeddings

FEATURES = 512
# Each stage's stride, the channels inside its first block, its width, and its number of blocks.
_STAGES = ((4, 128, 64, 5), (8, 256, 128, 7), (16, 512, 128, 3))
_STEM_STRIDE = 2
_STEM_WIDTH = 64
_WITHOUT_IT = "Or start from ImageNet's weights, with --model mobilenetv2."

Constants = Iterator[Tensor]


class Activation(nn.LeakyReLU):
    """The embedder's PReLU with its one slope held fixed, which halves the cost of its gradient."""

    slope: Tensor

    def __init__(self) -> None:
        super().__init__(0.25)
        self.register_buffer("slope", torch.tensor(self.negative_slope))
        self.register_load_state_dict_post_hook(Activation.use_slope)  # type: ignore[no-untyped-call]

    def use_slope(self, _: Any = None) -> None:
        self.negative_slope = float(self.slope)
        self.inplace = self.negative_slope > 0  # else the gradient needs the input


class Unit(nn.Module):
    """A convolution, with a batch norm if it is to learn fast, and its activation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        normalised: bool = False,
        linear: bool = False,
    ) -> None:
        super().__init__()
        groups = inputs if kernel > 1 and inputs == outputs else 1
        self.convolution = nn.Conv2d(
            inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=not normalised
        )
        self.norm = nn.BatchNorm2d(outputs) if normalised else None
        self.activation = None if linear else Activation()

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.children():
            features = layer(features)
        return features

    def load(self, constants: Constants) -> None:
        weight = next(constants).reshape(self.convolution.weight.shape)
        bias = next(constants).flatten()
        if self.norm:
            # The file has its batch norms folded in. With all filters of one length again, one
            # learning rate suits them all.
            lengths = weight.flatten(1).norm(dim=1).clamp(min=1e-4)
            self.convolution.weight.copy_(weight / lengths[:, None, None, None])
            self.norm.weight.copy_(lengths * (1 + self.norm.eps) ** 0.5)
            self.norm.bias.copy_(bias)
        else:
            self.convolution.load_state_dict({"weight": weight, "bias": bias})
        if self.activation:
            self.activation.load_state_dict({"slope": next(constants).reshape(())})


class Block(nn.Module):
    """An inverted residual block with squeeze and excitation.

    `input_learns` is for its first two layers, which read the finer map that the block is given.
    """

    def __init__(
        self, inputs: int, inner: int, outputs: int, stride: int, learns: bool, input_learns: bool
    ) -> None:
        super().__init__()
        self.is_residual = stride == 1
        self.body = nn.Sequential(
            Unit(inputs, inner, normalised=input_learns),
            Unit(inner, inner, 3, stride, normalised=input_learns),
            Unit(inner, outputs, normalised=learns, linear=True),
        )
        self.gate = nn.Sequential(
            Unit(outputs, outputs // 8), Unit(outputs // 8, outputs, linear=True)
        )
        self.requires_grad_(learns)
        self.body[:2].requires_grad_(input_learns)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.body(features)
        gate: Tensor = self.gate(change.mean((2, 3), keepdim=True)).sigmoid()
        return torch.addcmul(features, change, gate) if self.is_residual else change * gate


class MobileFaceNet(nn.Module):
    """From BGR pictures of 0 to 255 to `FEATURES` numbers. Stages up to `freeze` do not learn."""

    scale: Tensor
    offset: Tensor

    def __init__(self, freeze: int) -> None:
        super().__init__()
        self.register_buffer("scale", torch.full((1, 3, 1, 1), 1 / 64))
        self.register_buffer("offset", torch.full((1, 3, 1, 1), -2.0))
        stem_learns = freeze < _STEM_STRIDE
        stem = nn.Sequential(
            Unit(3, _STEM_WIDTH, 3, _STEM_STRIDE, normalised=stem_learns),
            Unit(_STEM_WIDTH, _STEM_WIDTH, 3, normalised=stem_learns),
        )
        layers: list[nn.Module] = [stem.requires_grad_(stem_learns)]
        inputs = _STEM_WIDTH
        for stride, first_inner, width, count in _STAGES:
            learns = freeze < stride
            layers.append(Block(inputs, first_inner, width, 2, learns, freeze < stride // 2))
            layers += [Block(width, 2 * width, width, 1, learns, learns) for _ in range(count - 1)]
            inputs = width
        self.layers = nn.Sequential(*layers, Unit(inputs, FEATURES, normalised=True))
        self.norm = nn.BatchNorm1d(FEATURES)

    def forward(self, images: Tensor) -> Tensor:
        pooled = self.layers(images * self.scale + self.offset).mean((2, 3))
        features: Tensor = self.norm(pooled.float())
        return features

    @torch.no_grad()
    def load_embedder(self) -> None:
        """Take the weights of the face embedder, which is downloaded if need be."""
        graph = model_path(embeddings.GRAPH, _WITHOUT_IT)
        weights = model_path(embeddings.WEIGHTS, _WITHOUT_IT)
        constants = _constants(graph, weights)
        try:
            self.scale.copy_(next(constants))
            self.offset.copy_(next(constants))
            for unit in self.modules():
                if isinstance(unit, Unit):
                    unit.load(constants)
        except (ElementTree.ParseError, StopIteration, KeyError, ValueError, RuntimeError) as error:
            raise DataError(
                f"{graph} and {weights.name} are damaged, or are not Intel's float16 files. "
                f"Delete them, and they are downloaded again. {_WITHOUT_IT}"
            ) from error


def _constants(graph: Path, weights: Path) -> Constants:
    """The numbers of an OpenVINO model in float16, in the order in which its layers use them."""
    content = weights.read_bytes()
    for constant in ElementTree.parse(graph).iterfind("layers/layer[@type='Const']/data"):
        start = int(constant.attrib["offset"])
        stored = np.frombuffer(content[start : start + int(constant.attrib["size"])], np.float16)
        shape = [int(side) for side in constant.attrib["shape"].split(",")]
        yield torch.from_numpy(stored.astype(np.float32).reshape(shape))
