"""What a run is asked to do, and the recipe that fills in what was left open."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from curation.core.errors import UsageError
from curation.core.schema import Kind
from curation.core.settings import Names, Settings
from curation.core.vision.framing import Preprocessing
from curation.training import learnt_labels
from curation.training.augment import AugmentationName

Task = Literal["age", "gender", "age-gender", "detect"]
AgeLoss = Literal["soft", "l1", "mse", "cross-entropy", "index", "range", "decade"]
Optimizer = Literal["adamw", "sgd"]
Schedule = Literal["cosine", "constant"]
SceneClass = Literal["person", "head"]
Precision = Literal["mixed", "float32"]
Crops = Literal["whole", "flip", "centre", "five"]


def _as_numbers(value: Any) -> Any:
    """A list, or numbers typed as `512,512` or `none`."""
    if not isinstance(value, str):
        return value
    return [part for part in value.replace("none", "").split(",") if part.strip()]


Numbers = Annotated[
    tuple[Annotated[int, Field(ge=1, le=16_384)], ...], BeforeValidator(_as_numbers)
]


class TrainSettings(Settings):
    model: str
    task: Task | None = None
    labels: Names = ()
    """What to learn, as age,gender,backpack. By default age and gender, or else all the others."""
    epochs: int = Field(ge=1)
    steps: int | None = Field(None, ge=1)
    """Instead of `epochs`."""
    batch_size: int = Field(64, ge=2)
    """On each rank."""
    optimizer: Optimizer = "adamw"
    learning_rate: float = Field(1e-3, gt=0)
    schedule: Schedule = "cosine"
    weight_decay: float = Field(0.05, ge=0)
    patience: int = Field(10, ge=1)
    """Stop after this many epochs without a better validation score."""
    augment: AugmentationName = "mild"
    age_loss: AgeLoss = "soft"
    gender_weight: float = Field(2, gt=0)
    """Of gender's loss, beside age's."""
    ranges: str | None = None
    """For the `range` loss and for choosing the best epoch; by default the shards'."""
    head: Numbers | None = None
    """The widths of the dense layers; by default the model's own."""
    dropout: float | None = Field(None, ge=0, lt=1)
    pretrained: bool = True
    freeze: int = Field(0, ge=0)
    """Keep a pretrained backbone's first stages as they are, up to those whose stride is this."""
    width: float | None = Field(None, gt=0, le=4)
    """MobileNetV2's alpha."""
    kernels: Numbers = (5, 5)
    """Of the compact network's two convolutions."""
    input_size: str | None = None
    """The network resizes the shards' pictures to this HEIGHTxWIDTH."""
    crops: Crops = "whole"
    """What is averaged at test time. With `centre` and `five`, training sees crops too."""
    weights: str | None = None
    """For the YOLOX models: the ONNX file to start from; by default the makers' YOLOX-nano."""
    classes: tuple[SceneClass, ...] = ("person", "head")
    """Those that a detector learns. They follow from what its scenes label."""
    kept_classes: tuple[SceneClass, ...] = ()
    """Those that a detector finds just as its starting weights do."""
    start: str | None = None
    """In fine-tuning, the SHA-256 of the weights that it starts from."""
    limit: int | None = Field(None, ge=2)
    """Train on no more rows than this."""
    precision: Precision = "mixed"
    seed: int = 0


RECIPE = 2  # raise it when the same options would give other settings

_MOBILENET = "mobilenetv2_100"
_CONVNEXT = "convnext_atto"
_FACE = {"model": "mobilefacenet", "task": "age-gender", "augment": "camera"}
_BODY = {"model": _CONVNEXT, "task": "gender", "augment": "camera"}
# Epochs fall with the root of the rows, so ten times the data get three times the steps.
_EPOCHS_FOR_10_000_ROWS = {"face": 8, "body": 6}
_MOST_EPOCHS = 30
_SCENE = {
    "model": "yolox-nano",
    "task": "detect",
    "epochs": 100,
    "batch_size": 8,
    "patience": 30,
    "input_size": "416x416",
}
_BY_KIND: dict[Kind, dict[str, Any]] = {"face": _FACE, "body": _BODY, "scene": _SCENE}
_MOBILENET_SIDE = {"face": 96, "body": 160}  # pixels, along the longer side
_CONVNEXT_SIDE = 192
_BY_MODEL: dict[str, dict[str, Any]] = {
    "mobilefacenet": {"input_size": "96x96", "gender_weight": 3},
    "compact": {"epochs": 20, "input_size": "32x32", "learning_rate": 2e-3, "crops": "flip"},
    "body-cnn": {"epochs": 20, "input_size": "250x100", "learning_rate": 3e-4},
    "yolox-face-gender": {"task": "gender", "input_size": "80x50", "learning_rate": 3e-4},
    "yolox-face-age": {
        "task": "age",
        "age_loss": "l1",
        "input_size": "80x50",
        "learning_rate": 3e-4,
    },
    "yolox-body-gender": {"task": "gender", "input_size": "250x100", "learning_rate": 3e-4},
}
# The compact network as Hebda and Kryjak trained it. They give no learning rate; this one is ours.
PAPER: dict[str, Any] = {
    "model": "compact",
    "age_loss": "decade",
    "optimizer": "sgd",
    "learning_rate": 0.01,
    "schedule": "constant",
    "weight_decay": 0,
    "augment": "none",
    "crops": "whole",
}


def epochs_for(kind: Kind, rows: int) -> int:
    """The default length for faces or bodies, where an epoch has this many rows."""
    epochs = _EPOCHS_FOR_10_000_ROWS[kind] * math.sqrt(10_000 / rows)
    return min(max(round(epochs), 1), _MOST_EPOCHS)


def resolve(
    kind: Kind, size: Preprocessing, labelled: set[str], rows: int, options: dict[str, Any]
) -> TrainSettings:
    """The options, with the rest from the recipe for these shards.

    Args:
        kind: Of the shards.
        size: Of their pictures.
        labelled: The labels that their train rows can teach.
        rows: In an epoch.
        options: Those of `TrainSettings` that were given, and `paper`.
    """
    options = learnt_labels.asked_for(options)
    if options.pop("paper", False):
        options = PAPER | options
    pretrained = options.get("pretrained", True)
    if kind != "scene" and not pretrained:
        options.setdefault("model", _MOBILENET)  # the cheapest to train whole
    model = options.get("model", _BY_KIND[kind]["model"])
    recipe = _recipe(kind, size, model, pretrained)
    if "epochs" not in recipe:
        recipe["epochs"] = epochs_for(kind, rows)
    is_for_one_task = kind == "scene" or "task" in _BY_MODEL.get(model, {})
    learnt = learnt_labels.by_default(recipe["task"], set() if is_for_one_task else labelled)
    recipe |= learnt_labels.as_settings(learnt)
    settings = TrainSettings(**(recipe | options))
    _check(settings, kind, options, labelled)
    if settings.model == "mobilenetv2" and settings.width in (None, 1):
        return settings.model_copy(update={"model": _MOBILENET, "width": None})
    return settings


def _recipe(kind: Kind, size: Preprocessing, model: str, pretrained: bool) -> dict[str, Any]:
    recipe = _BY_KIND[kind] | _BY_MODEL.get(model, {})
    if model == "mobilefacenet" and pretrained:
        return recipe | {"freeze": 4}
    if kind == "scene":
        return recipe
    if model in _BY_MODEL:
        return recipe | {"augment": "mild"}  # with nothing or little pretrained, they learn faster
    if model.startswith("mobilenetv2") and pretrained:
        input_size = _enlarged(size, _MOBILENET_SIDE[kind])
        return recipe | {"learning_rate": 2e-3, "freeze": 8, "input_size": input_size}
    if model == _CONVNEXT and kind == "body" and pretrained:
        input_size = _enlarged(size, _CONVNEXT_SIDE)
        tuned = {"learning_rate": 4e-4, "freeze": 8, "input_size": input_size, "crops": "flip"}
        return recipe | tuned
    return recipe | {"learning_rate": 1e-3 if model.startswith("mobilenet") else 3e-4}


def _enlarged(size: Preprocessing, longer_side: int) -> str:
    """ImageNet's filters expect larger things than a small picture shows."""
    scale = max(longer_side / max(size.height, size.width), 1)
    return f"{round(size.height * scale)}x{round(size.width * scale)}"


def _check(
    settings: TrainSettings, kind: Kind, options: dict[str, Any], labelled: set[str]
) -> None:
    """Refuse options that do not go together, or with these shards."""
    model = settings.model
    has_scenes = kind == "scene"
    if (settings.task == "detect") != has_scenes or (model == "yolox-nano") != has_scenes:
        raise UsageError(
            f"These shards hold {kind} pictures. "
            "--task detect and yolox-nano go with scenes, and only they."
        )
    has_stages = model == "mobilefacenet" or model not in _BY_MODEL
    can_freeze = has_stages and settings.pretrained
    belongs_to = {
        "width": ("mobilenetv2", model == "mobilenetv2"),
        "kernels": ("compact", model == "compact"),
        "weights": ("a YOLOX model", model.startswith("yolox")),
        "freeze": ("a pretrained backbone or detector", can_freeze),
    }
    for option, (owner, applies) in belongs_to.items():
        if options.get(option) and not applies:
            raise UsageError(
                f"--{option} goes with {owner}, and would do nothing for this {model}."
            )
    learnt_labels.require_labelled(settings.labels, labelled)
