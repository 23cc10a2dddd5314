"""Finding every file of a download, however it was nested or unzipped."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from curation.core.outputs import RECEIPT
from curation.sources.base import File

UNPACKED_STAMP = ".unpacked-from"

_LITTER = {
    *("__macosx", "icon\r", "@eadir"),
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin"),
}


@dataclass
class Listing:
    files: list[File] = field(default_factory=list)
    litter: int = 0
    """How many files are hidden, or were left by a file manager."""

    @classmethod
    def of(cls, paths: Iterable[Path], avoid: Collection[Path] = ()) -> "Listing":
        """Each file once, in a fixed order.

        Args:
            paths: Folders, which are searched at any depth, and files.
            avoid: Folders not to enter, unless a path lies inside one.
        """
        avoided = [folder.resolve() for folder in avoid]
        listing = cls()
        files = {}
        for path in paths:
            found = listing._walk(path, avoided) if path.is_dir() else [File.at(path.as_posix())]
            files.update({file.path: file for file in found})
        listing.files = list(files.values())
        return listing

    def _walk(self, top: Path, avoided: Collection[Path]) -> Iterator[File]:
        """Links are followed, once."""
        real_top = top.resolve()
        seen = {folder for folder in avoided if not real_top.is_relative_to(folder)}
        pending = [(top.as_posix(), False)]
        while pending:
            folder, is_in_litter = pending.pop()
            real = Path(folder).resolve()
            if real in seen:
                continue
            seen.add(real)
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
            for entry in entries:
                path = f"{folder}/{entry.name}"
                litter = is_in_litter or is_litter(entry.name)
                if entry.is_dir(follow_symlinks=not litter):
                    if not litter or os.access(path, os.R_OK | os.X_OK):
                        pending.append((path, litter))
                elif not litter and (entry.is_file() or entry.is_symlink()):
                    yield File.at(path)
                elif entry.name not in (RECEIPT, UNPACKED_STAMP):  # curate's own
                    self.litter += 1


def is_litter(name: str) -> bool:
    is_hidden = name.startswith((".", "~$"))
    return is_hidden or name.lower() in _LITTER or name.endswith(":Zone.Identifier")
