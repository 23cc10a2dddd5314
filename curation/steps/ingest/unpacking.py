"""Unpacking archives, and the pictures inside tables, into `unpacked/SOURCE/`.

Each gets a folder there that follows the rule for outputs: a file that curate did not write stays.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from curation.core.outputs import RECEIPT, OutputFolder, keep_out_of_git
from curation.core.seeds import draw
from curation.core.workers import progress
from curation.sources.base import File
from curation.sources.tables.typed import ColumnarTable
from curation.steps.ingest.archives import Guard, archives_among
from curation.steps.ingest.listing import UNPACKED_STAMP, Listing

_NESTED_ARCHIVES = 2  # Kaggle's zips hold the owners' archives

log = logging.getLogger(__name__)


@dataclass
class Unpacker:
    folder: Path
    in_use: list[Path] = field(default_factory=list)
    """The folders that this ingest reads."""

    def add_archives(self, listing: Listing, candidates: Sequence[File]) -> Listing:
        """The listing, with the content of the archives among `candidates`."""
        for _ in range(_NESTED_ARCHIVES):
            archives = archives_among(candidates)
            if not archives:
                break
            loose = {(file.name, file.size) for file in listing.files}
            inside = Listing.of(
                self._unpack(archive.path, archive.parts, archive.extract)
                for archive in archives
                if not archive.is_unpacked_among(loose)
            )
            listing = Listing(listing.files + inside.files, listing.litter + inside.litter)
            candidates = inside.files
        return listing

    def pictures_of(self, table: Path) -> list[File]:
        """The pictures inside a table, as files."""

        def extract(folder: Path, guard: Guard) -> None:
            for name, data in ColumnarTable(table).pictures():
                guard.admits(name, len(data))
                (folder / name).write_bytes(data)

        return Listing.of([self._unpack(table, [File.at(table.as_posix())], extract)]).files

    def remove_unused(self) -> None:
        """Remove what curate unpacked from archives that the source no longer has."""
        for folder in set(self.folder.glob("*")) - set(self.in_use):
            if (folder / RECEIPT).is_file():
                OutputFolder(folder).remove()
                if not Listing.of([folder]).files:
                    (folder / RECEIPT).unlink()
                    with suppress(OSError):  # a hidden file of the user's is left
                        folder.rmdir()
            elif _is_without_receipt(folder):
                log.warning(
                    "%s is no longer read. Delete it, unless it has files of yours.", folder
                )

    def _unpack(
        self, container: Path, parts: Sequence[File], extract: Callable[[Path, Guard], None]
    ) -> Path:
        """The folder with the container's files, which is filled unless it holds them already."""
        stamp = str(draw(*((part.name, part.size, part.changed) for part in parts)))
        # With the size in its name, another archive of this name cannot replace the files that the
        # last good manifest points at.
        folder = self.folder / f"{container.name}-{sum(part.size for part in parts)}"
        while folder in self.in_use or (_is_without_receipt(folder) and _stamp_of(folder) != stamp):
            folder = folder.with_name(f"{folder.name}+")
        self.in_use.append(folder)
        output = OutputFolder(folder)
        if _stamp_of(folder) != stamp:
            bar = progress(f"Unpacking {container.name}", None, "file")
            with bar, output.replacing_all() as staging:
                extract(staging, Guard(container, bar))
                (staging / UNPACKED_STAMP).write_text(stamp)
            keep_out_of_git(self.folder.parent)
        return folder


def _stamp_of(folder: Path) -> str | None:
    path = folder / UNPACKED_STAMP
    return path.read_text(errors="replace") if path.is_file() else None


def _is_without_receipt(folder: Path) -> bool:
    """Nothing then shows which of that folder's files are curate's."""
    return (folder / UNPACKED_STAMP).is_file() and not (folder / RECEIPT).is_file()
