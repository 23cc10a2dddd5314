"""The pipeline over files: annotated versions, and one record for each person in each frame."""

import json
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from curation.core.errors import DataError
from curation.core.files import storable
from curation.core.images import ImageFormat, decode, encode, read_bytes
from curation.core.outputs import OutputFolder
from curation.core.workers import progress
from curation.pipeline.analysis import (
    THE_END,
    Analysis,
    Detected,
    Job,
    draw,
    frame_workers,
    json_line,
)
from curation.pipeline.inputs import is_picture
from curation.pipeline.recording import recording
from curation.pipeline.results import PEOPLE, RECORDS, open_results
from curation.pipeline.tracking import Track
from curation.pipeline.video import Frame, Video

_JPEG_QUALITY = 92
_WAITING_FRAMES = 3  # to be encoded


def predict_files(job: Job, annotated: dict[Path, str]) -> None:
    """Go through these files, each with the name of its annotated version."""
    folder = open_results(job.done.output)
    folder.claim([RECORDS, *annotated.values()])
    if job.track:
        folder.claim([PEOPLE])
    with folder.file(RECORDS) as partial, partial.open("w", encoding="utf-8") as records:
        files = _Files(job, folder, records)
        files.run(annotated)
    if job.track:
        with folder.file(PEOPLE) as partial:
            partial.write_text("".join(map(json_line, files.people)), encoding="utf-8")
    else:
        folder.remove([PEOPLE])


@dataclass
class _Files:
    job: Job
    folder: OutputFolder
    records: IO[str]
    people: list[dict[str, Any]] = field(default_factory=list)

    def run(self, annotated: dict[Path, str]) -> None:
        done = self.job.done
        shown_total = len(annotated) if len(annotated) > 1 else 0  # a total of 0 hides the bar
        with progress("Predicting", shown_total, "file") as bar:
            for path, name in annotated.items():
                try:
                    with self.folder.file(name) as partial:
                        if is_picture(path):
                            self._picture(path, partial)
                        else:
                            self._video(path, partial)
                except DataError as error:
                    done.faults[storable(str(path))] = str(error)
                bar.update()
        if not done.frames:
            faults = [f"{name}: {fault}" for name, fault in done.faults.items()]
            raise DataError("; ".join(faults[:5]))

    def _picture(self, path: Path, annotated: Path) -> None:
        timings = self.job.pipeline.timings
        with timings("codec"):
            try:
                pixels = decode(read_bytes(path)).copy()
            except OSError as error:
                raise DataError(f"it cannot be read ({error.strerror})") from error
        people = self.job.pipeline(pixels)
        heads_to_hide = self.job.heads_to_hide(pixels)
        with timings("other"):
            place = {"input": storable(str(path)), "frame": 0, "time": None}
            for person in people:
                self._record(place | person.record())
            for folder in self.job.shot_folders:
                folder.add_picture(path, pixels, people)
            draw(pixels, people, heads_to_hide)
        with timings("codec"):
            format: ImageFormat = "png" if path.suffix.lower() == ".png" else "jpeg"
            annotated.write_bytes(encode(pixels, format, _JPEG_QUALITY))
        self.job.count_frame(pixels, is_picture=True)

    def _video(self, path: Path, annotated: Path) -> None:
        video = Video(path)
        name = storable(str(path))
        # A track's estimate is known only at its end, so the records wait on disk until then.
        with tempfile.TemporaryFile("w+", encoding="utf-8", dir=self.folder.path) as waiting:
            tracks = self._frames(path, video, annotated, waiting)
            estimates = {track.number: track.estimate() for track in tracks}
            waiting.seek(0)
            for record in map(json.loads, waiting):
                self._record(record | estimates.get(record["track"], {}))
        tracks.sort(key=lambda track: track.number)
        self.people += [{"input": name, **track.record()} for track in tracks if track.is_a_person]
        if video.fault:
            self.job.done.faults[name] = video.fault

    def _frames(self, path: Path, video: Video, annotated: Path, waiting: IO[str]) -> list[Track]:
        """Write a video's annotated frames and their records, and return its tracks."""
        tracks = []
        with ExitStack() as opened:
            shots = [opened.enter_context(each.of_video(path)) for each in self.job.shot_folders]
            record = opened.enter_context(self._recording(annotated, video))
            bar = opened.enter_context(progress(storable(path.name), video.length, "frame"))
            analysis = Analysis(self.job, float(video.rate), [each for each in shots if each])
            for detected in self._detected(video, analysis):
                records = analysis.conclude(detected, input=storable(str(path)))
                with self.job.pipeline.timings("other"):
                    waiting.writelines(map(json_line, records))
                    tracks += analysis.ended_tracks()
                record(detected.frame)
                bar.update()
            return tracks + analysis.ended_tracks(THE_END)

    @contextmanager
    def _recording(self, path: Path, like: Video) -> Iterator[Callable[[Frame], None]]:
        """Yield what takes the frames. Each is encoded while the next one is analysed."""
        with recording(path, like) as recorder, ThreadPoolExecutor(1) as thread:
            running: deque[Future[None]] = deque()

            def append(frame: Frame) -> None:
                with self.job.pipeline.timings("codec"):
                    recorder.append(frame)

            def record(frame: Frame) -> None:
                running.append(thread.submit(append, frame))
                if len(running) > _WAITING_FRAMES:
                    running.popleft().result()

            yield record
            for future in running:
                future.result()

    def _detected(self, video: Video, analysis: Analysis) -> Iterator[Detected]:
        """The frames in order, with what is in them."""
        frames = iter(video)

        def next_frame() -> Frame | None:
            with self.job.pipeline.timings("codec"):
                return next(frames, None)

        with frame_workers() as workers:
            yield from workers.map(analysis.detect, map(analysis.plan, iter(next_frame, None)))

    def _record(self, record: dict[str, Any]) -> None:
        self.records.write(json_line(record))
        self.job.done.records += 1
