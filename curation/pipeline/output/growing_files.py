"""The files of a stream, which grow while it runs. It cannot be read again, so none is replaced."""

import os
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import IO

from curation.core.files import naming_the_file
from curation.pipeline.video.reader import Frame, Properties
from curation.pipeline.video.writer import Recorder, recording_in_fragments

PART_SECONDS = 600  # of the stream in one video file


class GrowingFile:
    """A text file that holds whole lines at every moment. It is made with its first text.

    Args:
        path: The file.
        header: What comes before the first text.
        may_exist: Go on with a file that is there.
    """

    def __init__(self, path: Path, header: str = "", may_exist: bool = False) -> None:
        self._path = path
        self._mode = "ab" if may_exist else "xb"
        self._header = header
        self._file: IO[bytes] | None = None
        self._is_synced = True

    def append(self, lines: str) -> None:
        if self._file is None:
            self._file = self._path.open(self._mode, buffering=0)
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
