"""The age of a person who walks up to the camera: from single frames, and from the whole track.

Usage: track_ages.py FGNET_IMAGES HEAD_RUN

Every tenth FG-NET portrait grows from 50 to 200 pixels over 16 frames, so its face grows from about
25 pixels across. The run must not have been trained on FG-NET.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from curation.core.images import Pixels, decode, encode
from curation.core.vision.framing import resize
from curation.pipeline import Pipeline
from curation.pipeline.tracking.estimate_cache import EstimateCache
from curation.pipeline.tracking.search_schedule import SearchSchedule
from curation.pipeline.tracking.tracker import Tracker

RATE = 10
HEIGHTS = np.geomspace(50, 200, 16).round().astype(int).tolist()
FRAME_SIDE = 256


def approach(portrait: Pixels) -> Iterator[Pixels]:
    for height in HEIGHTS:
        width = min(round(height * portrait.shape[1] / portrait.shape[0]), FRAME_SIDE)
        left = (FRAME_SIDE - width) // 2
        pixels = np.full((FRAME_SIDE, FRAME_SIDE, 3), 114, np.uint8)
        pixels[20 : 20 + height, left : left + width] = resize(portrait, height, width)
        yield decode(encode(pixels, quality=60))


def answers(pipeline: Pipeline, portrait: Pixels) -> dict[str, list[dict]]:
    """The records that have an age, by how they were made."""
    tracker = Tracker(pipeline, RATE)
    cache = EstimateCache(pipeline)
    detect = SearchSchedule(pipeline).detect
    detect_doubtful_too = SearchSchedule(pipeline, doubtful=True).detect
    records = defaultdict(list)
    for frame, pixels in enumerate(approach(portrait)):
        anew = [person.record() for person in pipeline(pixels, thorough=False)]
        records["each frame anew"] += anew
        if frame < 3:
            records["the three smallest frames"] += anew
        reused = cache.people(pixels, detect(pixels), frame / RATE)
        records["each frame, with reuse"] += [person.record() for person in reused]
        tracker.update(pixels, detect_doubtful_too(pixels), frame, frame / RATE)
    records["the track"] = [track.record() for track in tracker.finish()]
    aged = {}
    for way, made in records.items():
        aged[way] = [record for record in made if record["age"] is not None]
    if aged["each frame anew"]:
        mean = np.mean([record["age"] for record in aged["each frame anew"]])
        aged["the frames' plain mean"] = [{"age": mean, "age_interval": None}]
    return aged


def main(folder: Path, head: Path) -> None:
    pipeline = Pipeline(head=head, detector_size=128)
    rows = defaultdict(list)
    for path in sorted(folder.glob("*.JPG"))[::10]:
        true_age = int(re.findall(r"A(\d+)", path.stem)[0])
        for way, records in answers(pipeline, decode(path.read_bytes())).items():
            for record in records:
                interval = record["age_interval"] or (np.nan, np.nan)
                rows[way].append((true_age, record["age"], *interval))
    print("| age from | answers | MAE | interval holds the age | its mean width |")
    for way, values in rows.items():
        true, age, low, high = np.transpose(values)
        cells = [way, str(len(true)), f"{np.abs(age - true).mean():.2f}"]
        if not np.isnan(low).any():
            cells += [
                f"{np.mean((low <= true) & (true <= high)):.0%}",
                f"{(high - low).mean():.1f}",
            ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
