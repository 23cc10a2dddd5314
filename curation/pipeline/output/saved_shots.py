"""The folders of `--save-faces` and `--save-bodies`: pictures, and tables to ingest.

Each video and each run on a stream has a table of its own. So a folder can grow every week, and
no table is ever written again, which would lose the labels that a user has typed into it.
"""

import csv
import io
import logging
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from curation.core.files import file_sha256, json_sha256, storable
from curation.core.formats.saved_shots import FOLDERS, ShotKind, columns_of
from curation.core.images import Pixels, encode
from curation.core.outputs import OutputFolder, keep_out_of_git
from curation.pipeline.estimation.person import Person
from curation.pipeline.output.best_shots import BestShots, Shot, shots_of
from curation.pipeline.output.growing_files import GrowingFile, new_name
from curation.pipeline.tracking.track import Track

log = logging.getLogger(__name__)

_JPEG_QUALITY = 95
_DIGITS = 12  # of a hash in a name


class ShotFolder:
    """The folder of faces or of bodies, while one run adds to it.

    Attributes:
        pictures: How many this run has saved.
        subjects: Of how many tracks, or people in pictures.
    """

    def __init__(self, output: Path, kind: ShotKind) -> None:
        self.kind = kind
        self.path = output / FOLDERS[kind]
        OutputFolder(self.path).claim([])
        self.pictures = 0
        self.subjects = 0
        self._header = ",".join(columns_of(kind)) + "\n"
        table = self.path / f"{new_name('pictures', self.path)}.csv"
        self._of_pictures = GrowingFile(table, self._header)

    @contextmanager
    def of_video(self, video: Path) -> Iterator["TrackShots | None"]:
        """Yield what takes a video's shots, or None if an earlier run has saved them."""
        name = f"video-{file_sha256(video)[:_DIGITS]}"
        table = self.path / f"{name}.csv"
        if table.exists():
            shown = storable(str(video))
            log.info("The %s of %s are in %s already.", self.path.name, shown, table)
            yield None
            return
        rows: list[str] = []
        yield TrackShots(self, name, storable(str(video)), rows.append)
        if rows:
            with OutputFolder(self.path).file(table.name) as partial:
                partial.write_text(self._header + "".join(rows), encoding="utf-8", newline="")

    @contextmanager
    def of_stream(self, run: str, shown: str) -> Iterator["TrackShots"]:
        """Yield what takes a stream's shots. Their table grows as the tracks end."""
        name = f"{run}-{secrets.token_hex(3)}"  # two cameras may start in the same second
        with closing(GrowingFile(self.path / f"{name}.csv", self._header)) as table:

            def append(rows: str) -> None:
                table.append(rows)
                table.sync()

            yield TrackShots(self, name, shown, append)

    def add_picture(self, picture: Path, pixels: Pixels, people: Sequence[Person]) -> None:
        """Save each person as a subject of its own, unless an earlier run has had the picture."""
        name = f"pictures/picture-{file_sha256(picture)[:_DIGITS]}"
        if (self.path / name).exists():
            return
        for person, shot in shots_of(self.kind, pixels, people, frame=0, time=None):
            subject = f"{self.kind}-{_hash(name, person.xyxy)}"
            about = {"input": storable(str(picture)), "subject": subject}
            shots = {f"{subject}.jpg": shot}
            self._of_pictures.append(self.save(name, shots, person.record() | about))

    def save(self, folder: str, shots: Mapping[str, Shot], person: Mapping[str, Any]) -> str:
        """Write one subject's pictures under these names, and return their rows for a table."""
        keep_out_of_git(self.path)
        # A receipt for all of a stream's pictures would grow in memory without end.
        pictures = OutputFolder(self.path / folder)
        for name, shot in shots.items():
            with pictures.file(name) as partial:
                partial.write_bytes(encode(shot.pixels, "jpeg", _JPEG_QUALITY))
        self.pictures += len(shots)
        self.subjects += 1
        text = io.StringIO()
        rows = (_row(f"{folder}/{name}", shot, person) for name, shot in shots.items())
        csv.writer(text, lineterminator="\n").writerows(rows)
        return text.getvalue()

    def close(self) -> None:
        self._of_pictures.close()


class TrackShots:
    """Keeps the best shots of the tracks in view, and saves them as each track ends."""

    def __init__(
        self, folder: ShotFolder, name: str, input: str, add_rows: Callable[[str], None]
    ) -> None:
        self._folder = folder
        self._name = name
        self._input = input
        self._add_rows = add_rows
        self._best: defaultdict[int, BestShots] = defaultdict(BestShots)

    def start_anew(self, tracks: Iterable[int]) -> None:
        """Keep these tracks' next shots apart from their earlier ones."""
        for track in tracks:
            self._best[track].start_anew()

    def offer(self, pixels: Pixels, people: Sequence[Person], frame: int, time: float) -> None:
        """Consider the people in a frame on which nothing has been drawn yet."""
        for person, shot in shots_of(self._folder.kind, pixels, people, frame, time):
            if person.track:
                self._best[person.track].offer(shot)

    def save(self, ended: Track) -> None:
        shots = self._best.pop(ended.number, BestShots()).chosen()
        if not shots or not ended.is_a_person:
            return
        # With other settings, the same number in the same video is another person.
        subject = f"track-{ended.number:04}-{_hash(self._name, shots[0].frame, shots[0].xyxy)}"
        about = {"input": self._input, "subject": subject, "track": ended.number}
        named = {f"frame-{shot.frame:06}.jpg": shot for shot in shots}
        person = ended.estimate() | about
        self._add_rows(self._folder.save(f"{self._name}/{subject}", named, person))


def _hash(*values: object) -> str:
    return json_sha256(values)[:_DIGITS]


def _row(path: str, shot: Shot, person: Mapping[str, Any]) -> list[object]:
    """The cells under `columns_of`."""
    ages = [person["age"], *(person["age_interval"] or (None, None))]
    guesses = [None if age is None else round(age) for age in ages]
    input = re.sub(r"^(?=[=+\-@\t\r])", "'", person["input"])  # a spreadsheet would run it
    return [
        *(path, person["subject"], None, None),
        *(*guesses, person["gender"]),
        *(input, person["track"], shot.frame, shot.time),
        *shot.xyxy,
    ]
