"""The people stage: its time beside the bare network's, and how many people still leak.

Usage: people.py speed WORKSPACE
       people.py leaks WORKSPACE PATTERN

`speed` runs the stage with an empty cache, on a tenth of the workspace's faces and on all of them.
The bare network runs on as many cores, on one input that is already in memory.

`leaks` needs a split pool whose subjects were hidden from curate. PATTERN's first group takes the
person from a sample's id: '/(.*)/' for LFW as a table, '/(\\d{3})' for FG-NET. The thresholds
were chosen on the people of LFW whose names have an even CRC-32, and on UTKFace. All of LFW's
largest groups were watched too. Ingest each set as a table without its subjects, and split it once.
"""

import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from curation.core.vision.embeddings import SIDE, FaceEmbedder, model_files
from curation.core.workers import cores
from curation.steps import embeddings, people
from curation.workflow import open_workspace
from curation.workflow.engine.workspace import Workspace

BARE_FACES = 1000  # for each core


def bare_seconds_a_face() -> float:
    pixels = np.random.default_rng(0).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)

    def run(embedder: FaceEmbedder) -> None:
        for _ in range(BARE_FACES):
            embedder.run(pixels)

    embedders = [FaceEmbedder(*model_files()) for _ in range(cores())]
    started = time.perf_counter()
    with ThreadPoolExecutor(cores()) as threads:
        list(threads.map(run, embedders))
    return (time.perf_counter() - started) / (BARE_FACES * cores())


def stage_seconds(space: Workspace, rows: pl.DataFrame) -> float:
    with tempfile.TemporaryDirectory(dir=space.cache) as cache:
        started = time.perf_counter()
        found = embeddings.embed(rows, space.roots("face"), space.engine, Path(cache))
        people.link(rows.filter(found.framed), found.vectors[found.framed])
        return time.perf_counter() - started


def speed(space: Workspace) -> None:
    rows = pl.concat(source.read() for source in space.sources("face").values())
    rows = rows.drop_nulls("descriptor")
    rows = rows.with_columns(person=pl.lit(None, pl.String), person_is_certain=False)
    print("| faces | the stage | the bare network | ratio |")
    for part in (rows.gather_every(10), rows):
        before = bare_seconds_a_face()
        stage = stage_seconds(space, part)
        bare = len(part) * (before + bare_seconds_a_face()) / 2
        print(f"| {len(part):,} | {stage:.1f} s | {bare:.1f} s | {stage / bare:.2f}x |", flush=True)


def leaks(space: Workspace, pattern: str) -> None:
    rows = space.manifest("face").read().filter(pl.col("excluded").is_null())
    rows = rows.with_columns(person=pl.col("sample_id").str.extract(pattern))
    rows = rows.with_columns(
        is_even=pl.Series([zlib.crc32(name.encode()) % 2 == 0 for name in rows["person"]]),
        in_train=(pl.col("split") == "train").any().over("person"),
    )
    test = rows.filter(split="test")
    parts = {"all": test, "even": test.filter("is_even"), "odd": test.filter(is_even=False)}
    print("| people | test rows | whose person is in train |")
    for name, part in parts.items():
        print(f"| {name} | {len(part):,} | {part['in_train'].mean() or 0:.1%} |")

    person = dict(rows.select("sample_id", "person").rows())
    links = pl.read_parquet(space.folder / "manifests/people/face.parquet")
    ends = links.select("sample_a", "sample_b").rows()
    right = [person[a] == person[b] for a, b in ends if a in person and b in person]
    largest = rows["group_id"].value_counts()["count"].max()
    print(f"{np.mean(right):.1%} of {len(right):,} links are right. Largest group: {largest}.")


if __name__ == "__main__":
    jobs = {"speed": speed, "leaks": leaks}
    jobs[sys.argv[1]](open_workspace(sys.argv[2]), *sys.argv[3:])
