"""IDF1, HOTA and the count of `curate predict --track` on PETS09 S2L1, beside ByteTrack.

Usage: tracking.py FRAMES_FOLDER PETS2009-S2L1.xml [OPTION_OF_PREDICT...]

The peer is the `trackers` package's ByteTrack, on the boxes that curate wrote. That package also
does the scoring. A frame that the folder lacks is left out of the video and of the truth.
The tracker was tuned on the first half, with one more round after the whole sequence's count had
been seen.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import supervision
from measure import curate
from pets import RATE, Tracks, frame_files, read_truth, write_video
from records import box_of, read_lines
from trackers import ByteTrackTracker
from trackers.eval import box_iou, compute_hota_metrics, compute_identity_metrics

from curation.core.vision.boxes import as_boxes
from curation.pipeline.tracking.track import MIN_SECONDS

PARTS = {"first half": range(397), "second half": range(397, 795), "whole": range(795)}
MIN_SCORE = 0.35


def bytetrack(records: dict[int, list[dict]]) -> tuple[Tracks, set[int]]:
    """Its tracks, and those of them that lasted long enough to be counted."""
    tracker = ByteTrackTracker(
        lost_track_buffer=60,
        frame_rate=RATE,
        track_activation_threshold=MIN_SCORE,
        high_conf_det_threshold=MIN_SCORE,
    )
    tracks: Tracks = {}
    for frame, people in records.items():
        scores = np.array([person["body_score"] or person["head_score"] for person in people])
        boxes = supervision.ScoredBoxes(as_boxes(list(map(box_of, people))), confidence=scores)
        found = tracker.update(boxes, timestamp=frame / RATE)
        pairs = zip(found.tracker_id.tolist(), found.xyxy.tolist(), strict=True)
        tracks[frame] = {number: box for number, box in pairs if number >= 0}
    lengths = Counter(number for people in tracks.values() for number in people)
    return tracks, {number for number, length in lengths.items() if length >= MIN_SECONDS * RATE}


def score(truth: Tracks, tracks: Tracks, counted: set[int], frames: list[int]) -> str:
    true_ids = [np.array(list(truth[frame]), int) for frame in frames]
    found_ids = [np.array(list(tracks[frame]), int) for frame in frames]
    overlaps = [
        box_iou(as_boxes(list(truth[frame].values())), as_boxes(list(tracks[frame].values())))
        for frame in frames
    ]
    idf1 = compute_identity_metrics(true_ids, found_ids, overlaps)["IDF1"]
    hota = compute_hota_metrics(true_ids, found_ids, overlaps)["HOTA"]
    count = len(counted & set(np.concatenate(found_ids).tolist()))
    return f"{idf1:.3f} | {hota:.3f} | {count} | {len(set(np.concatenate(true_ids)))}"


def main(folder: Path, labels: Path, options: list[str], scratch: Path) -> None:
    files = frame_files(folder)
    write_video(scratch / "pets.mkv", files)
    curate(scratch, "predict", scratch / "pets.mkv", "--track", "-o", scratch / "out", *options)

    records: dict[int, list[dict]] = {frame: [] for frame in files}
    for record in read_lines(scratch / "out/predictions.jsonl"):
        records[round(record["time"] * RATE)].append(record)
    tracks = {
        frame: {person["track"]: box_of(person) for person in people if person["track"]}
        for frame, people in records.items()
    }
    counted = {person["track"] for person in read_lines(scratch / "out/people.jsonl")}

    truth = read_truth(labels)
    print("| tracker | frames | IDF1 | HOTA | people counted | people labelled |")
    for name, result in {"curate": (tracks, counted), "ByteTrack": bytetrack(records)}.items():
        for part, frames in PARTS.items():
            present = [frame for frame in frames if frame in files]
            print(f"| {name} | {part} | {score(truth, *result, present)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:], Path(scratch))
