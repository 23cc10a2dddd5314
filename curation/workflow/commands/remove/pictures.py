"""The pictures that curate itself wrote, and their tables: unpacked, or saved by `predict`."""

import csv
import io
import re
from pathlib import Path

import polars as pl

from curation.core.files import locate
from curation.core.formats.saved_shots import FOLDERS
from curation.core.outputs import OutputFolder
from curation.workflow.commands.remove.removal import Removal
from curation.workflow.engine.workspace import absolute
from curation.workflow.stored import unpacked

_SAVED_IN = re.compile(r"(track-\d+|picture)-[0-9a-f]{12}")


def forget(removal: Removal) -> None:
    space = removal.space
    for name, source in space.sources().items():
        rows = source.read("sample_id", "path", "sha256")
        goes = pl.col("sample_id").is_in(removal.removed["sample_id"].implode())
        going = rows.filter(goes)
        staying = rows.filter(~goes)
        if removal.source in (None, name):
            for path in unpacked.prune(space, name, going, staying, removal.files):
                removal.leave(path)
        if not removal.source:  # a dropped source can come back, and these are its files
            root = absolute(space.folder / source.location.root)
            files = _saved(going.join(staying, on="sha256", how="anti"), root)
            if len(removal.marks):  # a subject goes with the whole of their tracks
                files = _whole_tracks(files) - _saved(staying.drop_nulls("sha256"), root)
            _delete_saved(sorted(filter(Path.is_file, files)), removal)


def _whole_tracks(files: set[Path]) -> set[Path]:
    tracks = {file.parent for file in files if file.parent.name.startswith("track-")}
    return files.union(*(track.glob("*.jpg") for track in tracks))


def _saved(rows: pl.DataFrame, root: Path) -> set[Path]:
    """The rows' files that lie where `predict` saves a track's or a picture's."""
    files = (Path(locate(root, path)) for path in rows["path"].drop_nulls())
    return {file for file in files if _SAVED_IN.fullmatch(file.parent.name)}


def _delete_saved(files: list[Path], removal: Removal) -> None:
    """A saved picture is `KIND/RECORDING/TRACK/NAME`, and the tables lie in `KIND`."""
    for file in files:
        removal.delete_if_unchanged(file, OutputFolder(file.parent))
    for folder in sorted({file.parent.parent.parent for file in files}):
        names = {file.relative_to(folder).as_posix() for file in files if folder in file.parents}
        for table in sorted(folder.glob("*.csv")):
            _drop_lines(table, names, removal)
        _name_other_kind(folder, names, removal)


def _drop_lines(table: Path, pictures: set[str], removal: Removal) -> None:
    text = table.read_text(encoding="utf-8", errors="replace")
    if not any(name in text for name in pictures):
        return
    output = OutputFolder(table.parent)
    if not output.is_ours(table.name):
        removal.leave(table)
        return
    rows = list(csv.reader(io.StringIO(text)))
    staying = [row for row in rows if row[0] not in pictures]
    with (
        output.file(table.name) as partial,
        partial.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file, lineterminator="\n").writerows(staying)
    removal.count(table, len(rows) - len(staying))


def _name_other_kind(folder: Path, pictures: set[str], removal: Removal) -> None:
    """The same track's body beside its face. With other settings that number is a stranger's."""
    tracks = {name.rpartition("/")[0].rpartition("-")[0] for name in pictures if "/track-" in name}
    for other in set(FOLDERS.values()) - {folder.name}:
        for track in sorted(tracks):
            for path in sorted((folder.parent / other).glob(f"{track}-*")):
                if any(path.glob("*.jpg")):
                    removal.leave(path)
