"""What an age or gender model's ONNX file says about itself, so that it runs without the run that made it.

The graph takes `image`, uint8 RGB of shape (batch, height, width, 3), made by the card's `picture`; any scaling or
colour conversion is inside it. It gives `age` in years and/or `female`, a probability, each of shape (batch,).
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from curation.core.errors import DataError
from curation.core.formats.schema import Kind
from curation.core.images import Pixels, decode, encode
from curation.core.vision.framing import Crop, Preprocessing

FORMAT_VERSION = 1
METADATA_KEY = "curate"


@dataclass(frozen=True)
class ModelCard:
    kind: Kind
    preprocessing: Preprocessing
    ranges: str
    framed: bool = True
    """False if it was trained on faces left as they came, by `--framing none`."""
    jpeg_quality: int | None = None
    """Of the shards that it was trained on; None if they were lossless."""

    def picture(self, pixels: Pixels, crop: Crop | None = None) -> Pixels:
        """The crop as those shards would hold it. Without JPEG's faint marks, ages shift by up to a year on average."""
        fitted = self.preprocessing(pixels, crop)
        return decode(encode(fitted, quality=self.jpeg_quality)) if self.jpeg_quality else fitted

    def to_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], model: Path) -> Self:
        if METADATA_KEY not in metadata:
            raise DataError(
                f'{model} does not carry its preprocessing. Expected a model.onnx from "curate train".'
            )
        card = json.loads(metadata[METADATA_KEY])
        if (version := card.pop("format_version")) > FORMAT_VERSION:
            raise DataError(f"{model} was written by a newer curate (format {version}). Upgrade.")
        return cls(**{**card, "preprocessing": Preprocessing(**card["preprocessing"])})
