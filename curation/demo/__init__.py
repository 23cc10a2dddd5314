"""The main job on generated miniature datasets. It needs no download, no model and no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from curation import workflow
from curation.core.errors import UsageError
from curation.core.seeds import draw
from curation.demo import faces, pedestrians
from curation.demo.drawing import Random
from curation.demo.writing import write
from curation.workflow.summaries import Balanced, Ingested, Sharded

NOTICE = "SYNTHETIC.txt"


@dataclass(frozen=True)
class Miniature:
    write: Callable[[Path, int, Random], None]
    count: int
    framing: str = (
        "auto"  # none where the real dataset needs the face detector; those faces are drawn tight
    )


MINIATURES = {
    "utkface": Miniature(faces.utkface, 600),
    "fgnet": Miniature(faces.fgnet, 40),
    "agedb": Miniature(faces.agedb, 45, "none"),
    "appa-real": Miniature(faces.appa_real, 30),
    "kanface": Miniature(faces.kanface, 30, "none"),
    "aafd": Miniature(faces.aafd, 40),
    "afad": Miniature(faces.afad, 80, "none"),
    "adience": Miniature(faces.adience, 40),
    "feret": Miniature(faces.feret, 30, "none"),
    "pa100k": Miniature(pedestrians.pa100k, 120),
    "peta": Miniature(pedestrians.peta, 160),
    "crowdhuman": Miniature(pedestrians.crowdhuman, 48),
}


@dataclass(frozen=True)
class Demo:
    folder: Path
    synthetic: bool
    ingested: list[Ingested]
    balanced: Balanced
    shards: list[Sharded]
    plot: Path
    report: Path


def generate(source: str, folder: Path, count: int | None = None, seed: int = 0) -> Path:
    """Draw a miniature of a dataset into `folder`, in its owners' layout."""
    miniature = MINIATURES[source]
    miniature.write(folder, count or miniature.count, np.random.default_rng(draw(seed, source)))
    return folder


def demo(folder: Path | str = "curate-demo") -> Demo:
    """Make `folder` a workspace with every dataset in miniature, and run the main job in it."""
    folder = Path(folder)
    if folder.exists() and any(folder.iterdir()) and not (folder / NOTICE).exists():
        raise UsageError(
            f"{folder} is not empty, and the demo would write over what is in it. Name a new folder."
        )
    write(
        folder / NOTICE,
        "Every picture under data/ was drawn by curate's demo. None shows a real person.",
    )
    ingested = [
        workflow.ingest(
            name,
            generate(name, folder / "data" / name),
            workspace=folder,
            framing=miniature.framing,
        )
        for name, miniature in MINIATURES.items()
    ]
    balanced = workflow.balance(workspace=folder, per_range=100, oversample=True)
    shards = [workflow.shard(name, workspace=folder) for name in (balanced.name, "body", "scene")]
    plot = workflow.plot_distribution(workspace=folder).path
    return Demo(
        folder,
        True,
        ingested,
        balanced,
        shards,
        plot,
        workflow.report(balanced.name, workspace=folder),
    )
