"""Running a model's ONNX file over stored pictures, as `predict` runs it."""

import logging
import re
from collections.abc import Iterable
from itertools import islice

import numpy as np

from curation.core.errors import DataError, UsageError
from curation.core.images import Pixels
from curation.core.label_numbers import Values
from curation.core.networks import Estimator, Network
from curation.core.vision.framing import resize

log = logging.getLogger(__name__)

_PICTURES_IN_MEMORY = 128
_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"


def move_to(network: Network, device: str | None) -> None:
    """Without a name, it stays where it is: on a GPU if ONNX Runtime has one."""
    if not device:
        return
    named = re.fullmatch(r"(cpu|cuda|mps)(?::(\d+))?", device)
    if not named:
        raise UsageError(f'The device "{device}" cannot be used. Give cpu, cuda or cuda:1.')
    if named[1] == "cuda" and _CUDA in network.session.get_providers():
        network.session.set_providers([(_CUDA, {"device_id": int(named[2] or 0)}), _CPU])
        return
    if named[1] != "cpu":
        log.warning("This ONNX Runtime cannot use %s, so the model runs on the CPU.", device)
    network.session.set_providers([_CPU])


def estimate(
    model: Estimator, pictures: Iterable[Pixels], downscale: int | None = None
) -> dict[str, Values]:
    """The model's outputs for the pictures. `downscale` first shrinks each to that height."""
    fitted = (model.card.preprocessing(coarse(each, downscale)) for each in pictures)
    found = []
    while some := list(islice(fitted, _PICTURES_IN_MEMORY)):
        found += model(some)
    outputs = {name: np.array([each[name] for each in found], np.float32) for name in model.outputs}
    if not all(np.isfinite(values).all() for values in outputs.values()):
        raise DataError(f"{model.path} gives estimates that are not numbers, so it has no score.")
    return outputs


def coarse(image: Pixels, coarse_height: int | None) -> Pixels:
    """The picture at its own size, with the detail that a far camera would see."""
    height, width = image.shape[:2]
    if not coarse_height or coarse_height >= height:
        return image
    coarse_width = max(round(width * coarse_height / height), 1)
    return resize(resize(image, coarse_height, coarse_width), height, width)
