"""The pipeline's speed on a video and on a crowd, and its memory over a video ten times as long.

Usage: pipeline.py VIDEO CROWD_PICTURE HEAD_RUN BODY_RUN

The crowd is a slow pan over the picture at 1280x720. Memory is measured on the video's first 200 frames, and on those
ten times over, with tracking.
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
from curation.pipeline.video import Frame, Video, recording


def write(path: Path, frames: Iterable[Pixels], like: Path) -> Path:
    video = Video(like)
    with recording(path, video) as append:
        for number, pixels in enumerate(frames):
            append(Frame(pixels.copy(), round(number / video.rate / video.time_base)))
    return path


def main(video: Path, crowd: Path, head: Path, body: Path, scratch: Path) -> None:
    wide = Preprocessing(720, 1380, "crop")(decode(crowd.read_bytes()))
    start = [frame.pixels for frame in islice(Video(video), 200)]
    inputs = {
        "the video": (video,),
        "the crowd": (
            write(scratch / "crowd.mp4", (wide[:, x : x + 1280] for x in range(100)), video),
        ),
        "200 frames, tracked": (write(scratch / "short.mp4", start, video), "--track"),
        "2,000 frames, tracked": (write(scratch / "long.mp4", start * 10, video), "--track"),
    }
    print("| input | people a frame | frames a second | outside networks and codec | memory |")
    for name, arguments in inputs.items():
        cost = curate(
            scratch,
            "predict",
            *arguments,
            "--head",
            head,
            "--body",
            body,
            "-o",
            scratch / "out",
            "--json",
        )
        done = json.loads(cost.output)
        spent = done["milliseconds_a_frame"]
        outside = spent["outside_networks_and_codec"] / spent["total"]
        people = done["records"] / done["frames"]
        print(
            f"| {name} | {people:.1f} | {done['frames_a_second']:.1f} | {outside:.0%} | {cost.megabytes:.0f} MB |",
            flush=True,
        )
        print(spent, file=sys.stderr)


if __name__ == "__main__":
    video, crowd, head, body = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        main(video, crowd, head, body, Path(scratch))
