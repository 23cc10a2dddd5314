"""The memory of `curate predict --track --save-faces` over a live stream, minute by minute.

Usage: stream.py PHOTOS HEAD_RUN [--minutes 10] [--rate 3]

PHOTOS is a folder of portraits. A server on 127.0.0.1 sends H.264 in which two of them cross the
frame every six seconds, and it drops the connection every two minutes.
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # for the tests' server

from curation.core.images import Pixels, decode, is_image_name
from curation.core.vision.framing import Preprocessing
from tests.pipeline.served import h264, serving

HEIGHT = 360
WIDTH = 640
SIDE = HEIGHT // 2  # of a portrait
VISIT_SECONDS = 6  # the frame is empty for the second half
CONNECTION_SECONDS = 120


@lru_cache(4)
def portrait(path: Path) -> Pixels:
    return Preprocessing(SIDE, SIDE, "crop")(decode(path.read_bytes()))


def scene(photos: list[Path], started: float, _: int) -> Pixels:
    visit, seconds = divmod(time.monotonic() - started, VISIT_SECONDS)
    pixels = np.full((HEIGHT, WIDTH, 3), 120, np.uint8)
    if seconds < VISIT_SECONDS / 2:
        way = round(50 * seconds)
        for lane, left in enumerate((way, WIDTH - SIDE - way)):
            photo = photos[(2 * int(visit) + lane) % len(photos)]
            pixels[lane * SIDE : (lane + 1) * SIDE, left : left + SIDE] = portrait(photo)
    return pixels


def watch_memory(process: psutil.Popen, minutes: int) -> None:
    print("| minute | median | most | threads | open files |")
    for minute in range(1, minutes + 1):
        megabytes = []
        for _ in range(60):
            time.sleep(1)
            megabytes.append(process.memory_info().rss / 1e6)
        memory = f"{statistics.median(megabytes):.1f} MB | {max(megabytes):.1f} MB"
        handles = f"{process.num_threads()} | {process.num_fds()}"
        print(f"| {minute} | {memory} | {handles} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("head")
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--rate", type=int, default=3, help="frames a second")
    given = parser.parse_args()
    photos = sorted(path for path in given.photos.iterdir() if is_image_name(path.name))
    picture = partial(scene, photos, time.monotonic())
    send = partial(h264, picture=picture, rate=given.rate, frames=CONNECTION_SECONDS * given.rate)
    with serving(send) as server, tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-m", "curation", "predict", f"http://{server.host}"]
        command += ["--head", given.head, "--track", "--save-faces", "-o", output, "--json"]
        with psutil.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                watch_memory(process, given.minutes)
            finally:
                process.send_signal(signal.SIGTERM)
            done = json.loads(process.stdout.read())
    people = sum(sum(counts.values()) for counts in done["people"].values())
    print(
        f"{done['frames']:,} frames, {done['dropped_frames']:,} dropped, "
        f"{done['reconnections']} reconnections, {people} people, saved {done['saved_pictures']}"
    )


if __name__ == "__main__":
    main()
