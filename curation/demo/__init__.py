"""The main job on generated miniature datasets. It needs no download, no model and no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np

from curation import workflow
from curation.core.outputs import local_path
from curation.core.seeds import draw
from curation.demo import faces, pedestrians
from curation.demo.drawing import Random
from curation.demo.folder import install, require_empty_or_demo
from curation.workflow.summaries import Balanced, Ingested, Sharded


@dataclass(frozen=True)
class Miniature:
    write: Callable[[Path, int, Random], None]
    count: int
    framing: Literal["auto", "none"] = "auto"
    """`none` where the real dataset needs the face detector. Those faces are drawn tight."""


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
    "fairface": Miniature(faces.fairface, 16),
    "imdb-wiki": Miniature(faces.imdb_wiki, 12, "none"),
    "cacd": Miniature(faces.cacd, 12, "none"),
    "morph": Miniature(faces.morph, 12, "none"),
    "pa100k": Miniature(pedestrians.pa100k, 120),
    "peta": Miniature(pedestrians.peta, 160),
    "market1501": Miniature(pedestrians.market1501, 24),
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
    """Draw a miniature of a dataset in its owners' layout, and return its folder.

    Args:
        source: The dataset's name, as `curate sources` gives it.
        folder: Where to draw. Files of the same names are replaced.
        count: How many samples; by default as many as in the demo.
        seed: Another seed draws other people.
    """
    miniature = MINIATURES[source]
    miniature.write(folder, count or miniature.count, np.random.default_rng(draw(seed, source)))
    return folder


def demo(folder: Path | str = "curate-demo") -> Demo:
    """Make a workspace with every dataset in miniature, and run the main job in it.

    Args:
        folder: A new or empty folder, or an earlier demo that holds no data of the user's.
    """
    folder = local_path(folder)
    require_empty_or_demo(folder, MINIATURES)
    with TemporaryDirectory() as drawn:
        for name in MINIATURES:
            generate(name, Path(drawn, name))
        install(Path(drawn), folder)
    ingested = [
        workflow.ingest(name, folder / "data" / name, workspace=folder, framing=miniature.framing)
        for name, miniature in MINIATURES.items()
    ]
    workflow.split(workspace=folder, people=False)  # linking people would need a model
    balanced = workflow.balance(workspace=folder, per_range=100, oversample=True)
    shards = [workflow.shard(name, workspace=folder) for name in (balanced.name, "body", "scene")]
    return Demo(
        folder,
        synthetic=True,
        ingested=ingested,
        balanced=balanced,
        shards=shards,
        plot=workflow.plot_distribution(workspace=folder).path,
        report=workflow.report(balanced.name, workspace=folder),
    )
