"""Does the pipeline see a face as evaluation does? Pastes test portraits into larger frames.

Usage: pipeline_parity.py RUN SOURCE [COUNT]

Run it in a workspace where SOURCE is ingested and shards/face is written.
"""

import sys
from pathlib import Path

import numpy as np

from curation.core.formats.shards import Shards
from curation.core.formats.trained_samples import TrainedSamples
from curation.core.images import Pixels, decode
from curation.core.vision.framing import resize
from curation.pipeline import Pipeline
from curation.scoring import seen
from curation.steps.frames import USED
from curation.steps.pictures import source_files
from curation.training import validation
from curation.training.network import LabelNetwork
from curation.training.run import Run
from curation.workflow import open_workspace


def in_a_frame(portrait: Pixels, random: np.random.Generator) -> Pixels:
    """The portrait, 250 to 500 pixels long, somewhere on a smooth background of 1280x720."""
    scale = random.uniform(250, 500) / max(portrait.shape[:2])
    height, width = (round(length * scale) for length in portrait.shape[:2])
    frame = resize(random.integers(60, 200, (3, 4, 3), dtype=np.uint8), 720, 1280)
    top, left = random.integers(0, (720 - height, 1280 - width))
    frame[top : top + height, left : left + width] = resize(portrait, height, width)
    return frame


def age_of_surest_head(pipeline: Pipeline, frame: Pixels) -> float:
    judged = [person for person in pipeline(frame) if person.age is not None]
    if not judged:
        return np.nan
    return max(judged, key=lambda person: person.head_score).age


def main(folder: Path, source: str, count: int = 300) -> None:
    space = open_workspace()
    run = Run.open(folder)
    model = run.trained_model()
    assert isinstance(model, LabelNetwork)
    data = validation.held_out(run, Shards.open(space.shards("face")), "test")
    labels = data.rows.labels
    wanted = (
        ~seen.trained_on(TrainedSamples.read(folder), labels, data.rows.shards)
        & (labels["source"].to_numpy() == source)
        & ~np.isnan(data.rows.years("age"))
    )
    step = max(wanted.sum() // count, 1)
    wanted &= np.cumsum(wanted) % step == 0
    data.keep(wanted)
    evaluated = validation.estimate(model, data)

    # Shards may give a sample a pseudonym, so its file is found by its hash.
    rows = space.manifest("face").read().filter(USED, source=source, split="test")
    files = {file.sha256: file for file in source_files(rows, space.roots("face"))}
    pipeline = Pipeline(head=folder)
    random = np.random.default_rng(0)
    ages = []
    for sha256 in labels["sha256"].filter(wanted).to_pylist():
        frame = in_a_frame(decode(files[sha256].read()), random)
        ages.append(age_of_surest_head(pipeline, frame))
    errors = np.abs(np.array(ages) - evaluated.age_min)
    judged = ~np.isnan(errors)
    print(
        f"{source}: {judged.sum()} of {len(ages)} portraits got an age. "
        f"MAE {errors[judged].mean():.2f} in the pipeline, "
        f"{evaluated.age_errors[judged].mean():.2f} in evaluation."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
