"""The library's YOLOX-nano with two classes, and its backbone as a frozen feature extractor."""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from yolox.models import YoloPafpn, YoloxHead, YoloxModule

from curation.core.downloads import YOLOX_NANO, model_path
from curation.pipeline.yolox import CLASSES
from curation.training.detection.weights import calibrate, load_onnx
from curation.training.reader import Batch
from curation.training.settings import TrainSettings

warnings.filterwarnings(
    "ignore", category=FutureWarning, module="yolox"
)  # its use of torch.cuda.amp


def nano(settings: TrainSettings, load: bool) -> Any:
    depth, width = 0.33, 0.25
    network = YoloxModule(
        YoloPafpn(depth, width, depthwise=True), YoloxHead(len(CLASSES), width, depthwise=True)
    )
    network.head.decode_in_inference = False  # as the makers export it
    network.head.initialize_biases(0.01)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            # From scratch, the statistics change too fast for a long average.
            module.eps, module.momentum = 1e-3, 0.05 if settings.pretrained else 0.25
    if load and settings.pretrained:
        advice = "Or name the file with --weights, or add --no-pretrained."
        load_onnx(network, Path(settings.weights or model_path(YOLOX_NANO, advice)))
    return network


class Detector(nn.Module):
    """In training mode it maps a batch to its loss; otherwise pictures to the makers' raw output."""

    outputs = ("output",)
    statistics_rows = 32

    def __init__(self, settings: TrainSettings, load: bool) -> None:
        super().__init__()
        self.network, self.pretrained = nano(settings, load), settings.pretrained
        self.network.head.bcewithlog_loss = _IgnoringLoss()

    def take_statistics(self, images: Tensor) -> None:
        if self.pretrained:
            calibrate(self.network, images)

    def forward(self, batch: Batch | Tensor) -> Tensor | tuple[Tensor]:
        if not isinstance(batch, dict):
            return (self.network(batch),)
        images = batch["image"].contiguous(memory_format=torch.channels_last)
        features = self.network.backbone(images)
        self.network.head.bcewithlog_loss.ignored = batch["ignored"]
        with torch.autocast(
            images.device.type, enabled=False
        ):  # half precision is too coarse for pixel coordinates
            loss: Tensor = self.network.head(
                [level.float() for level in features], batch["targets"], images
            )[0]
        return loss


class _IgnoringLoss(nn.Module):
    """The library's cross-entropy for objectness and classes, except that an ignored cell is never background."""

    ignored: Tensor  # pictures x cells

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        is_objectness = logits.shape[1] == 1
        return (
            loss.masked_fill(self.ignored.reshape(-1, 1) & (targets == 0), 0)
            if is_objectness
            else loss
        )


class FrozenBackbone(nn.Module):
    """The first level of features that YOLOX's backbone gives its neck: 64 channels, at a stride of 8."""

    def __init__(self, settings: TrainSettings, load: bool) -> None:
        super().__init__()
        darknet = nano(settings, load).backbone.backbone
        self.stages = nn.Sequential(darknet.stem, darknet.dark2, darknet.dark3).requires_grad_(
            not settings.pretrained
        )

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.stages(images)
        return features
