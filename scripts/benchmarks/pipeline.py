"""The pipeline's speed on a video and on a crowd, and its memory over a video ten times as long.

Usage: pipeline.py VIDEO CROWD_PICTURE HEAD_RUN BODY_RUN

The crowd is a slow pan over the picture at 1280x720. Memory is measured with tracking, on the
video's first 200 frames and on those ten times over.
"""

import json
import sys
import tempfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from measure import curate

from curation.core.images import Pixels, decode
from curation.core.vision.framing import Preprocessing
from curation.pipeline.recording import recording
from curation.pipeline.video import Frame, Video


def write(path: Path, frames: Iterable[Pixels], like: Video) -> Path:
    with recording(path, like) as recorder:
        for number, pixels in enumerate(frames):
            recorder.append(Frame(pixels.copy(), number / like.rate))
    return path


def main(video: Path, crowd: Path, head: Path, body: Path, scratch: Path) -> None:
    like = Video(video)
    wide = Preprocessing(720, 1380, "crop")(decode(crowd.read_bytes()))
    pan = (wide[:, left : left + 1280] for left in range(100))
    start = [frame.pixels for frame in islice(like, 200)]
    inputs = {
        "the video": [video],
        "the crowd": [write(scratch / "crowd.mp4", pan, like)],
        "200 frames, tracked": [write(scratch / "short.mp4", start, like), "--track"],
        "2,000 frames, tracked": [write(scratch / "long.mp4", start * 10, like), "--track"],
    }
    options = ["--head", head, "--body", body, "-o", scratch / "out", "--json"]
    print("| input | people a frame | frames a second | outside networks and codec | memory |")
    for name, arguments in inputs.items():
        cost = curate(scratch, "predict", *arguments, *options)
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


if __name__ == "__main__":
    video, crowd, head, body = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        main(video, crowd, head, body, Path(scratch))
