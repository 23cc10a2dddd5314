"""Whether a picture still has the size that it had when its boxes were drawn."""

import logging
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from curation.core.errors import DataError
from curation.core.images import Picture, read_bytes
from curation.sources.base import Download, File

log = logging.getLogger(__name__)


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


@lru_cache(maxsize=1)  # the boxes of one picture come in a row
def picture_size(file: File | None) -> Size | None:
    """The size as displayed. None for a file that ingest will find missing or unreadable."""
    if not file:
        return None
    try:
        picture = Picture(read_bytes(file.path))
    except (OSError, DataError):
        return None
    return Size(picture.width, picture.height)


@dataclass
class SizeCheck:
    """Finds the pictures that were resized or turned, so that their boxes may lie anywhere."""

    download: Download
    misfits: dict[File, str] = field(default_factory=dict)
    """A sentence on each."""
    any_fits: bool = False

    def fits(self, file: File, stated: Size | None, in_shares: bool = False) -> bool:
        """Whether its boxes hold. Those in shares of the sides survive a resize, but no turn."""
        size = picture_size(file) if stated else None
        if not size or not stated or size == stated:
            cause = None
        elif size == stated[::-1]:
            cause = (
                "It was labelled as it is stored, and its EXIF data turns it, or it was turned "
                "since. Save it the way it was labelled, without an EXIF turn"
            )
        elif in_shares:
            cause = None
        else:
            cause = "Give the picture at the size that was labelled, or scale the labels"
        if cause:
            self.misfits[file] = f"{file.path} is {size}, but its labels state {stated}. {cause}."
        self.any_fits |= not cause
        return not cause

    def report(self) -> None:
        if not self.misfits:
            return
        example = min(self.misfits.values())
        if not self.any_fits:
            raise DataError(f"No picture has the size that its labels state. {example}")
        self.download.counts["pictures of another size than their labels state"] = len(self.misfits)
        log.warning("Pictures of another size than labelled are left out as bad_label. %s", example)
