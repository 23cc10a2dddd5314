"""Settings for a small detector."""

from curation.core.vision.framing import Preprocessing
from curation.training.settings import resolve


def scene_settings(**options):
    small = {"pretrained": False, "input_size": "128x160"}
    return resolve("scene", Preprocessing(160, 160), set(), 1000, small | options)
