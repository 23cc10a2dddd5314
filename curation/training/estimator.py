"""An age and gender model, whole: from the shards' pixels to years and a probability."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from curation.core.ages import AgeRanges
from curation.core.errors import UsageError
from curation.core.vision.framing import Preprocessing, parse_size
from curation.training import models
from curation.training.ages import age_head
from curation.training.reader import Batch
from curation.training.settings import TrainSettings

_COLOURS = {
    "rgb": [[1.0, 0, 0], [0, 1, 0], [0, 0, 1]],
    "bgr": [[0, 0, 1.0], [0, 1, 0], [1, 0, 0]],
    "yuv": [
        [0.299, 0.587, 0.114],
        [-0.14713, -0.28886, 0.436],
        [0.615, -0.51499, -0.10001],
    ],  # BT.601
}
_CROP_SHARE = 8 / 9  # of the side, for centre and five-crop testing
_GENDER_WEIGHT = 2


class Estimator(nn.Module):
    """In training mode it maps a batch to its loss; otherwise pictures to a tuple in the order of `outputs`."""

    statistics_rows = 2048
    colours: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(
        self, settings: TrainSettings, preprocessing: Preprocessing, ranges: AgeRanges, load: bool
    ) -> None:
        super().__init__()
        body = models.build(settings, load)
        self.features, self.crops, self.fixed_statistics = (
            body.features,
            settings.crops,
            body.statistics is not None,
        )
        self.size = parse_size(
            settings.input_size or f"{preprocessing.height}x{preprocessing.width}"
        )
        share = _CROP_SHARE if self.crops in ("centre", "five") else 1
        height, width = (round(side / share) for side in self.size)
        mean, deviation = body.statistics or ((0, 0, 0), (1, 1, 1))
        self.register_buffer(
            "colours", torch.tensor(_COLOURS[body.colours]) / 255, persistent=False
        )
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("deviation", torch.tensor(deviation, dtype=torch.float32))
        self.resize = _Resize((preprocessing.height, preprocessing.width), (height, width))

        self.age = age_head(settings.age_loss, ranges) if "age" in settings.task else None
        self.outputs = [
            *(["age"] if self.age else []),
            *(["female"] if "gender" in settings.task else []),
        ]
        widths = body.head if settings.head is None else settings.head
        dropout = body.dropout if settings.dropout is None else settings.dropout
        inputs = self._feature_count(settings.model)
        self.hidden = models.dense(inputs, widths, dropout, body.dropout_layers)
        self.output = nn.Linear(
            [inputs, *widths][-1], (self.age.size if self.age else 0) + ("female" in self.outputs)
        )

    def take_statistics(self, images: Tensor) -> None:
        """Standardise each channel by these pictures from train, unless pretrained weights have fixed that."""
        if not self.fixed_statistics:
            deviation, mean = torch.std_mean(self.resize(self._coloured(images)), dim=(0, 2, 3))
            self.mean.copy_(mean)
            self.deviation.copy_(deviation.clamp(min=1e-3))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():  # a frozen batch norm keeps its statistics too
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
        return self

    def forward(self, batch: Batch | Tensor) -> Tensor | tuple[Tensor, ...]:
        if isinstance(batch, dict):
            return self._loss(batch)
        views = self._views(batch)
        output = (
            self._raw(torch.cat(views)).reshape(len(views), -1, self.output.out_features).mean(0)
        )
        age = [self.age(output[:, : self.age.size])] if self.age else []
        return (*age, output[:, -1].sigmoid()) if "female" in self.outputs else tuple(age)

    def _loss(self, batch: Batch) -> Tensor:
        """A row without a label adds nothing to that label's loss."""
        views = self._views(batch["image"], training=True)
        output = self._raw(views[int(torch.randint(len(views), ()))])
        total = output.sum() * 0
        if self.age:
            known = ~batch["age_min"].isnan()
            total += self.age.loss(
                output[known, : self.age.size], batch["age_min"][known], batch["age_max"][known]
            ).sum()
        if "female" in self.outputs:
            known = ~batch["female"].isnan()
            loss = functional.binary_cross_entropy_with_logits(
                output[known, -1], batch["female"][known], reduction="sum"
            )
            total += _GENDER_WEIGHT * loss
        return total / len(output)

    def _coloured(self, images: Tensor) -> Tensor:
        return (images.float() @ self.colours.T).permute(0, 3, 1, 2)

    def _views(self, images: Tensor, training: bool = False) -> list[Tensor]:
        with torch.autocast(images.device.type, enabled=False):
            whole = self.resize(
                (self._coloured(images) - self.mean[:, None, None]) / self.deviation[:, None, None]
            )
        if self.crops in ("whole", "flip"):
            return [whole, whole.flip(3)] if self.crops == "flip" and not training else [whole]
        (height, width), (down, across) = (
            self.size,
            (whole.shape[2] - self.size[0], whole.shape[3] - self.size[1]),
        )
        corners = [(0, 0), (0, across), (down, 0), (down, across)] if self.crops == "five" else []
        return [
            whole[:, :, y : y + height, x : x + width]
            for y, x in [(down // 2, across // 2), *corners]
        ]

    def _raw(self, views: Tensor) -> Tensor:
        output: Tensor = self.output(
            self.hidden(self.features(views.contiguous(memory_format=torch.channels_last)))
        )
        return output.float()

    def _feature_count(self, model: str) -> int:
        try:
            with torch.no_grad():
                return int(self.features.eval()(torch.zeros(1, 3, *self.size)).shape[1])
        except (RuntimeError, AssertionError) as error:
            raise UsageError(
                f"{model} cannot take pictures of {self.size[0]}x{self.size[1]} ({str(error).splitlines()[0]}). "
                "Give --input-size, or write larger shards."
            ) from error


class _Resize(nn.Module):
    """Antialiased resizing as two matrix products, which every ONNX runtime computes as torch does."""

    down: Tensor
    across: Tensor

    def __init__(self, before: tuple[int, int], after: tuple[int, int]) -> None:
        super().__init__()
        self.needed = before != after
        for name, old, new in zip(("down", "across"), before, after, strict=True):
            weights = functional.interpolate(
                torch.eye(old)[None, None], (old, new), mode="bilinear", antialias=True
            )
            self.register_buffer(name, weights[0, 0], persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return self.down.T @ (images @ self.across) if self.needed else images
