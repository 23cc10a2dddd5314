"""The networks of `--model`, each up to its last hidden layer."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from torch import nn

from curation.core.errors import DataError, UsageError, suggestion
from curation.training.settings import TrainSettings

log = logging.getLogger(__name__)

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Body:
    features: nn.Module
    head: tuple[int, ...] = ()
    dropout: float = 0
    dropout_layers: int | None = None
    """How many of the dense layers are followed by dropout; all by default."""
    colours: Literal["rgb", "bgr", "yuv"] = "rgb"
    statistics: tuple[Triple, Triple] | None = None
    """Each channel's mean and deviation, on a scale of 0 to 1; None takes them from train."""


def dense(
    inputs: int, widths: Sequence[int], dropout: float, dropout_layers: int | None
) -> nn.Sequential:
    layers: list[nn.Module] = [] if widths else [nn.Dropout(dropout)]
    for number, (before, after) in enumerate(pairwise([inputs, *widths])):
        layers += [nn.Linear(before, after), nn.ReLU()]
        layers += (
            [nn.Dropout(dropout)] if dropout and number < (dropout_layers or len(widths)) else []
        )
    return nn.Sequential(*layers)


def blocks(channels: Sequence[int], kernels: Sequence[int]) -> list[nn.Module]:
    """Unpadded convolution, ReLU and pooling by two, as both papers stack them."""
    return [
        layer
        for (before, after), kernel in zip(pairwise(channels), kernels, strict=True)
        for layer in (nn.Conv2d(before, after, kernel), nn.ReLU(), nn.MaxPool2d(2))
    ]


def compact(settings: TrainSettings, load: bool) -> Body:
    """Hebda and Kryjak's DCNN. Their text does not give the hidden layer's width; 256 is our choice."""
    if len(settings.kernels) != 2 or not set(settings.kernels) <= {3, 5, 7}:
        raise UsageError("--kernels takes two of 3, 5 and 7, such as 3,5.")
    return Body(
        nn.Sequential(*blocks((3, 64, 64), settings.kernels), nn.Flatten()),
        (256,),
        0.5,
        colours="yuv",
    )


def body_cnn(settings: TrainSettings, load: bool) -> Body:
    """Tables 9 and 10 of the thesis. The classifier's first pooling has no size there, and is global here."""
    features = nn.Sequential(*blocks((3, 64, 128, 256), (3, 3, 3)), GlobalMax())
    return Body(features, (256, 64), 0.3, dropout_layers=1)


def _on_yolox(
    layers: Callable[[], list[nn.Module]], head: tuple[int, ...], dropout: float = 0
) -> "Builder":
    def build(settings: TrainSettings, load: bool) -> Body:
        from curation.training.detection.yolox import FrozenBackbone

        features = nn.Sequential(FrozenBackbone(settings, load), *layers(), GlobalMax())
        return Body(features, head, dropout, colours="bgr", statistics=((0, 0, 0), (1 / 255,) * 3))

    return build


class GlobalMax(nn.Module):
    def forward(self, features: Any) -> Any:
        return features.amax((2, 3))


def backbone(settings: TrainSettings, load: bool) -> Body:
    """Any of timm's models, pooled."""
    import timm

    name, extra = settings.model, dict[str, Any]()
    if name == "mobilenetv2":
        width = settings.width or 1
        name = f"mobilenetv2_{round(width * 100):03}"
        if not timm.is_model(name):
            return _mobilenet_of_width(width, settings.pretrained)
    if not timm.is_model(name):
        raise UsageError(
            f'"{name}" is not a model.{suggestion(name, [*BUILDERS, *timm.list_models()])} '
            f"Choose from {', '.join(BUILDERS)}, mobilenetv2, or any of timm's backbones."
        )
    if settings.pretrained and not timm.models.is_model_pretrained(name.partition(".")[0]):
        raise UsageError(
            f"timm has no weights for {name}. Add --no-pretrained to train it from scratch."
        )
    if settings.pretrained and load:
        extra["pretrained_cfg_overlay"] = {"file": _weights(name), "custom_load": False}
    model: Any = timm.create_model(name, pretrained=bool(extra), num_classes=0, **extra)
    config = model.pretrained_cfg
    if settings.pretrained:
        _freeze(model, settings.freeze)
    if name.startswith("vgg"):  # timm's VGG keeps its two dense layers even with no classes
        model = nn.Sequential(model.features, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return Body(model, dropout=0.2, statistics=(config["mean"], config["std"]))


def _freeze(model: Any, stride: int) -> None:
    """The first stages see edges and textures, need no new lesson, and are the dearest to train on a CPU."""
    stages = [
        stage["module"]
        for stage in getattr(model, "feature_info", ())
        if stage["reduction"] <= stride
    ]
    if stages:
        last = list(model.get_submodule(stages[-1]).modules())[-1]
        for module in model.modules():
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(False)
            if module is last:
                break


def _mobilenet_of_width(width: float, pretrained: bool) -> Body:
    from torchvision.models import MobileNetV2

    if pretrained:
        raise UsageError(
            f"There are no weights for MobileNetV2 at width {width}. Add --no-pretrained."
        )
    return Body(
        nn.Sequential(
            MobileNetV2(width_mult=width).features, nn.AdaptiveAvgPool2d(1), nn.Flatten()
        ),
        dropout=0.2,
    )


def _weights(name: str) -> str:
    """The model's safetensors file, never a pickle. The network is used only if it is not in the cache yet."""
    import huggingface_hub
    import timm

    try:
        repository = getattr(timm.models.get_pretrained_cfg(name), "hf_hub_id", "")
    except RuntimeError as error:
        raise UsageError(f"{name}: {error}") from error
    if isinstance(
        cached := huggingface_hub.try_to_load_from_cache(repository, "model.safetensors"), str
    ):
        return cached
    log.warning("Downloading the ImageNet weights of %s from huggingface.co", repository)
    try:
        return huggingface_hub.hf_hub_download(repository, "model.safetensors")
    except Exception as error:  # the hub's client raises its own, its transport's and the system's
        raise DataError(
            f"The weights of {repository} could not be downloaded ({str(error).splitlines()[0]}). "
            "Try again with a network, or add --no-pretrained."
        ) from error


Builder = Callable[[TrainSettings, bool], Body]
BUILDERS: dict[str, Builder] = {
    "compact": compact,
    "body-cnn": body_cnn,
    # The thesis's heads on YOLOX's frozen backbone: Tables 1 and 2, 3 and 4, 7 and 8. Table 7 omits its last pooling.
    "yolox-face-gender": _on_yolox(lambda: blocks((64, 256, 512), (2, 2)), (512, 512, 256, 256)),
    "yolox-face-age": _on_yolox(
        lambda: [*blocks((64, 512, 1024), (2, 2)), nn.Conv2d(1024, 2048, 1), nn.ReLU()],
        (512, 512, 512),
    ),
    "yolox-body-gender": _on_yolox(
        lambda: blocks((64, 256, 512, 1024), (2, 2, 2))[:-1], (512, 256, 128), 0.5
    ),
}


def build(settings: TrainSettings, load: bool = True) -> Body:
    """`load` fetches pretrained weights; a run that has its own weights does without."""
    return BUILDERS.get(settings.model, backbone)(settings, load)
