"""The pipeline over files: annotated versions, and one record for each person in each frame."""

import json
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from curation.core.errors import DataError, UsageError
from curation.core.files import storable
from curation.core.images import ImageFormat, Pixels, decode, encode, read_bytes
from curation.core.outputs import OutputFolder, local_path
from curation.core.vision.boxes import Boxes
from curation.core.workers import Workers, cores, progress
from curation.pipeline.drawing import annotate, hide_heads
from curation.pipeline.inputs import find_inputs, is_picture
from curation.pipeline.page import Pipeline
from curation.pipeline.people import Person
from curation.pipeline.recording import recording
from curation.pipeline.results import PEOPLE, RECORDS, open_results
from curation.pipeline.timings import Timings
from curation.pipeline.tracking import Tracker
from curation.pipeline.video import Frame, Video
from curation.pipeline.watching import Seen, Watcher

_MAX_THREADS = 8  # each has a few frames in memory
_JPEG_QUALITY = 92


@dataclass
class Predicted:
    """What `predict` did.

    Attributes:
        output: The folder with the results.
        inputs: The number of pictures and videos.
        frames: The number of frames, where a picture is one.
        records: The number of lines in `predictions.jsonl`.
        faults: What was wrong, by input. All that could be read has its records.
        skipped: The files in the input folder that are neither a picture nor a video.
        people: With tracking, the number of distinct people by age range and gender.
        frames_a_second: The speed, from decoding to the annotated file.
        milliseconds_a_frame: Where the time went.
    """

    output: Path
    inputs: int = 0
    frames: int = 0
    records: int = 0
    faults: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    people: dict[str, dict[str, int]] | None = None
    frames_a_second: float = 0
    milliseconds_a_frame: dict[str, float] = field(default_factory=dict)


def predict(
    input: Path | str,
    output: Path | str,
    pipeline: Pipeline,
    *,
    track: bool = False,
    blur: bool = False,
) -> Predicted:
    """Run a pipeline over files, and write `predictions.jsonl` and an annotated version of each.

    Args:
        input: A picture, a video, or a folder of them.
        output: The folder for the results. Only earlier results are replaced in it.
        pipeline: The models to run.
        track: Follow people through each video, give each one estimate, and write `people.jsonl`.
        blur: Hide heads in the annotated versions. It changes no record.
    """
    input = local_path(input)
    output = local_path(output)
    annotated, skipped = find_inputs(input, output)
    folder = open_results(output)
    folder.claim([RECORDS, *annotated.values()])
    if track:
        if all(map(is_picture, annotated)):
            raise UsageError(f"--track follows people through a video, and {input} holds none.")
        folder.claim([PEOPLE])

    done = Predicted(output, len(annotated), skipped=[storable(str(path)) for path in skipped])
    pipeline.timings = Timings()
    earlier_network_seconds = pipeline.network_seconds
    started = time.perf_counter()
    with folder.file(RECORDS) as partial, partial.open("w", encoding="utf-8") as records:
        job = _Job(pipeline, folder, records, done, track=track, blur=blur)
        job.run(annotated)
        seconds = time.perf_counter() - started
    if track:
        with folder.file(PEOPLE) as partial:
            partial.write_text("".join(map(_line, job.tracked)), encoding="utf-8")
        done.people = _count_people(job.tracked, pipeline.ranges.labels)
    else:
        folder.remove([PEOPLE])

    done.frames_a_second = round(done.frames / seconds, 2)
    network_seconds = pipeline.network_seconds - earlier_network_seconds
    done.milliseconds_a_frame = pipeline.timings.table(network_seconds, done.frames)
    return done


class _Found(NamedTuple):
    """What the networks found in one frame."""

    people: list[Person]
    heads_to_hide: Boxes | None  # besides these people's; None if nothing is hidden


@dataclass
class _Job:
    """One call of `predict`, while it goes through its files."""

    pipeline: Pipeline
    folder: OutputFolder
    records: IO[str]
    done: Predicted
    track: bool
    blur: bool
    tracked: list[dict[str, Any]] = field(default_factory=list)

    def run(self, annotated: dict[Path, str]) -> None:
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
                    self.done.faults[storable(str(path))] = str(error)
                bar.update()
        if not self.done.frames:
            faults = [f"{name}: {fault}" for name, fault in self.done.faults.items()]
            raise DataError("; ".join(faults[:5]))

    def _picture(self, path: Path, annotated: Path) -> None:
        with self.pipeline.timings("codec"):
            try:
                pixels = decode(read_bytes(path)).copy()
            except OSError as error:
                raise DataError(f"it cannot be read ({error.strerror})") from error
        found = _Found(self.pipeline(pixels), self._heads_to_hide(pixels))
        with self.pipeline.timings("other"):
            for person in found.people:
                self._record({**_place(path, 0, None), **person.record()})
            _draw(pixels, found)
        with self.pipeline.timings("codec"):
            format: ImageFormat = "png" if path.suffix.lower() == ".png" else "jpeg"
            annotated.write_bytes(encode(pixels, format, _JPEG_QUALITY))
        self.done.frames += 1

    def _video(self, path: Path, annotated: Path) -> None:
        video = Video(path)
        tracker = None
        if self.track:
            tracker = Tracker(self.pipeline, float(video.rate))
        # A track's estimate is known only at its end, so the records wait on disk until then.
        with tempfile.TemporaryFile("w+", encoding="utf-8", dir=self.done.output) as waiting:
            self.done.frames += self._frames(path, video, tracker, annotated, waiting)
            waiting.seek(0)
            tracks = tracker.finish() if tracker else []
            estimates = {track.number: track.estimate() for track in tracks}
            for record in map(json.loads, waiting):
                self._record(record | estimates.get(record["track"], {}))
        name = storable(str(path))
        tracks.sort(key=lambda track: track.number)
        self.tracked += [{"input": name, **track.record()} for track in tracks if track.is_a_person]
        if video.fault:
            self.done.faults[name] = video.fault

    def _frames(
        self, path: Path, video: Video, tracker: Tracker | None, annotated: Path, waiting: IO[str]
    ) -> int:
        """Write a video's annotated frames and their records, and return the number of frames."""
        number = 0
        with (
            recording(annotated, video) as recorder,
            progress(storable(path.name), video.length, "frame") as bar,
        ):
            watcher = tracker or Watcher(self.pipeline)
            for frame, seen, heads_to_hide in self._analysed(video, watcher):
                found = _Found(watcher.update(seen, number, float(frame.time)), heads_to_hide)
                with self.pipeline.timings("other"):
                    place = _place(path, number, round(float(frame.time), 4))
                    waiting.writelines(_line(place | person.record()) for person in found.people)
                    _draw(frame.pixels, found)
                with self.pipeline.timings("codec"):
                    recorder.append(frame)
                number += 1
                bar.update()
        return number

    def _analysed(
        self, video: Video, watcher: Watcher | Tracker
    ) -> Iterator[tuple[Frame, Seen, Boxes | None]]:
        """The frames in order, with what is in them. Each core works on a frame of its own."""
        frames = iter(video)

        def next_frame() -> Frame | None:
            with self.pipeline.timings("codec"):
                return next(frames, None)

        def analyse(frame: Frame) -> tuple[Frame, Seen, Boxes | None]:
            return frame, watcher.detect(frame.pixels), self._heads_to_hide(frame.pixels)

        slots = min(cores(), _MAX_THREADS)
        with ThreadPoolExecutor(slots) as threads:
            yield from Workers(threads, slots).map(analyse, iter(next_frame, None))

    def _heads_to_hide(self, pixels: Pixels) -> Boxes | None:
        return self.pipeline.possible_heads(pixels) if self.blur else None

    def _record(self, record: dict[str, Any]) -> None:
        self.records.write(_line(record))
        self.done.records += 1


def _place(path: Path, frame: int, seconds: float | None) -> dict[str, Any]:
    return {"input": storable(str(path)), "frame": frame, "time": seconds}


def _line(record: dict[str, Any]) -> str:
    return json.dumps(record) + "\n"


def _draw(pixels: Pixels, found: _Found) -> None:
    if found.heads_to_hide is not None:
        hide_heads(pixels, found.people, found.heads_to_hide)
    annotate(pixels, found.people)


def _count_people(people: Iterable[dict[str, Any]], ranges: list[str]) -> dict[str, dict[str, int]]:
    """The number of people by age range and gender."""
    counts = Counter(
        (person["age_range"] or "unknown", person["gender"] or "unknown") for person in people
    )
    return {
        label: {gender: counts[label, gender] for gender in ("female", "male", "unknown")}
        for label in [*ranges, "unknown"]
    }
