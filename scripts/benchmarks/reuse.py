"""How often a body's estimate is reused on PETS09 S2L1, and how often it is then another person's.

Usage: reuse.py FRAMES_FOLDER PETS2009-S2L1.xml

The rule was chosen on the first half, so this takes the second: in colour, and as a night camera
would see it, in grey. In place of a gender, each estimate is the number of the labelled person.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pets import RATE, Tracks, frame_files, read_truth
from trackers.eval import box_iou

from curation.core.images import Pixels, decode
from curation.core.vision.boxes import as_boxes
from curation.pipeline import Pipeline
from curation.pipeline.detection.detections import Detection
from curation.pipeline.tracking.estimate_cache import EstimateCache
from curation.pipeline.tracking.search_schedule import SearchSchedule

SECOND_HALF = 397  # its first frame


class Naming(Pipeline):
    def __init__(self, truth: Tracks) -> None:
        super().__init__()
        self.truth = truth
        self.frame = 0
        self.estimates = 0

    def who(self, detection: Detection) -> int | None:
        people = self.truth[self.frame]
        overlaps = box_iou(as_boxes(detection.xyxy), as_boxes(list(people.values())))[0]
        return list(people)[overlaps.argmax()] if overlaps.max() >= 0.5 else None

    def estimate_bodies(self, pixels: Pixels, detections: Sequence[Detection]) -> None:
        self.estimates += len(detections)
        for detection in detections:
            detection.body.estimate = {"person": self.who(detection)}


def measure(files: dict[int, Path], truth: Tracks, grey: bool) -> str:
    pipeline = Naming(truth)
    schedule = SearchSchedule(pipeline)
    cache = EstimateCache(pipeline)
    pairs = []
    for frame, file in files.items():
        pixels = decode(file.read_bytes())
        if grey:
            pixels = pixels.mean(axis=2, keepdims=True).astype(np.uint8).repeat(3, axis=2)
        pipeline.frame = frame
        detections = schedule.detect(pixels)
        cache.people(pixels, detections, frame / RATE)
        bodies = [each for each in detections if each.body.xyxy]
        pairs += [(pipeline.who(each), each.body.estimate["person"]) for each in bodies]
    swapped = [now != then for now, then in pairs if now is not None and then is not None]
    reused = 1 - pipeline.estimates / len(pairs)
    return f"{len(pairs):,} | {reused:.0%} | {sum(swapped)} of {len(swapped):,}"


def main(folder: Path, labels: Path) -> None:
    files = {frame: file for frame, file in frame_files(folder).items() if frame >= SECOND_HALF}
    print("| | bodies | with a reused estimate | with another person's |")
    for name, grey in (("colour", False), ("grey", True)):
        print(f"| {name} | {measure(files, read_truth(labels), grey)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
