"""The folder of `--save-faces`: pictures, and tables that `curate ingest csv` reads.

Each video and each run on a stream has a table of its own. So the folder can grow every week, and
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
from curation.core.formats.saved_faces import COLUMNS
from curation.core.images import Pixels, encode
from curation.core.outputs import OutputFolder
from curation.pipeline.best_faces import BestFaces, Shot
from curation.pipeline.live_files import GrowingFile, new_name
from curation.pipeline.people import Person
from curation.pipeline.tracking import Track

log = logging.getLogger(__name__)

FACES = "faces"  # in the output folder

_JPEG_QUALITY = 95
_DIGITS = 12  # of a hash in a name
_HEADER = ",".join(COLUMNS) + "\n"


class FaceFolder:
    """The folder, while one run adds to it.

    Attributes:
        faces: How many faces this run has saved.
        subjects: Of how many tracks, or people in pictures.
    """

    def __init__(self, output: Path) -> None:
        self.path = output / FACES
        OutputFolder(self.path).claim([])
        self.faces = 0
        self.subjects = 0
        self._of_pictures = GrowingFile(self._new_table("pictures"), _HEADER)

    @contextmanager
    def of_video(self, video: Path) -> Iterator["TrackFaces | None"]:
        """Yield what takes a video's faces, or None if an earlier run has saved them."""
        name = f"video-{file_sha256(video)[:_DIGITS]}"
        table = self.path / f"{name}.csv"
        if table.exists():
            log.info("The faces of %s are in %s already.", storable(str(video)), table)
            yield None
            return
        rows: list[str] = []
        yield TrackFaces(self, name, storable(str(video)), rows.append)
        if rows:
            with OutputFolder(self.path).file(table.name) as partial:
                partial.write_text(_HEADER + "".join(rows), encoding="utf-8", newline="")

    @contextmanager
    def of_stream(self, run: str, shown: str) -> Iterator["TrackFaces"]:
        """Yield what takes a stream's faces. Their table grows as the tracks end."""
        name = f"{run}-{secrets.token_hex(3)}"  # two cameras may start in the same second
        with closing(GrowingFile(self.path / f"{name}.csv", _HEADER)) as table:

            def append(rows: str) -> None:
                table.append(rows)
                table.sync()

            yield TrackFaces(self, name, shown, append)

    def add_picture(self, picture: Path, pixels: Pixels, people: Sequence[Person]) -> None:
        """Save each face as a subject of its own, unless an earlier run has had the picture."""
        name = f"pictures/picture-{file_sha256(picture)[:_DIGITS]}"
        if (self.path / name).exists():
            return
        for person in people:
            shot = person.face and Shot.of(pixels, person.face, frame=0, time=None)
            if shot:
                subject = f"face-{_hash(name, person.xyxy)}"
                about = {"input": storable(str(picture)), "subject": subject}
                shots = {f"{subject}.jpg": shot}
                self._of_pictures.append(self.save(name, shots, person.record() | about))

    def save(self, folder: str, shots: Mapping[str, Shot], person: Mapping[str, Any]) -> str:
        """Write one subject's pictures under these names, and return their rows for a table."""
        # A receipt for all of a stream's faces would grow in memory without end.
        pictures = OutputFolder(self.path / folder)
        for name, shot in shots.items():
            with pictures.file(name) as partial:
                partial.write_bytes(encode(shot.pixels, "jpeg", _JPEG_QUALITY))
        self.faces += len(shots)
        self.subjects += 1
        text = io.StringIO()
        rows = (_row(f"{folder}/{name}", shot, person) for name, shot in shots.items())
        csv.writer(text, lineterminator="\n").writerows(rows)
        return text.getvalue()

    def close(self) -> None:
        self._of_pictures.close()

    def _new_table(self, kind: str) -> Path:
        return self.path / f"{new_name(kind, self.path)}.csv"


class TrackFaces:
    """Keeps the best faces of the tracks in view, and saves them as each track ends."""

    def __init__(
        self, folder: FaceFolder, name: str, input: str, add_rows: Callable[[str], None]
    ) -> None:
        self._folder = folder
        self._name = name
        self._input = input
        self._add_rows = add_rows
        self._best: defaultdict[int, BestFaces] = defaultdict(BestFaces)

    def offer(self, pixels: Pixels, people: Iterable[Person], frame: int, time: float) -> None:
        """Consider the faces of a frame on which nothing has been drawn yet."""
        for person in people:
            if person.track and person.face:
                shot = Shot.of(pixels, person.face, frame, time)
                if shot:
                    self._best[person.track].offer(shot)

    def save(self, ended: Track) -> None:
        best = self._best.pop(ended.number, None)
        if best is None or not ended.is_a_person:
            return
        shots = best.chosen()
        # With other settings, the same number in the same video is another person.
        subject = f"track-{ended.number:04}-{_hash(self._name, shots[0].frame, shots[0].xyxy)}"
        about = {"input": self._input, "subject": subject, "track": ended.number}
        named = {f"frame-{shot.frame:06}.jpg": shot for shot in shots}
        person = ended.estimate() | about
        self._add_rows(self._folder.save(f"{self._name}/{subject}", named, person))


def _hash(*values: object) -> str:
    return json_sha256(values)[:_DIGITS]


def _row(path: str, shot: Shot, person: Mapping[str, Any]) -> list[object]:
    """The cells under `COLUMNS`."""
    ages = [person["age"], *(person["age_interval"] or (None, None))]
    guesses = [None if age is None else round(age) for age in ages]
    input = re.sub(r"^(?=[=+\-@\t\r])", "'", person["input"])  # a spreadsheet would run it
    return [
        *(path, person["subject"], None, None),
        *(*guesses, person["gender"]),
        *(input, person["track"], shot.frame, shot.time),
        *shot.xyxy,
    ]
