"""Does the pipeline see a face as evaluation does? Pastes a source's test portraits into larger frames.

Usage: pipeline_parity.py RUN SOURCE [COUNT], in a workspace where SOURCE is ingested and shards/face is written.
"""

import sys
from pathlib import Path

import numpy as np

from curation.core.formats.shards import Shards
from curation.core.images import decode
from curation.core.vision.framing import resize
from curation.pipeline import Pipeline
from curation.steps.frames import USED
from curation.steps.pictures import source_files
from curation.training import evaluate, seen
from curation.training.network import AgeGenderNetwork
from curation.training.run import Run
from curation.workflow import open_workspace


def main(folder: Path, source: str, count: int = 300) -> None:
    space, run, pipeline = open_workspace(), Run.open(folder), Pipeline(head=folder)
    data, model = (
        evaluate.held_out(run, Shards.open(space.shards("face")), "test"),
        run.trained_model(),
    )
    assert isinstance(model, AgeGenderNetwork)
    labels = data.rows.labels
    wanted = (
        ~seen.trained_on(folder, data.rows)
        & (labels["source"].to_numpy() == source)
        & ~np.isnan(data.rows.years("age"))
    )
    wanted &= np.cumsum(wanted) % max(wanted.sum() // count, 1) == 0
    data.keep(wanted)
    evaluated = evaluate.estimate(model, data, run.preprocessing)

    rows = space.manifest("face").read().filter(USED, source=source, split="test")
    files = {file.sample_id: file for file in source_files(rows, space.roots("face"))}
    random, ages = np.random.default_rng(0), []
    for sample_id in labels["sample_id"].filter(wanted).to_pylist():
        pixels = decode(files[sample_id].read())
        scale = random.uniform(250, 500) / max(pixels.shape[:2])
        pixels = resize(pixels, round(pixels.shape[0] * scale), round(pixels.shape[1] * scale))
        frame = resize(random.integers(60, 200, (3, 4, 3), dtype=np.uint8), 720, 1280)
        top, left = random.integers(0, np.subtract(frame.shape[:2], pixels.shape[:2]))
        frame[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
        heads = [
            (person.head_score or 0, person.age)
            for person in pipeline(frame)
            if person.age is not None
        ]
        ages.append(max(heads)[1] if heads else np.nan)
    errors = np.abs(np.array(ages) - evaluated.age_min)
    judged = ~np.isnan(errors)
    print(f"{source}: {judged.sum()} of {len(ages)} portraits got an age.", end=" ")
    print(
        f"MAE {errors[judged].mean():.2f} in the pipeline, {evaluated.age_errors[judged].mean():.2f} in evaluation."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
