"""What a model's ONNX file says about itself, so that it runs without the run that made it.

An age or gender graph takes `image`, uint8 RGB of shape (batch, height, width, 3), made by the
card's `picture`; any scaling or colour conversion is inside it. It gives `age` in years, `female`
as a probability, or both, each of shape (batch,). After those, an age graph gives `age_interval`,
(batch, 2), and `age_distribution`, (batch, 101), unless its format is 1.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from curation.core.errors import DamagedError, DataError
from curation.core.formats.checksums import seal_holds
from curation.core.formats.versions import MODEL_FORMAT
from curation.core.images import Pixels, decode, encode
from curation.core.schema import Kind
from curation.core.vision.framing import UTKFACE_LANDMARKS, Crop, Preprocessing

METADATA_KEY = "curate"
SEAL_KEY = "curate_seal"  # the metadata that holds the file's checksum
INTERVAL_SHARE = 0.9  # of the true ages, which `age_interval` holds

_LANDMARKS = ("left eye", "right eye", "nose", "left corner of mouth", "right corner of mouth")
FACE_TEMPLATE = dict(zip(_LANDMARKS, UTKFACE_LANDMARKS.tolist(), strict=True))


@dataclass(frozen=True)
class ModelCard:
    kind: Kind
    preprocessing: Preprocessing
    ranges: str
    framed: bool = True
    """False if it was trained on faces left as they came, by `--framing none`."""
    jpeg_quality: int | None = None
    """Of its shards; None if they were lossless, or if training varied the quality."""
    about: dict[str, Any] = field(default_factory=dict, compare=False)
    """For people: its sources with their terms, its scores by group, and the face template."""

    def picture(self, pixels: Pixels, crop: Crop | None = None) -> Pixels:
        """The crop as the model takes it.

        A model that saw only the shards' own JPEG marks needs them: without, its ages shift by up
        to a year on average.
        """
        fitted = self.preprocessing(pixels, crop)
        if self.jpeg_quality is None:
            return fitted
        return decode(encode(fitted, quality=self.jpeg_quality))

    def to_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps(MODEL_FORMAT.stamp(asdict(self)))}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], model: Path) -> Self:
        """The card of the file `model`, whose checksum is verified."""
        is_sealed = check_model_file(model)
        if SEAL_KEY in metadata and not is_sealed:
            raise _damaged(model)
        if METADATA_KEY not in metadata:
            raise DataError(
                f"{model} does not carry its preprocessing. "
                'Expected a model.onnx from "curate train".'
            )
        try:
            card = MODEL_FORMAT.migrate(json.loads(metadata[METADATA_KEY]), model)
            card["preprocessing"] = Preprocessing(**card["preprocessing"])
            return cls(**card)
        except (ValueError, KeyError, TypeError) as error:
            raise _damaged(model) from error


def check_model_file(path: Path) -> bool:
    """Refuse a model whose checksum fails. False if it has none, as other people's models."""
    holds = seal_holds(path)
    if holds is False:
        raise _damaged(path)
    return bool(holds)


def _damaged(model: Path) -> DamagedError:
    return DamagedError(
        f"{model} is damaged, or was changed by another program: its checksum fails. "
        "Copy it again, or move it away and train its run again with --restart."
    )
