"""Reading a manifest's pictures back from their sources."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from curation.core.errors import DataError
from curation.core.files import locate
from curation.core.images import UnreadableImageError, read_bytes
from curation.core.vision.framing import Crop
from curation.core.workers import Engine, progress

if TYPE_CHECKING:  # every worker process imports this module, and starts sooner without polars
    import polars as pl

Roots = Mapping[str, Path]
Result = TypeVar("Result")

_CHUNK_PIXELS = 20_000_000


class SourceFile(NamedTuple):
    sample_id: str
    path: str
    sha256: str
    crop: Crop | None

    def read(self) -> bytes:
        """The very bytes that were ingested."""
        try:
            data = read_bytes(self.path)
        except FileNotFoundError:
            raise self._error("is gone") from None
        except (OSError, UnreadableImageError) as error:
            raise self._error(f"cannot be read ({error})") from error
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise self._error("has changed since it was ingested")
        return data

    def _error(self, fault: str) -> DataError:
        return DataError(
            f"{self.sample_id}: {self.path} {fault}. "
            'Restore it, or repeat its "curate ingest" command.'
        )


def source_files(rows: "pl.DataFrame", roots: Roots) -> list[SourceFile]:
    columns = rows.select("sample_id", "source", "path", "sha256", "crop")
    return [
        SourceFile(sample_id, locate(roots[source], path), sha256, crop and Crop(**crop))
        for sample_id, source, path, sha256, crop in columns.rows()
    ]


def chunk_size(rows: "pl.DataFrame") -> int:
    """Enough pictures to make a task worth sending, and few enough to keep all cores busy."""
    total_pixels = float((rows["width"].cast(float) * rows["height"]).sum())
    fitting = int(_CHUNK_PIXELS * len(rows) / max(total_pixels, 1))
    return max(4, min(256, fitting, len(rows) // 8))


def map_files(
    function: Callable[[list[SourceFile]], list[Result]],
    rows: "pl.DataFrame",
    roots: Roots,
    engine: Engine,
    title: str,
    cost: float = 1,
) -> list[Result]:
    """A result for each row, from a function of a chunk of files. Decoding one has a cost of 1."""
    chunks = (source_files(chunk, roots) for chunk in rows.iter_slices(chunk_size(rows)))
    results: list[Result] = []
    with engine.start(int(cost * len(rows))) as workers, progress(title, len(rows)) as bar:
        for found in workers.map(function, chunks):
            results += found
            bar.update(len(found))
    return results
