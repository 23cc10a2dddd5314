"""Finding every file of a download, however it was nested or unzipped."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from curation.sources.base import File

_LITTER = {
    "__macosx",
    "thumbs.db",
    "ehthumbs.db",
    "desktop.ini",
    "$recycle.bin",
    "@eadir",
    "icon\r",
}


def is_litter(name: str) -> bool:
    return (
        name.startswith((".", "~$")) or name.lower() in _LITTER or name.endswith(":Zone.Identifier")
    )


def describe(path: str) -> File:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
    except OSError:  # a link to nothing: it is listed, and found unreadable later
        return File(path, 0, "")
    return File(path, status.st_size, f"{status.st_mtime_ns}:{status.st_ctime_ns}")


def walk(folder: Path, avoid: Collection[Path] = ()) -> Iterator[File | None]:
    """Each file under the folder in a fixed order, and None for each that is litter. Links are followed, once."""
    seen = {path.resolve() for path in avoid if not folder.resolve().is_relative_to(path.resolve())}
    pending = [(folder.as_posix(), False)]
    while pending:
        current, in_litter = pending.pop()
        if (real := Path(current).resolve()) in seen:
            continue
        seen.add(real)
        with os.scandir(current) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                path, litter = f"{current}/{entry.name}", in_litter or is_litter(entry.name)
                if entry.is_dir(follow_symlinks=not litter):
                    if not litter or os.access(path, os.R_OK | os.X_OK):
                        pending.append((path, litter))
                elif litter or not (entry.is_file() or entry.is_symlink()):
                    yield None
                else:
                    yield describe(path)
