"""Pretrained models: looked up in `CURATE_MODELS`, and downloaded there when first needed."""

import hashlib
import logging
import os
import time
from dataclasses import dataclass
from functools import cache
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from filelock import FileLock
from platformdirs import user_cache_path

from curation.core.errors import DataError
from curation.core.files import file_sha256, replacing

log = logging.getLogger(__name__)

RETRY_PAUSES = (1, 3)  # seconds before the second and the third try
_TIMEOUT = 20  # seconds of silence
_BUSY = (408, 429)  # the HTTP statuses below 500 that mean "try again"


@dataclass(frozen=True)
class ModelFile:
    """A file of a pretrained model, as its makers publish it."""

    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


YUNET = ModelFile(
    "https://github.com/opencv/opencv_zoo/raw/26cc381e4d2594bb9f47a26eb8fd96c94a13660d/"
    "models/face_detection_yunet/face_detection_yunet_2026may.onnx",
    "ebafce4e3c118d6554634be5c27ab333b4c047a9a8c3faf1d7cf93101c22f0f0",
)
YOLOX_NANO = ModelFile(
    "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx",
    "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
)


def model_path(model: ModelFile, alternative: str = "") -> Path:
    """Where a model's file is on this machine, after downloading it if need be.

    A file that the user put into `CURATE_MODELS` is taken as it is. Downloads go into its folder
    `downloaded`, and must have the makers' hash: a damaged one is downloaded again.

    Args:
        model: The file. For a model of several files, call this once for each.
        alternative: A sentence on how to do without the model, which ends the error.
    """
    folder = Path(os.environ.get("CURATE_MODELS") or user_cache_path("curate") / "models")
    folder = folder.expanduser()
    if (folder / model.name).is_file():
        return folder / model.name
    path = folder / "downloaded" / model.name
    if _is_whole(path, model):
        return path
    log.warning("Downloading %s to %s", model.url, path)
    try:
        _download_with_retries(model, path)
    except (OSError, HTTPException) as error:
        raise DataError(
            f"{model.name} is not in {folder} and could not be downloaded ({error}). "
            f"Put {model.url} there, or set CURATE_MODELS to a folder that has it. "
            f"{alternative}".strip()
        ) from error
    return path


def _is_whole(path: Path, model: ModelFile) -> bool:
    return path.is_file() and _sha256(path, path.stat().st_mtime_ns) == model.sha256


@cache
def _sha256(path: Path, modified: int) -> str:
    """The file's hash, which is worked out again only when the file has been modified."""
    return file_sha256(path)


def _download_with_retries(model: ModelFile, path: Path) -> None:
    for pause in RETRY_PAUSES:
        try:
            _download(model, path)
            return
        except (OSError, HTTPException) as error:
            if not _may_pass(error):
                raise
            log.warning("That failed (%s). Trying again in %s s.", error, pause)
            time.sleep(pause)
    _download(model, path)


def _may_pass(error: Exception) -> bool:
    """Whether trying again can help: not with a wrong address, a wrong file or a full disk."""
    if isinstance(error, HTTPError):
        return error.code >= 500 or error.code in _BUSY
    return isinstance(error, URLError | HTTPException | ConnectionError | TimeoutError)


def _download(model: ModelFile, path: Path) -> None:
    # Workers connect before they take the mutex, so that they wait out a dead network together.
    mutex = FileLock(path.with_name(f".{path.name}.mutex"))
    with urlopen(model.url, timeout=_TIMEOUT) as response, mutex:
        if _is_whole(path, model):
            return
        content = response.read()
        if hashlib.sha256(content).hexdigest() != model.sha256:
            raise OSError(f"its SHA-256 is not {model.sha256}")
        with replacing(path) as partial:
            partial.write_bytes(content)
