"""What the detector learns from the COCO weights, on drawn scenes and on real ones.

Usage: detector.py [CROWDHUMAN_FOLDER], where the folder has a few pictures and their lines.

Both start from the COCO weights, at 416x416.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from curation import workflow
from curation.core.formats.shards import Shards
from curation.demo import generate
from curation.training import fit
from curation.training.detection.precision import average_precision
from curation.training.detection.scenes import SceneDataset
from curation.training.detection.yolox import Detector
from curation.training.machine import machine as this_machine
from curation.training.settings import resolve


def show(label: str, scores: dict[str, Any]) -> None:
    cells = (f"{each['ap50']:.2f} | {each['ap']:.2f}" for each in scores["classes"].values())
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def learn(label: str, folder: Path, scratch: Path, train_on: Any, **options: Any) -> None:
    workflow.ingest("crowdhuman", folder, workspace=scratch)
    shards = Shards.open(workflow.shard("scene", workspace=scratch).folder)
    settings = resolve("scene", shards.preprocessing, set(), options)
    model, scored = Detector(settings, load=True), SceneDataset(shards, "val", settings)
    show(f"{label}, before", average_precision(model.eval(), scored))
    data = SceneDataset(shards, train_on, settings, training=True)
    model.take_statistics(next(iter(data))["image"])
    with this_machine() as machine:  # with a constant score, the last epoch is the one kept
        fit.Trainer(
            model, data, lambda: {"score": 0}, settings, scratch / "checkpoint", machine
        ).fit()
    show(
        f"{label}, after {settings.epochs * len(data)} steps",
        average_precision(model.eval(), scored),
    )


if __name__ == "__main__":
    print("| | person AP50 | person AP | head AP50 | head AP |")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        learn(
            "drawn",
            generate("crowdhuman", scratch / "data", 240),
            scratch / "drawn",
            "train",
            epochs=4,
        )
        for folder in sys.argv[1:]:
            learn("real", Path(folder), scratch / "real", "val", epochs=120, augment="none")
