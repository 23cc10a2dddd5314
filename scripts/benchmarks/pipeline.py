"""The pipeline's speed on a video and on a crowd, and its memory over a video ten times as long.

Usage: pipeline.py VIDEO CROWD_PICTURE HEAD_RUN BODY_RUN

The crowd is a slow pan over the picture at 1280x720. Memory is measured with tracking, on the
video's first 200 frames and on those ten times over. The last lines give what the carrying
of boxes changes, and the reuse of estimates.

The published figures are from decoding to the annotated file, with the default networks. Their
video is Intel's sample one-by-one-person-detection.mp4, where everyone is seen from behind, so the
head network has next to nothing to do. Both inputs have 10 frames a second.
"""

import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice, pairwise, product
from pathlib import Path

import numpy as np
from measure import curate
from records import box_of, read_lines

from curation.core.images import Pixels, decode
from curation.core.vision.boxes import as_boxes, overlaps
from curation.core.vision.framing import Preprocessing
from curation.pipeline import Pipeline
from curation.pipeline.video.reader import Frame, Video
from curation.pipeline.video.writer import recording


def write(path: Path, frames: Iterable[Pixels], like: Video) -> Path:
    with recording(path, like) as recorder:
        for number, pixels in enumerate(frames):
            recorder.append(Frame(pixels.copy(), number / like.properties.rate))
    return path


def print_carrying(name: str, scratch: Path) -> None:
    """Compare the records with those of a search in every frame."""
    by_frame = defaultdict(list)
    for record in read_lines(scratch / name / "predictions.jsonl"):
        by_frame[record["frame"]].append(box_of(record))
    best = np.array(
        [
            overlaps(as_boxes(box_of(record)), as_boxes(by_frame[record["frame"]])).max(initial=0)
            for record in read_lines(scratch / f"{name}, every frame searched/predictions.jsonl")
        ]
    )
    print(
        f"{name}: {np.mean(best >= 0.5):.1%} of the boxes of a search in every frame are there, "
        f"with a mean overlap of {best[best >= 0.5].mean():.2f}"
    )


def print_reuse(video: Path, results: Path, pipeline: Pipeline) -> None:
    """Compare every seventh frame's own estimates with its records, and with the frame before."""
    records = read_lines(results / "predictions.jsonl")
    with_reuse = []
    with_previous = []
    for number, frames in islice(enumerate(pairwise(Video(video)), 1), 0, None, 7):
        previous, anew = (
            [person.record() for person in pipeline(frame.pixels, thorough=False)]
            for frame in frames
        )
        with_reuse += same_people(anew, [each for each in records if each["frame"] == number])
        with_previous += same_people(anew, previous)
    print("| a frame's own estimates against | people | age moves by | same gender |")
    for name, pairs in {"those with reuse": with_reuse, "the frame before": with_previous}.items():
        moves = [one["age"] - other["age"] for one, other in pairs if one["age"] and other["age"]]
        same = np.mean([one["gender"] == other["gender"] for one, other in pairs])
        print(f"| {name} | {len(pairs)} | {np.abs(moves).mean():.2f} | {same:.1%} |")


def same_people(some: list[dict], others: list[dict]) -> list[tuple[dict, dict]]:
    """The pairs of records whose boxes lie within ten pixels of each other."""
    return [
        (one, other)
        for one, other in product(some, others)
        if np.abs(np.subtract(box_of(one), box_of(other))).max() <= 10
    ]


def main(video: Path, crowd: Path, head: Path, body: Path, scratch: Path) -> None:
    like = Video(video)
    wide = Preprocessing(720, 1380, "crop")(decode(crowd.read_bytes()))
    pan = (wide[:, left : left + 1280] for left in range(100))
    start = [frame.pixels for frame in islice(like, 200)]
    inputs = {
        "the video": [video],
        "the video, every frame searched": [video, "--search-interval", 0],
        "the crowd": [write(scratch / "crowd.mp4", pan, like)],
        "the crowd, every frame searched": [scratch / "crowd.mp4", "--search-interval", 0],
        "the crowd, at 416 pixels": [scratch / "crowd.mp4", "--detector-size", 416],
        "the crowd, tracked": [scratch / "crowd.mp4", "--track"],
        "200 frames, tracked": [write(scratch / "short.mp4", start, like), "--track"],
        "2,000 frames, tracked": [write(scratch / "long.mp4", start * 10, like), "--track"],
    }
    options = ["--head", head, "--body", body, "--json"]
    print("| input | people a frame | frames a second | outside networks and codec | memory |")
    for name, arguments in inputs.items():
        cost = curate(scratch, "predict", *arguments, *options, "-o", scratch / name)
        done = json.loads(cost.output)
        spent = done["milliseconds_a_frame"]
        cells = [
            name,
            f"{done['records'] / done['frames']:.1f}",
            f"{done['frames_a_second']:.1f}",
            f"{spent['outside_networks_and_codec'] / spent['total']:.0%}",
            f"{cost.megabytes:.0f} MB",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
        print(spent, file=sys.stderr)
    for name in ("the video", "the crowd"):
        print_carrying(name, scratch)
    print_reuse(scratch / "crowd.mp4", scratch / "the crowd", Pipeline(head=head, body=body))


if __name__ == "__main__":
    video, crowd, head, body = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        main(video, crowd, head, body, Path(scratch))
