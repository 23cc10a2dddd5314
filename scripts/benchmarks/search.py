"""curate's search beside faiss's, in CPU-seconds on one thread and in recall.

Usage: search.py WORKSPACE    after "pip install faiss-cpu"; the workspace's faces must be split

Recall is the share of every tenth row's true matches that are found: the descriptors above the
cosine at which dedupe looks at a pair, and the embeddings above the least cosine of a link.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import faiss
import numpy as np
import polars as pl

from curation.core.vision import matching, search
from curation.core.vision.embeddings import NORM
from curation.core.vision.search import Rows, Vectors
from curation.steps import embeddings, people
from curation.steps.dedupe import pairs as dedupe
from curation.workflow import open_workspace

Searcher = Callable[[], Rows]


def with_faiss(vectors: Vectors, count: int, mirrored: bool, probes: int | None) -> Rows:
    """An exact search, or one of `probes` cells out of 256."""
    floats = vectors.astype(np.float32)
    layout = "IVF256,Flat" if probes else "Flat"
    index = faiss.index_factory(floats.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
    index.train(floats)
    index.add(floats)
    if probes:
        index.nprobe = probes
    ways = [floats, floats * matching.MIRROR] if mirrored else [floats]
    return np.hstack([index.search(way, count + 1)[1] for way in ways])


def with_curate(vectors: Vectors, count: int, floor: float, mirrored: bool, scan: int) -> Rows:
    rows = np.arange(len(vectors))
    options = {"floor": floor, "odd_from": matching.ODD_FROM} if mirrored else {}
    return search.nearest(vectors, vectors, count, scan=scan, labels=(rows, rows), **options).rows


def compare(name: str, vectors: Vectors, count: int, floor: float, scans: list[int]) -> None:
    mirrored = name == "descriptors"
    asked = np.arange(0, len(vectors), 10)
    truth = search.nearest(
        vectors[asked],
        vectors,
        count,
        scan=len(vectors),
        labels=(asked, np.arange(len(vectors))),
        floor=floor,
        odd_from=matching.ODD_FROM if mirrored else None,
    ).rows
    searchers: dict[str, Searcher] = {}
    for scan in scans:
        searchers[f"curate, {scan:,} a query"] = partial(
            with_curate, vectors, count, floor, mirrored, scan
        )
    for probes in (4, 16, 64):
        searchers[f"faiss IVF, {probes} of 256"] = partial(
            with_faiss, vectors, count, mirrored, probes
        )
    searchers["faiss, exact"] = partial(with_faiss, vectors, count, mirrored, None)
    for label, searcher in searchers.items():
        started = time.process_time()
        found = searcher()[asked]
        seconds = time.process_time() - started
        recall = (truth[:, :, None] == found[:, None]).any(axis=2)[truth >= 0].mean()
        print(f"| {name} | {label} | {seconds:.1f} | {recall:.1%} |", flush=True)


def main(folder: str) -> None:
    faiss.omp_set_num_threads(1)
    space = open_workspace(folder)
    rows = pl.concat(source.read() for source in space.sources("face").values())
    rows = rows.drop_nulls("descriptor").unique("sha256", keep="first", maintain_order=True)
    print(f"| {len(rows):,} faces | search | CPU-seconds | recall |")
    descriptors = matching.stack(rows["descriptor"])
    floor = dedupe.MIN_COSINE * matching.UNIT
    compare("descriptors", descriptors, dedupe.NEIGHBOURS, floor, [search.COPY_SCAN])
    vectors = embeddings.embed(rows, space.roots("face"), space.engine, space.cache).vectors
    floor = people.MIN_COSINE * NORM**2
    compare("embeddings", vectors, people.NEIGHBOURS, floor, [6144, people.SCAN])


if __name__ == "__main__":
    main(sys.argv[1])
