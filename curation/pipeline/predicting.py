"""The pipeline over files: annotated copies, and one record for each person in each frame."""

import json
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import IO, Any

from curation.core.errors import DataError, UsageError, first_few, require_extra
from curation.core.files import replacing, storable, write_text
from curation.core.images import Pixels, decode, encode, is_image_name, read_bytes
from curation.core.workers import Workers, cores, progress
from curation.pipeline.drawing import annotate, hide_heads
from curation.pipeline.page import Pipeline
from curation.pipeline.people import Person
from curation.pipeline.timings import Timings
from curation.pipeline.tracking import Tracker
from curation.pipeline.video import Frame, Video, recording

_VIDEO = re.compile(r"\.(mp4|m4v|mov|3gp|mkv|webm|avi|mpe?g|ts|m2?ts|flv|wmv|ogv)", re.IGNORECASE)
_MOST_THREADS = 8  # each has a few frames in memory
RECORDS = "predictions.jsonl"
_WRITTEN = (
    ".curate-predict"  # lists the annotated copies, so that a later run replaces nothing else
)
_UNSUPPORTED = (".avif", ".heic", ".heif")  # pictures that are named as unreadable, not passed over


@dataclass
class Predicted:
    output: Path
    inputs: int = 0
    frames: int = 0
    records: int = 0
    faults: dict[str, str] = field(default_factory=dict)
    """What was wrong, by input. All that could be read has its records."""
    people: dict[str, dict[str, int]] | None = None
    """With tracking: how many distinct people, by age range and gender."""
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
    """Run a pipeline on a picture, a video or a folder of them, and write the results into the folder `output`."""
    input, output = Path(input), Path(output)
    jobs = _jobs(input, output)
    if track:
        if all(_is_picture(path) for path in jobs):
            raise UsageError(f"--track follows people through a video, and {input} holds none.")
        require_extra("track", "trackers")
    pipeline.timings, in_networks = Timings(), pipeline.network_seconds
    with replacing(output / RECORDS) as partial, partial.open("w", encoding="utf-8") as records:
        run, started = (
            _Run(pipeline, records, Predicted(output, len(jobs)), track, blur),
            time.perf_counter(),
        )
        with progress("Predicting", len(jobs) if len(jobs) > 1 else 0, "file") as bar:
            for path, annotated in jobs.items():
                run.file(path, annotated)
                bar.update()
        done, seconds = run.done, time.perf_counter() - started
        if not done.frames:
            raise DataError(
                "; ".join(f"{name}: {fault}" for name, fault in list(done.faults.items())[:5])
            )
    (output / "people.jsonl").unlink(missing_ok=True)
    if track:
        write_text(
            output / "people.jsonl", "".join(json.dumps(person) + "\n" for person in run.tracked)
        )
        done.people = _census(run.tracked, pipeline.ranges.labels)
    done.frames_a_second = round(done.frames / seconds, 2)
    done.milliseconds_a_frame = pipeline.timings.table(
        pipeline.network_seconds - in_networks, done.frames
    )
    return done


def _jobs(input: Path, output: Path) -> dict[Path, Path]:
    """Each input file, and where its annotated copy goes."""
    if not input.exists():
        raise UsageError(
            f"{input} does not exist. Expected a picture, a video or a folder of them."
        )
    root, paths = (input, _media(input, output)) if input.is_dir() else (input.parent, [input])
    if output.resolve() == root.resolve() or output.is_file():
        raise UsageError(
            f"{output} holds the input, or is a file. Give another folder, so that nothing is written over."
        )
    if not paths:
        raise DataError(f"{input} holds no picture and no video.")
    jobs, taken = {}, {path.resolve() for path in paths}
    for path in paths:
        suffixes = (".jpg", ".jpeg", ".png") if _is_picture(path) else (".mp4",)
        target = output / path.relative_to(root)
        target = target if target.suffix.lower() in suffixes else target.with_suffix(suffixes[0])
        names = (
            target.with_stem(f"{target.stem}-{number}") if number > 1 else target
            for number in count(1)
        )
        jobs[path] = next(name for name in names if name.resolve() not in taken)
        taken.add(jobs[path].resolve())
    ours = (
        set(json.loads((output / _WRITTEN).read_bytes())) if (output / _WRITTEN).exists() else set()
    )
    targets = {target.relative_to(output).as_posix() for target in jobs.values()}
    if others := sorted(name for name in targets - ours if (output / name).exists()):
        raise UsageError(
            f"{output} already has {first_few(others)}, which predict did not write. Give another folder."
        )
    write_text(output / _WRITTEN, json.dumps(sorted(ours | targets)))
    return jobs


def _is_picture(path: Path) -> bool:
    return is_image_name(path.name) or path.suffix.lower() in _UNSUPPORTED


def _media(folder: Path, output: Path) -> list[Path]:
    earlier = output.resolve() if output.resolve().is_relative_to(folder.resolve()) else None
    return sorted(
        path
        for path in folder.rglob("*")
        if (_is_picture(path) or _VIDEO.fullmatch(path.suffix))
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and path.is_file()
        and not (earlier and path.resolve().is_relative_to(earlier))
    )


@dataclass
class _Run:
    pipeline: Pipeline
    records: IO[str]
    done: Predicted
    track: bool
    blur: bool
    tracked: list[dict[str, Any]] = field(default_factory=list)

    def file(self, path: Path, annotated: Path) -> None:
        name = storable(str(path))
        try:
            (self._picture if _is_picture(path) else self._video)(path, name, annotated)
        except DataError as error:
            self.done.faults[name] = str(error)

    def _picture(self, path: Path, name: str, annotated: Path) -> None:
        with self.pipeline.timings("codec"):
            try:
                pixels = decode(read_bytes(path)).copy()
            except OSError as error:
                raise DataError(f"it cannot be read ({error.strerror})") from error
        self._note(
            pixels, self.pipeline(pixels), {"input": name, "frame": 0, "time": None}, self.records
        )
        with self.pipeline.timings("codec"), replacing(annotated) as partial:
            partial.write_bytes(
                encode(pixels, "png" if annotated.suffix.lower() == ".png" else "jpeg", 92)
            )

    def _video(self, path: Path, name: str, annotated: Path) -> None:
        video, timed = Video(path), self.pipeline.timings
        tracker = (
            Tracker(float(video.rate), self.pipeline.ranges, self.pipeline.min_score)
            if self.track
            else None
        )
        # A track's estimate is known only at its end, so the records wait on disk until then.
        with tempfile.TemporaryFile("w+", encoding="utf-8", dir=self.done.output) as waiting:
            with (
                recording(annotated, video) as append,
                progress(path.name, video.length, "frame") as bar,
            ):
                for number, (frame, people) in enumerate(self._analysed(video)):
                    place = {
                        "input": name,
                        "frame": number,
                        "time": round(float(frame.pts * video.time_base), 4),
                    }
                    self._note(frame.pixels, people, place, waiting, tracker)
                    with timed("codec"):
                        append(frame)
                    bar.update()
            waiting.seek(0)
            self.records.writelines(
                (json.dumps(tracker.final(json.loads(x))) + "\n" for x in waiting)
                if tracker
                else waiting
            )
        self.tracked += (
            [{"input": name, **person} for person in tracker.people()] if tracker else []
        )
        if video.fault:
            raise DataError(video.fault)

    def _analysed(self, video: Video) -> Iterator[tuple[Frame, list[Person]]]:
        """The frames in order with their people, found a frame to a core."""
        frames, slots = iter(video), min(cores(), _MOST_THREADS)

        def decoded() -> Frame | None:
            with self.pipeline.timings("codec"):
                return next(frames, None)

        with ThreadPoolExecutor(slots) as threads:
            yield from Workers(threads, slots).map(
                lambda x: (x, self.pipeline(x.pixels, self.blur)), iter(decoded, None)
            )

    def _note(
        self,
        pixels: Pixels,
        people: list[Person],
        place: dict[str, Any],
        records: IO[str],
        tracker: Tracker | None = None,
    ) -> None:
        """Record a frame's people, and draw them on it."""
        with self.pipeline.timings("other"):
            if tracker:
                tracker.update(people, place["frame"])
            records.writelines(json.dumps(place | person.record()) + "\n" for person in people)
            if self.blur:
                hide_heads(pixels, people)
            annotate(pixels, people)
        self.done.frames += 1
        self.done.records += len(people)


def _census(people: Iterable[dict[str, Any]], ranges: list[str]) -> dict[str, dict[str, int]]:
    tally = Counter(
        (person["age_range"] or "unknown", person["gender"] or "unknown") for person in people
    )
    return {
        label: {gender: tally[label, gender] for gender in ("female", "male", "unknown")}
        for label in [*ranges, "unknown"]
    }
