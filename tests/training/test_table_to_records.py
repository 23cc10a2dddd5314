"""A user's yes-or-no column, from their table to the records of `predict`."""

from pathlib import Path

import numpy as np
from PIL import Image

import curation
from curation import workflow
from curation.demo.drawing import Person, pedestrian
from curation.demo.writing import write
from curation.pipeline import Pipeline, predict
from tests.pipeline.drawn import records


class WholePicture:
    finds_heads = True

    def __call__(self, pixels, min_score, side):
        height, width = pixels.shape[:2]
        return {"person": ([[0, 0, width, height]], [0.9]), "head": ([], [])}


def draw(path, random, has_tabard):
    pixels = pedestrian(Person.drawn(random), random).copy()
    if has_tabard:
        pixels[35:70, 12:42] = (255, 230, 0)
    Path(path).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)


def test_a_column_that_no_source_file_names_is_learnt_and_predicted(here):
    sources = Path(curation.__file__).parent.rglob("*.py")
    assert not any("tabard" in path.read_text(encoding="utf-8").lower() for path in sources)

    random = np.random.default_rng(0)
    lines = ["file,Tabard"]
    for number in range(150):
        has_tabard = number % 3 == 0
        draw(f"staff/{number}.png", random, has_tabard)
        lines.append(f"{number}.png,{'Yes' if has_tabard else 'No'}")
    table = write(Path("staff/labels.csv"), *lines)
    workflow.ingest("csv", table, name="staff", kind="body", labels="Tabard")
    workflow.shard("body")
    run = workflow.train("shards/body", model="compact", epochs=8, batch_size=16).run

    draw("new/with.png", random, True)
    draw("new/without.png", random, False)
    predict("new", "out", Pipeline(WholePicture(), body=run))
    said = {Path(record["input"]).stem: record["attributes"] for record in records()}
    assert said["with"]["tabard"] > 0.5 > said["without"]["tabard"]
