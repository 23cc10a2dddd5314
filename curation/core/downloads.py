"""Pretrained detectors: looked up in `CURATE_MODELS`, and downloaded there when first needed."""

import logging
import os
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from filelock import FileLock
from platformdirs import user_cache_path

from curation.core.errors import DataError
from curation.core.files import file_sha256, replacing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


YUNET = Download(
    "https://github.com/opencv/opencv_zoo/raw/main/models/face_detection_yunet/face_detection_yunet_2026may.onnx",
    "ebafce4e3c118d6554634be5c27ab333b4c047a9a8c3faf1d7cf93101c22f0f0",
)
YOLOX_NANO = Download(
    "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx",
    "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
)


def model_path(model: Download, alternative: str = "") -> Path:
    """The model's file. One that the user put there is taken as it is; a download must have the makers' hash.

    `alternative` ends the error when the model cannot be had: a sentence on how to do without it.
    """
    path = (
        Path(os.environ.get("CURATE_MODELS") or user_cache_path("curate") / "models").expanduser()
        / model.name
    )
    if path.is_file():
        return path
    log.warning("Downloading %s to %s", model.url, path)
    try:
        # Workers connect side by side, so that a dead network costs one timeout; one of them then downloads.
        with (
            urlopen(model.url, timeout=20) as response,
            FileLock(path.with_name(f".{path.name}.lock")),
        ):
            if path.is_file():
                return path
            with replacing(path) as partial:
                partial.write_bytes(response.read())
                if file_sha256(partial) != model.sha256:
                    raise OSError(f"its SHA-256 is not {model.sha256}")
    except (OSError, HTTPException) as error:
        raise DataError(
            f"{model.name} is not in {path.parent} and could not be downloaded ({error}). Put {model.url} there, "
            f"or set CURATE_MODELS to a folder that has it. {alternative}".strip()
        ) from error
    return path
