"""The pictures inside shards: all in order, or any one without reading its row group."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from curation.core.errors import DataError


class StoredPictures:
    """The encoded pictures of some shards, by row. Get one from `Shards.pictures`."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._written = [path.stat().st_mtime_ns for path in paths]
        self._places: NDArray[np.int64] | None = None

    def __iter__(self) -> Iterator[bytes]:
        for number, path in enumerate(self._paths):
            self._require_unchanged(number)
            with pq.ParquetFile(path) as parquet:
                for group in range(parquet.num_row_groups):
                    yield from _pictures_of(parquet, group)

    def __getitem__(self, row: int) -> bytes:
        number, offset, length = self.locate()[row].tolist()
        self._require_unchanged(number)
        path: Path = self._paths[number]
        with path.open("rb", buffering=0) as file:
            file.seek(offset)
            return file.read(length)

    def locate(self) -> NDArray[np.int64]:
        """Each picture's file, offset and length. The first call reads all the files."""
        if self._places is None:
            places = [
                (number, offset, length)
                for number in range(len(self._paths))
                for offset, length in self._places_in(number)
            ]
            self._places = np.array(places, np.int64).reshape(-1, 3)
        return self._places

    def _places_in(self, number: int) -> Iterator[tuple[int, int]]:
        """The format stores pictures neither compressed nor in a dictionary, so each lies whole
        in its column chunk, in row order. Parquet's metadata locates only the chunk."""
        self._require_unchanged(number)
        path = self._paths[number]
        with pq.ParquetFile(path) as parquet, path.open("rb") as file:
            for group in range(parquet.num_row_groups):
                column = parquet.metadata.row_group(group).column(0)
                file.seek(column.data_page_offset)
                chunk = file.read(column.total_compressed_size)
                offset = 0
                for picture in _pictures_of(parquet, group):
                    offset = chunk.find(picture, offset)
                    if offset < 0:
                        raise DataError(
                            f'{path} was rewritten by another program. Run "curate shard" again.'
                        )
                    yield column.data_page_offset + offset, len(picture)
                    offset += len(picture)

    def _require_unchanged(self, number: int) -> None:
        path = self._paths[number]
        if not path.exists() or path.stat().st_mtime_ns != self._written[number]:
            raise DataError(
                f"{path} was rewritten while it was being read. Start again on the new shards."
            )


def _pictures_of(parquet: pq.ParquetFile, group: int) -> list[bytes]:
    images = parquet.read_row_group(group, ["image"])["image"]
    pictures: list[bytes] = pc.struct_field(images, "bytes").to_pylist()
    return pictures
