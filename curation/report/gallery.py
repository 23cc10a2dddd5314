"""The report's pictures, as `data:` addresses."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from curation.core.errors import DataError
from curation.core.images import Picture, Pixels, encode
from curation.core.schema import Kind
from curation.core.vision.framing import Preprocessing
from curation.steps.pictures import Roots, SourceFile, source_files

_TILES: dict[Kind, Preprocessing] = {
    "face": Preprocessing(96, 96),
    "body": Preprocessing(128, 56),
    "scene": Preprocessing(120, 160),
}


@dataclass(frozen=True)
class Gallery:
    kind: Kind
    roots: Roots | None
    """None for a page without pictures."""

    def tiles(self, rows: pl.DataFrame) -> list[dict[str, Any]]:
        """The rows, each with its `picture` or None."""
        tiles = rows.to_dicts()
        for tile, pixels in zip(tiles, self._pictures(rows), strict=True):
            tile["picture"] = None if pixels is None else _jpeg(pixels)
        return tiles

    def mean(self, rows: pl.DataFrame) -> str | None:
        found = [pixels for pixels in self._pictures(rows) if pixels is not None]
        if not found:
            return None
        return _jpeg(np.mean(found, axis=0).astype(np.uint8))

    def _pictures(self, rows: pl.DataFrame) -> list[Pixels | None]:
        if self.roots is None:
            return [None] * len(rows)
        return [self._picture(file) for file in source_files(rows, self.roots)]

    def _picture(self, file: SourceFile) -> Pixels | None:
        fit = _TILES[self.kind]
        try:
            return fit(fit.region(Picture(file.read()), file.crop))
        except DataError:  # the validation on the same page names the files that have changed
            return None


def _jpeg(pixels: Pixels) -> str:
    return data_uri("image/jpeg", encode(pixels, quality=82))


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
