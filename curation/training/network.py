"""An age and gender network, whole: from the shards' pixels to years and a probability."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from curation.core.ages import AgeRanges
from curation.core.errors import UsageError
from curation.core.vision.framing import Preprocessing, parse_size
from curation.training import models
from curation.training.ages import age_head
from curation.training.batchnorm import calibrate
from curation.training.interval import Spread
from curation.training.machine import memory_format
from curation.training.reader import Batch
from curation.training.settings import TrainSettings

# From RGB to what a backbone takes. YUV is BT.601's.
_COLOURS = {
    "rgb": [[1.0, 0, 0], [0, 1, 0], [0, 0, 1]],
    "bgr": [[0, 0, 1.0], [0, 1, 0], [1, 0, 0]],
    "yuv": [[0.299, 0.587, 0.114], [-0.14713, -0.28886, 0.436], [0.615, -0.51499, -0.10001]],
}
_CROP_SHARE = 8 / 9  # of the side, for centre and five-crop testing
_PICTURES_FOR_BATCH_NORMS = 128


class AgeGenderNetwork(nn.Module):
    """It maps a batch to its loss, or bare pictures to a tuple in the order of `outputs`."""

    statistics_rows = 2048
    colours: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(
        self, settings: TrainSettings, preprocessing: Preprocessing, ranges: AgeRanges, load: bool
    ) -> None:
        super().__init__()
        backbone = models.build(settings, load)
        self.features = backbone.features
        self.crops = settings.crops
        self.has_new_batch_norms = backbone.has_new_batch_norms
        self.is_fine_tuned = settings.start is not None

        stored_size = (preprocessing.height, preprocessing.width)
        self.size = parse_size(settings.input_size) if settings.input_size else stored_size
        share = _CROP_SHARE if self.crops in ("centre", "five") else 1
        height, width = (round(side / share) for side in self.size)
        self.resize = _Resize(stored_size, (height, width))

        self.fixed_statistics = backbone.statistics is not None
        mean, deviation = backbone.statistics or ((0, 0, 0), (1, 1, 1))
        colours = torch.tensor(_COLOURS[backbone.colours]) / 255
        self.register_buffer("colours", colours, persistent=False)
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("deviation", torch.tensor(deviation, dtype=torch.float32))

        self.age = age_head(settings.age_loss, ranges) if "age" in settings.task else None
        self.has_gender = "gender" in settings.task
        self.gender_weight = settings.gender_weight
        self.spread: Spread | None = None  # until training ends
        self.register_load_state_dict_pre_hook(_expect_spread)  # type: ignore[no-untyped-call]
        output_count = (self.age.size if self.age else 0) + self.has_gender

        widths = backbone.head if settings.head is None else settings.head
        dropout = backbone.dropout if settings.dropout is None else settings.dropout
        feature_count = self._feature_count(settings.model)
        self.hidden = models.dense(feature_count, widths, dropout, backbone.dropout_layers)
        self.output = nn.Linear(widths[-1] if widths else feature_count, output_count)

    @property
    def outputs(self) -> list[str]:
        present = {
            "age": self.age,
            "female": self.has_gender,
            "age_interval": self.spread,
            "age_distribution": self.spread,
        }
        return [name for name in present if present[name]]

    def start_from(self, parent: Self) -> None:
        """Take its weights in their order, since another dropout renumbers the dense layers."""
        theirs = [value for name, value in parent.state_dict().items() if not _is_of_spread(name)]
        self.load_state_dict(dict(zip(self.state_dict(), theirs, strict=True)))

    def take_statistics(self, images: Tensor) -> None:
        """Standardise each channel by these pictures, unless pretrained weights have fixed that."""
        if not self.fixed_statistics:
            deviation, mean = torch.std_mean(self.resize(self._coloured(images)), dim=(0, 2, 3))
            self.mean.copy_(mean)
            self.deviation.copy_(deviation.clamp(min=1e-3))
        if self.has_new_batch_norms:
            some = images[:: max(len(images) // _PICTURES_FOR_BATCH_NORMS, 1)]
            calibrate(self.features, self._views(some)[0])

    def train(self, mode: bool = True) -> Self:
        """A frozen batch norm keeps its statistics. In fine-tuning all do, as its rows are few."""
        super().train(mode)
        for module in self.modules():
            is_norm = isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)
            if is_norm and (self.is_fine_tuned or not next(module.parameters()).requires_grad):
                module.eval()
        return self

    def forward(self, batch: Batch | Tensor) -> Tensor | tuple[Tensor, ...]:
        if isinstance(batch, dict):
            return self._loss(batch)
        output = self._mean_output(batch)
        estimates = []
        if self.age:
            logits, age = self._years(output)
            estimates.append(age)
        if self.has_gender:
            estimates.append(output[:, -1].sigmoid())
        if self.spread:
            estimates += self.spread(logits, age)
        return tuple(estimates)

    def years(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Each picture's logits of the years, and its age."""
        return self._years(self._mean_output(images))

    def _years(self, output: Tensor) -> tuple[Tensor, Tensor]:
        assert self.age
        of_age = output[:, : self.age.size]
        return self.age.year_logits(of_age), self.age(of_age)

    def _mean_output(self, images: Tensor) -> Tensor:
        views = self._views(images)
        of_each_view = self._raw(torch.cat(views)).reshape(len(views), -1, self.output.out_features)
        return of_each_view.mean(0)

    def _loss(self, batch: Batch) -> Tensor:
        """A row without a label adds nothing to that label's loss."""
        views = self._views(batch["image"], training=True)
        output = self._raw(views[int(torch.randint(len(views), ()))])
        total = output.sum() * 0  # so that a batch without labels still has a gradient
        if self.age:
            known = ~batch["age_min"].isnan()
            low = batch["age_min"][known]
            high = batch["age_max"][known]
            total += self.age.loss(output[known, : self.age.size], low, high).sum()
        if self.has_gender:
            known = ~batch["female"].isnan()
            loss = functional.binary_cross_entropy_with_logits(
                output[known, -1], batch["female"][known], reduction="sum"
            )
            total += self.gender_weight * loss
        return total / len(output)

    def _coloured(self, images: Tensor) -> Tensor:
        return (images.float() @ self.colours.T).permute(0, 3, 1, 2)

    def _views(self, images: Tensor, training: bool = False) -> list[Tensor]:
        """The standardised crops or mirror images that `crops` asks for."""
        with torch.autocast(images.device.type, enabled=False):
            centred = self._coloured(images) - self.mean[:, None, None]
            whole = self.resize(centred / self.deviation[:, None, None])
        if self.crops == "flip" and not training:
            return [whole, whole.flip(3)]
        if self.crops in ("whole", "flip"):
            return [whole]
        height, width = self.size
        lowest = whole.shape[2] - height
        rightmost = whole.shape[3] - width
        corners = [(lowest // 2, rightmost // 2)]
        if self.crops == "five":
            corners += [(0, 0), (0, rightmost), (lowest, 0), (lowest, rightmost)]
        return [whole[:, :, top : top + height, left : left + width] for top, left in corners]

    def _raw(self, views: Tensor) -> Tensor:
        layout = memory_format(self.features, views.device)
        features = self.features(views.contiguous(memory_format=layout))
        hidden = self.hidden(features)
        with torch.autocast(views.device.type, enabled=False):  # 16 bits would blur the years
            output: Tensor = self.output(hidden.float())
        return output

    def _feature_count(self, model: str) -> int:
        try:
            with torch.no_grad():
                return int(self.features.eval()(torch.zeros(1, 3, *self.size)).shape[1])
        except (RuntimeError, AssertionError) as error:
            raise UsageError(
                f"{model} cannot take pictures of {self.size[0]}x{self.size[1]} "
                f"({str(error).splitlines()[0]}). Give --input-size, or write larger shards."
            ) from error


def _expect_spread(network: AgeGenderNetwork, weights: dict[str, Tensor], *_: object) -> None:
    """Only the weights of a finished run have one, and not those of format 1."""
    network.spread = Spread() if any(map(_is_of_spread, weights)) else None


def _is_of_spread(weight_name: str) -> bool:
    return weight_name.startswith("spread.")


class _Resize(nn.Module):
    """Antialiased resizing as two matrix products, which every ONNX runtime computes alike."""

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
