"""YOLOX-nano with a branch for each class, and its backbone as a frozen feature extractor."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from yolox.models import YoloPafpn, YoloxHead

from curation.core.downloads import YOLOX_NANO, model_path
from curation.core.scenes import CLASSES, PERSON
from curation.core.vision.boxes import STRIDES
from curation.training.batchnorm import calibrate
from curation.training.detection.loss import Truth, detection_loss
from curation.training.detection.weights import load_onnx
from curation.training.machine import memory_format
from curation.training.reader import Batch
from curation.training.settings import TrainSettings

_DEPTH = 0.33
_WIDTH = 0.25
_STAGE_STRIDES = {"stem": 2, "dark2": 4, "dark3": 8, "dark4": 16, "dark5": 32}


class Branch(nn.Module):
    """YOLOX's neck and head: from the backbone's features to one class's logits in each cell."""

    def __init__(self, neck: Any) -> None:
        super().__init__()
        self.neck = neck
        self.head = YoloxHead(1, _WIDTH, depthwise=True)
        self.head.initialize_biases(0.01)

    def forward(self, features: dict[str, Tensor]) -> Tensor:
        """Pictures x cells x (box, objectness, class)."""
        head = self.head
        levels = []
        for level, merged in enumerate(self.neck(features)):
            shared = head.stems[level](merged)
            class_logits = head.cls_preds[level](head.cls_convs[level](shared))
            for_boxes = head.reg_convs[level](shared)
            boxes = head.reg_preds[level](for_boxes)
            objectness = head.obj_preds[level](for_boxes)
            levels.append(torch.cat([boxes, objectness, class_logits], dim=1).flatten(2))
        return torch.cat(levels, dim=2).transpose(1, 2).float()


def nano(settings: TrainSettings, load: bool, name: str = PERSON) -> tuple[Any, Branch]:
    """YOLOX-nano for the class of this name, as its backbone and the rest."""
    neck = YoloPafpn(_DEPTH, _WIDTH, depthwise=True)
    backbone = neck.backbone
    neck.backbone = nn.Identity()
    branch = Branch(neck)
    network = nn.Sequential(backbone, branch)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eps = 1e-3
            # From scratch, the statistics change too fast for a long average.
            module.momentum = 0.05 if settings.pretrained else 0.25
    if load and settings.pretrained:
        advice = "Or name the file with --weights, or add --no-pretrained."
        path = Path(settings.weights or model_path(YOLOX_NANO, advice))
        load_onnx(backbone, branch, path, CLASSES.index(name))
    return backbone, branch


class Detector(nn.Module):
    """Maps a training batch to its loss, and pictures to each class's boxes and scores.

    The classes share only the backbone. So while that is frozen, learning one class changes
    nothing about the other.

    The output has a row for each cell, with six columns for people as the makers export them: a
    box, its objectness and the class's probability. Six more follow if the detector finds heads.
    """

    outputs = ("output",)
    statistics_rows = 32
    side_multiple = STRIDES[-1]

    def __init__(self, settings: TrainSettings, load: bool) -> None:
        super().__init__()
        self.learnt = settings.classes
        self.pretrained = settings.pretrained
        found = [name for name in CLASSES if name in settings.classes + settings.kept_classes]
        networks = {name: nano(settings, load, name) for name in found}
        self.backbone, _ = networks[found[0]]
        self.branches = nn.ModuleDict({name: branch for name, (_, branch) in networks.items()})

        stages = [name for name, stride in _STAGE_STRIDES.items() if stride <= settings.freeze]
        self._frozen = [getattr(self.backbone, name) for name in stages]
        self._frozen += [self.branches[name] for name in settings.kept_classes]
        for module in self._frozen:
            module.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """What is frozen keeps its batch norms' statistics too."""
        super().train(mode)
        for module in self._frozen:
            module.eval()
        return self

    def take_statistics(self, images: Tensor) -> None:
        if self.pretrained:
            calibrate(self, images)

    def start_from(self, parent: Self) -> None:
        """Take another detector's weights. A class that is new starts as its first one."""
        self.backbone.load_state_dict(parent.backbone.state_dict())
        first = next(iter(parent.branches))
        for name, branch in self.branches.items():
            source = parent.branches[name if name in parent.branches else first]
            branch.load_state_dict(source.state_dict())

    def forward(self, batch: Batch | Tensor) -> Tensor | tuple[Tensor]:
        if isinstance(batch, dict):
            return self._loss(batch)
        features = self.backbone(batch)
        columns = [_as_exported(branch(features)) for branch in self.branches.values()]
        if PERSON not in self.branches:
            columns.insert(0, torch.zeros_like(columns[0]))
        return (torch.cat(columns, dim=2),)

    def _loss(self, batch: Batch) -> Tensor:
        layout = memory_format(self, batch["image"].device)
        images = batch["image"].contiguous(memory_format=layout)
        features = self.backbone(images)
        losses = []
        for name in self.learnt:
            truth = Truth(batch[f"{name}_xyxy"], batch[f"{name}_unknown"])
            losses.append(detection_loss(self.branches[name](features), batch["cells"], truth))
        return torch.stack(losses).mean()


def _as_exported(logits: Tensor) -> Tensor:
    return torch.cat([logits[..., :4], logits[..., 4:].sigmoid()], dim=2)


class FrozenBackbone(nn.Module):
    """The first features that YOLOX's backbone gives its neck: 64 channels, at a stride of 8."""

    def __init__(self, settings: TrainSettings, load: bool) -> None:
        super().__init__()
        darknet, _ = nano(settings, load)
        self.stages = nn.Sequential(darknet.stem, darknet.dark2, darknet.dark3)
        self.stages.requires_grad_(not settings.pretrained)

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.stages(images)
        return features
