"""Clearing `unpacked/SOURCE/` of removed samples.

Its tables, inner archives and other forms of a picture could all hold them. So it keeps only the
pictures of the samples that stay, and the next ingest unpacks the archives again.
"""

from pathlib import Path

import polars as pl

from curation.core.files import locate
from curation.core.images import is_image_name
from curation.core.outputs import OutputFolder
from curation.steps.ingest.listing import Listing
from curation.workflow.engine.workspace import Workspace, absolute


def prune(
    space: Workspace, source: str, removed: pl.DataFrame, staying: pl.DataFrame, files: pl.Series
) -> list[Path]:
    """Delete what curate unpacked of a source's removed rows, and of the files with these hashes.

    Returns:
        What may hold them and stays, since it is edited, the user's, or the only copy of a table.
    """
    unpacked = absolute(space.folder / "unpacked" / source)
    folders = [OutputFolder(path) for path in sorted(unpacked.glob("[!.]*")) if path.is_dir()]
    if not folders:
        return []
    root = absolute(space.folder / space.source(source).location.root)
    used = {Path(locate(root, path)) for path in staying["path"].drop_nulls()}
    theirs = {Path(locate(root, path)) for path in removed["path"].drop_nulls()} - used
    is_adopted = any(_inputs(space, name, within=unpacked) for name in space.sources())
    if not is_adopted:
        keeps_only_used = len(removed) and (not used or _is_renewable(space, source, folders))
        for folder in folders:
            names = folder.unchanged(None if keeps_only_used else set(files))
            folder.remove([name for name in names if folder.path / name not in used])
    if removed.is_empty():
        return []
    left = (Path(file.path) for file in Listing.of([unpacked]).files)
    return sorted(path for path in left if path in theirs or not is_image_name(path.name))


def _inputs(space: Workspace, source: str, within: Path | None = None) -> list[Path]:
    """The folders, archives and tables that the user gave for a source."""
    location = space.source(source).location
    given = [*location.given, *location.options.get("table", ())]
    paths = [absolute(space.folder / path) for path in given]
    return [path for path in paths if within is None or path.is_relative_to(within)]


def _is_renewable(space: Workspace, source: str, folders: list[OutputFolder]) -> bool:
    """Whether every archive is at hand, and no file that came out of one has been edited."""
    places = [*_inputs(space, source), *(folder.path for folder in folders)]
    names = {file.name for file in Listing.of(filter(Path.exists, places)).files}
    archives = {folder.path.name.rpartition("-")[0] for folder in folders}  # see `Unpacker`
    return archives <= names and not any(folder.edited() for folder in folders)
