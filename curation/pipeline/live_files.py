"""The files of a stream, which grow while it runs and are never replaced.

A stream cannot be read again. So its files are in no receipt, which keeps every command from
replacing them, and the next run into their folder renames those whose names it needs.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from curation.core.errors import UsageError
from curation.core.files import naming_the_file
from curation.core.formats.checksums import checked_json_text, read_checked_json
from curation.core.outputs import OutputFolder
from curation.pipeline.recording import Recorder, recording_in_fragments
from curation.pipeline.video import Frame, Properties

log = logging.getLogger(__name__)

PART_SECONDS = 600  # of the stream in one video file
_LAST_STREAM = ".curate-stream"  # names the run, if the folder's JSON Lines are a stream's
_MUTEX = ".curate-mutex"


class GrowingFile:
    """A text file that holds whole lines at every moment. It is made with its first text."""

    def __init__(self, path: Path, header: str = "") -> None:
        self._path = path
        self._header = header
        self._file: IO[bytes] | None = None
        self._is_synced = True

    def append(self, lines: str) -> None:
        if self._file is None:
            self._file = self._path.open("xb", buffering=0)
            lines = self._header + lines
        left = lines.encode()
        whole = self._file.tell()
        try:
            with naming_the_file(self._path):
                while left:
                    left = left[self._file.write(left) :]
                    self._is_synced = False
        except OSError:  # such as a full disk
            self._file.truncate(whole)
            raise

    def sync(self) -> None:
        """Make what has been appended outlast a power cut."""
        if self._file and not self._is_synced:
            os.fsync(self._file.fileno())
            self._is_synced = True

    def close(self) -> None:
        if self._file:
            with self._file:
                self.sync()


class VideoParts:
    """The annotated video, in files of `PART_SECONDS`, so that the older ones can be deleted."""

    def __init__(self, folder: Path, run: str, like: Properties) -> None:
        self._folder = folder
        self._run = run
        self._like = like
        self._part = -1
        self._opened = ExitStack()
        self._file: IO[bytes] | None = None
        self._recorder: Recorder | None = None

    def append(self, frame: Frame) -> None:
        part, time_in_part = divmod(frame.time, PART_SECONDS)
        path = self._folder / f"{self._run}-{part + 1:04}.mp4"
        with naming_the_file(path):
            if self._recorder is None or part != self._part:
                self.close()
                self._part = part
                self._file = self._opened.enter_context(path.open("xb"))
                self._opened.callback(self.sync)
                fragments = recording_in_fragments(self._file, self._like)
                self._recorder = self._opened.enter_context(fragments)
            self._recorder.append(Frame(frame.pixels, time_in_part))

    def sync(self) -> None:
        if self._file and not self._file.closed:
            self._file.flush()
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._opened.close()


def new_name(kind: str, folder: Path) -> str:
    """A name such as `stream-20260131T093000Z`, with which no file in the folder begins."""
    stamped = f"{kind}-{datetime.now(UTC):%Y%m%dT%H%M%S}Z"
    name = stamped
    numbers = count(2)
    while any(folder.glob(f"{name}[.-]*")):
        name = f"{stamped}_{next(numbers)}"
    return name


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Refuse if another run is writing to this folder."""
    OutputFolder(folder).claim([])
    try:
        held = FileLock(folder / _MUTEX).acquire(blocking=False)
    except Timeout:
        raise UsageError(
            f"Another run of predict is writing to {folder}. Stop it, or give another folder."
        ) from None
    with held:
        yield


def holds_a_stream(folder: Path) -> bool:
    return (folder / _LAST_STREAM).exists()


def mark_as_stream(folder: OutputFolder, run: str, names: list[str]) -> None:
    """Note that these files, which are about to be written, are this run's."""
    with folder.file(_LAST_STREAM) as partial:
        partial.write_text(checked_json_text({"run": run, "files": names}), encoding="utf-8")


def set_last_stream_aside(folder: Path) -> None:
    """If the folder's JSON Lines are a stream's, put that run's name before theirs."""
    if not holds_a_stream(folder):
        return
    last = read_checked_json(folder / _LAST_STREAM, "Choose another folder for the results.")
    names = [name for name in last["files"] if (folder / name).exists()]
    kept_as = {name: f"{last['run']}.{name}" for name in names}
    OutputFolder(folder).claim(kept_as.values())
    for name, new in kept_as.items():
        (folder / name).rename(folder / new)
        log.info("The last stream's %s is now %s.", name, folder / new)
    (folder / _LAST_STREAM).unlink()
