"""The library's YOLOX-nano with two classes, and its backbone as a frozen feature extractor."""

import warnings
from collections.abc import Sequence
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

# The library still uses torch.cuda.amp.
warnings.filterwarnings("ignore", category=FutureWarning, module="yolox")

_DEPTH = 0.33
_WIDTH = 0.25
_SILENT = -20.0  # a logit that no threshold lets through


def nano(settings: TrainSettings, load: bool) -> Any:
    backbone = YoloPafpn(_DEPTH, _WIDTH, depthwise=True)
    network = YoloxModule(backbone, _Head(len(CLASSES), _WIDTH, depthwise=True))
    network.head.decode_in_inference = False  # as the makers export it
    network.head.initialize_biases(0.01)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eps = 1e-3
            # From scratch, the statistics change too fast for a long average.
            module.momentum = 0.05 if settings.pretrained else 0.25
    if load and settings.pretrained:
        advice = "Or name the file with --weights, or add --no-pretrained."
        load_onnx(network, Path(settings.weights or model_path(YOLOX_NANO, advice)))
    return network


class Detector(nn.Module):
    """Maps a training batch to its loss, and pictures to the makers' raw output."""

    outputs = ("output",)
    statistics_rows = 32

    def __init__(self, settings: TrainSettings, load: bool) -> None:
        super().__init__()
        self.network = nano(settings, load)
        self.pretrained = settings.pretrained
        self.network.head.bcewithlog_loss = _IgnoringLoss()

    def take_statistics(self, images: Tensor) -> None:
        if self.pretrained:
            calibrate(self.network, images)

    def forward(self, batch: Batch | Tensor) -> Tensor | tuple[Tensor]:
        if not isinstance(batch, dict):
            return (self.network(batch),)
        self._silence(batch["never_labelled"])
        images = batch["image"].contiguous(memory_format=torch.channels_last)
        features = [level.float() for level in self.network.backbone(images)]
        self.network.head.bcewithlog_loss.ignored = batch["ignored"]
        self.network.head.bcewithlog_loss.labelled = batch["labelled"]
        # Half precision is too coarse for pixel coordinates.
        with torch.autocast(images.device.type, enabled=False):
            loss: Tensor = self.network.head(features, batch["targets"], images)[0]
        return loss

    def _silence(self, classes: Sequence[int]) -> None:
        """Switch off the classes that no picture labels, whose scores would be noise."""
        with torch.no_grad():
            for level in self.network.head.cls_preds:
                for label in classes:
                    level.weight[label] = 0
                    level.bias[label] = _SILENT


class _Head(YoloxHead):  # type: ignore[misc]
    """The library's head, which also shows its loss the class logits of every cell."""

    def get_losses(self, *arguments: Any, **options: Any) -> Any:
        outputs = arguments[5]  # pictures x cells x (box, objectness, classes)
        self.bcewithlog_loss.class_logits = outputs[:, :, 5:]
        try:
            return super().get_losses(*arguments, **options)
        finally:
            del self.bcewithlog_loss.class_logits  # a model that holds a graph cannot be copied


class _IgnoringLoss(nn.Module):
    """The library's cross-entropy, except where a cell without a box need not be background.

    That is so in an ignored region, and everywhere in a picture that labels only one class.
    """

    ignored: Tensor  # pictures x cells
    labelled: Tensor  # pictures x classes
    class_logits: Tensor  # pictures x cells x classes

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        is_objectness = logits.shape[1] == 1
        if not is_objectness:  # the class of a cell that has a box
            return loss
        cells = self.ignored.shape
        loss = loss.view(cells)
        has_no_box = targets.view(cells) == 0
        partly_labelled = ~self.labelled.all(dim=1, keepdim=True)
        if partly_labelled.any():
            absence = self._absence_loss(logits.view(cells))
            loss = torch.where(has_no_box & partly_labelled, absence, loss)
        return loss.masked_fill(has_no_box & self.ignored, 0)

    def _absence_loss(self, objectness_logits: Tensor) -> Tensor:
        """The loss of each cell if all that is known is that no labelled class is there.

        A score is the objectness times the class's probability. Both classes share the
        objectness, so only the labelled class's own factor is pushed down.
        """
        objectness = objectness_logits.detach()[..., None]
        classes = self.class_logits
        # The logarithm of 1 - score, which is (1 - objectness) + objectness * (1 - probability).
        log_absent = torch.logaddexp(
            functional.logsigmoid(-objectness),
            functional.logsigmoid(objectness) + functional.logsigmoid(-classes),
        )
        return -(log_absent * self.labelled[:, None]).sum(dim=2)


class FrozenBackbone(nn.Module):
    """The first features that YOLOX's backbone gives its neck: 64 channels, at a stride of 8."""

    def __init__(self, settings: TrainSettings, load: bool) -> None:
        super().__init__()
        darknet = nano(settings, load).backbone.backbone
        self.stages = nn.Sequential(darknet.stem, darknet.dark2, darknet.dark3)
        self.stages.requires_grad_(not settings.pretrained)

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.stages(images)
        return features
