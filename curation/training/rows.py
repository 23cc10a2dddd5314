"""Random access to one split of a set of shards, with only its labels in memory."""

import mmap
import os
import tempfile
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from curation.core.errors import DataError
from curation.core.formats.schema import Split
from curation.core.formats.shards import ShardFile, Shards, shard_schema
from curation.core.images import Pixels, decode

DECODE_ONCE_UP_TO = 4 * 2**30  # bytes of pixels


class SplitRows:
    """Checks each file once, and notes where in it each picture lies.

    A set of at most `decode_up_to` bytes of pixels is decoded once, into a memory map. A larger one is decoded as it is
    read. Both give the same pixels.
    """

    def __init__(self, shards: Shards, split: Split, decode_up_to: int = DECODE_ONCE_UP_TO) -> None:
        self.shards, self._files = shards, shards.files_of(split)
        schema = shard_schema(shards.kind).remove(0)
        tables, places = [schema.empty_table()], []
        for number, file in enumerate(self._files):
            parquet = shards.checked(file)
            tables.append(parquet.read(schema.names))
            places += [(number, *place) for place in self._places(file, parquet)]
        self.labels: pa.Table = pa.concat_tables(tables).combine_chunks()
        self._written = [(shards.folder / file.path).stat().st_mtime_ns for file in self._files]
        self._where = np.array(places, np.int64).reshape(-1, 3)
        self._shape = (shards.preprocessing.height, shards.preprocessing.width, 3)
        self._decoded: Pixels | None = None
        if shards.kind != "scene" and 0 < len(self) * np.prod(self._shape) <= decode_up_to:
            self._decode_all()

    def __len__(self) -> int:
        return len(self._where)

    def __getstate__(self) -> dict[str, Any]:
        # A forked worker shares the map. A spawned one would get a copy of it, so it reads the shards instead.
        return {**vars(self), "_decoded": None}

    def picture(self, row: int) -> Pixels:
        number, offset, length = self._where[row]
        path = self.shards.folder / self._files[number].path
        with path.open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_mtime_ns != self._written[number]:
                raise DataError(
                    f"{path} was rewritten while it was being read. Start again on the new shards."
                )
            file.seek(offset)
            return decode(file.read(length))

    def pictures(self, rows: NDArray[np.intp]) -> Pixels:
        """A new array, which the caller may change."""
        return (
            np.stack([self.picture(row) for row in rows])
            if self._decoded is None
            else self._decoded[rows]
        )

    def years(self, column: str) -> NDArray[np.float32]:
        """An age column, with NaN for null."""
        return np.asarray(self.labels[column].to_numpy(), np.float32)

    @cached_property
    def female(self) -> NDArray[np.float32]:
        """1, 0, or NaN for null."""
        return np.asarray(
            pc.equal(self.labels["gender"], "female").cast(pa.float32()).to_numpy(), np.float32
        )

    def _places(self, file: ShardFile, parquet: Any) -> list[tuple[int, int]]:
        """Pictures are stored neither compressed nor in a dictionary, so each lies whole in the file, in row order."""
        places, path, offset = [], self.shards.folder / file.path, 0
        with path.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as content:
            for group in range(parquet.num_row_groups):
                for picture in pc.struct_field(
                    parquet.read_row_group(group, ["image"])["image"], "bytes"
                ).to_pylist():
                    if (offset := content.find(picture, offset)) < 0:
                        raise DataError(
                            f'{path} was rewritten by another program. Run "curate shard" again.'
                        )
                    places.append((offset, len(picture)))
                    offset += len(picture)
        return places

    def _decode_all(self) -> None:
        with (
            tempfile.TemporaryFile() as file
        ):  # nameless, so even a killed run leaves nothing behind
            for row in range(len(self)):
                file.write(self.picture(row).tobytes())
            file.flush()
            self._decoded = np.asarray(
                np.memmap(file, np.uint8, "r", shape=(len(self), *self._shape))
            )
