"""Random access to one split of a set of shards, with only its labels in memory."""

import math
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curation.core.formats.shards import Shards
from curation.core.images import Pixels, decode
from curation.core.schema import Split

DECODE_ONCE_UP_TO = 4 * 2**30  # bytes of pixels


class SplitRows:
    """A split's labels and decoded pictures, by row.

    A set of at most `decode_up_to` bytes of pixels is decoded once, into a memory map. A larger
    one is decoded as it is read. Both give the same pixels.
    """

    def __init__(self, shards: Shards, split: Split, decode_up_to: int = DECODE_ONCE_UP_TO) -> None:
        self.shards = shards
        self.labels = shards.labels(split)
        self._stored = shards.pictures(split)
        self._decoded: Pixels | None = None
        shape = (len(self), shards.preprocessing.height, shards.preprocessing.width, 3)
        if shards.kind != "scene" and 0 < math.prod(shape) <= decode_up_to:
            self._decoded = self._decode_all(shape)
        else:
            self._stored.locate()  # now, so that no worker has to

    def __len__(self) -> int:
        return len(self.labels)

    def __getstate__(self) -> dict[str, Any]:
        # A forked worker shares the map. A spawned one would get all of it, so it reads the shards.
        self._stored.locate()
        return {**vars(self), "_decoded": None}

    def picture(self, row: int) -> Pixels:
        """A new array, which the caller may change."""
        if self._decoded is None:
            return decode(self._stored[row])
        return np.array(self._decoded[row])

    def pictures(self, rows: NDArray[np.intp]) -> Pixels:
        """A new array, which the caller may change."""
        if self._decoded is None:
            return np.stack([self.picture(row) for row in rows])
        return self._decoded[rows]

    def years(self, column: str) -> NDArray[np.float32]:
        """An age column, with NaN for null."""
        return np.array(self.labels[column].to_numpy(), np.float32)

    def _decode_all(self, shape: tuple[int, ...]) -> Pixels:
        # The file has no name, so even a killed run leaves nothing behind.
        with tempfile.TemporaryFile() as file:
            for encoded in self._stored:
                file.write(decode(encoded).tobytes())
            file.flush()
            return np.asarray(np.memmap(file, np.uint8, "r", shape=shape))
