"""How time and memory grow with the data.

Usage: scale.py build SCRATCH [COUNT...]    a whole build; by default 27,000 and 270,000 pictures
       scale.py tables SCRATCH [COUNT...]   the search and the table steps; 270,000 and 2,700,000
       scale.py links SCRATCH [COUNT...]    linking people from embeddings; 27,000 and 270,000

The pictures are distinct, 64x64, and share a face-like layout, so that they resemble each other as
aligned faces do. They show nobody, so the build leaves out the people stage. One in fifty is a
planted copy: re-encoded, mirrored, smaller or brighter. For the tables, descriptors are drawn with
the mean and covariance of those pictures', and copies lie at a cosine of 0.95. For the links, each
drawn person has five embeddings at a cosine of 0.7.
"""

import json
import sys
import time
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from measure import curate, measure

from curation.core.images import Pixels, encode
from curation.core.vision import embeddings, matching
from curation.core.vision.search import nearest_pairs
from curation.demo.drawing import Person, portrait
from curation.steps import people
from curation.steps.dedupe import pairs as dedupe
from curation.steps.frames import MANIFEST_TYPES, connected
from curation.workflow import open_workspace
from curation.workflow.datasets import walker_of
from curation.workflow.engine.store import Location
from curation.workflow.engine.walker import Walker
from curation.workflow.stages import STAGES

EVERY = 50  # pictures, the second of which is a copy of the first
PHOTOS_A_PERSON = 5
_FOLDER_SIZE = 3000  # pictures
_CHUNK = 50_000  # vectors


@cache
def layout() -> Pixels:
    random = np.random.default_rng(0)
    portraits = [portrait(Person.drawn(random), random, 64)[0] for _ in range(50)]
    return np.mean(portraits, axis=0).astype(np.uint8)


def picture(number: int) -> Pixels:
    random = np.random.default_rng(number)
    grains = (
        random.standard_normal((side, side), np.float32) * strength
        for side, strength in ((6, 24), (20, 16))
    )
    own = sum(cv2.resize(grain, (64, 64), interpolation=cv2.INTER_CUBIC) for grain in grains)
    return (layout() + np.asarray(own)[..., None]).clip(0, 255).astype(np.uint8)


def original_of(number: int) -> int:
    return number - (number % EVERY == 1)


def key(number: int) -> str:
    original = original_of(number)
    age = 1 + original * 7919 % 90 if original % 3 == 0 else 20 + original * 7919 % 15
    return f"{age}_{original // 2 % 2}_0_{number:017}"


def write_pictures(folder: Path, numbers: range) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        pixels = picture(original_of(number))
        quality = 90
        if number != original_of(number):
            smaller = cv2.resize(pixels, (48, 48))
            brighter = cv2.convertScaleAbs(pixels, alpha=1.15)
            pixels = (pixels, pixels[:, ::-1], smaller, brighter)[number // EVERY % 4]
            quality = 70
        (folder / f"{key(number)}.jpg.chip.jpg").write_bytes(encode(pixels, quality=quality))


def build(scratch: Path, count: int) -> None:
    data = scratch / f"pictures-{count}"
    if not data.exists():
        starts = range(0, count, _FOLDER_SIZE)
        jobs = [(data / str(at), range(at, min(at + _FOLDER_SIZE, count))) for at in starts]
        with get_context("spawn").Pool() as processes:
            processes.starmap(write_pictures, jobs)
    workspace = scratch / f"build-{count}-{time.time_ns()}"
    workspace.mkdir()
    (workspace / "recipe.toml").write_text(
        f"[sources.utkface]\npaths = [{json.dumps(str(data))}]\n"
        f"[split]\npeople = false\n[balance]\nper_range = {count // 6}\n"
    )
    cost = curate(workspace, "build", workspace / "recipe.toml")
    space = open_workspace(workspace)
    rows = space.source("utkface").read("sample_id")
    pairs = space.duplicates("face").read().filter(dedupe.SAME_PHOTO)
    photo = dict(zip(rows["sample_id"], connected(rows, pairs), strict=True))
    found = [
        photo[f"utkface/{key(number)}"] == photo[f"utkface/{key(number - 1)}"]
        for number in range(1, count, EVERY)
    ]
    report = curate(workspace, "report")
    print_row(count, cost, f"{np.mean(found):.1%}", len(pairs) - sum(found), report)


def drawn_descriptors(count: int, random: np.random.Generator) -> list[bytes]:
    thumbnails = (matching.thumbnail(picture(number)) for number in range(2000))
    real = matching.stack(map(matching.describe, thumbnails))
    length = real.shape[1]
    spread = np.linalg.cholesky(np.cov(real.T) + 1e-3 * np.eye(length))
    noise = 127 * np.sqrt((1 - 0.95**2) / length)
    descriptors: list[bytes] = []
    for start in range(0, count, _CHUNK):
        shape = (min(_CHUNK, count - start), length)
        drawn = real.mean(axis=0) + random.standard_normal(shape) @ spread.T
        drawn *= 127 / np.linalg.norm(drawn, axis=1, keepdims=True)
        drawn[1::EVERY] = 0.95 * drawn[::EVERY] + random.normal(0, noise, drawn[1::EVERY].shape)
        descriptors += map(bytes, np.rint(drawn).astype(np.int8))
    return descriptors


def make_tables(workspace: Path, count: int) -> None:
    """A source manifest and its pairs, as ingest and dedupe would leave them."""
    random = np.random.default_rng(0)
    keys = pl.Series([key(number) for number in range(count)])
    age = keys.str.extract(r"^(\d+)").cast(int)
    number = pl.int_range(count)
    rows = pl.select(
        sample_id="utkface/" + keys,
        source=pl.lit("utkface"),
        kind=pl.lit("face"),
        path=keys + ".jpg",
        age=age,
        age_min=age,
        age_max=age,
        width=64,
        height=64,
        descriptor=pl.Series(drawn_descriptors(count, random)),
        sha256=pl.Series([random.bytes(32).hex() for _ in range(count)]),
        gender=keys.str.extract(r"_(\d)").replace({"0": "male", "1": "female"}),
        subject_id=pl.when(number % 2 == 0).then(pl.format("utkface/{}", number // 20)),
    )
    pairs = pl.select(
        sample_a=rows["sample_id"][::EVERY],
        sample_b=rows["sample_id"][1::EVERY],
        match=pl.lit("copy"),
        score=0.99,
    )
    rows = pl.concat([pl.DataFrame(schema=MANIFEST_TYPES), rows], how="diagonal_relaxed")
    rows = rows.cast(MANIFEST_TYPES).sort("sample_id")
    space = open_workspace(workspace)
    ingest = Walker(STAGES, space, "face", "face").task("ingest", "utkface")
    ingest.write(rows, location=Location(".", ["."]))
    walker_of(space, "face").task("dedupe").write(pairs)


def print_recall_of_search(workspace: str) -> None:
    rows = open_workspace(workspace).source("utkface").read("sample_id", "descriptor")
    descriptors = matching.stack(rows["descriptor"])
    found = nearest_pairs(descriptors, np.arange(len(rows)), dedupe.MIN_COSINE, dedupe.NEIGHBOURS)
    photo = original_of(rows["sample_id"].str.slice(-17).cast(int).to_numpy())
    planted = photo[found[:, 0]] == photo[found[:, 1]]
    print(f"{planted.sum() / (len(rows) / EVERY):.1%}", end="")


def tables(scratch: Path, count: int) -> None:
    workspace = scratch / f"tables-{count}"
    if not workspace.exists():
        make_tables(workspace, count)
    searched = measure(sys.executable, __file__, "search", workspace)
    split = curate(workspace, "split", "--no-people")
    balance = curate(workspace, "balance", "--per-range", count // 10, "--oversample")
    print_row(count, searched, searched.output, split, balance)


def print_recall_of_links(count: int) -> None:
    random = np.random.default_rng(0)
    chunks = []
    for start in range(0, count, _CHUNK):
        shape = (min(_CHUNK, count - start), embeddings.LENGTH)
        persons = random.standard_normal(shape)[::PHOTOS_A_PERSON].repeat(PHOTOS_A_PERSON, axis=0)
        drawn = np.sqrt(0.7) * persons + np.sqrt(0.3) * random.standard_normal(shape)
        drawn *= embeddings.NORM / np.linalg.norm(drawn, axis=1, keepdims=True)
        chunks.append(np.rint(drawn).clip(-127, 127).astype(np.int8))
    ids = pl.int_range(count).cast(pl.String)
    nothing = pl.lit(None, pl.Int32)
    rows = pl.select(sample_id=ids, sha256=ids, source=0, age_max=nothing, person=nothing)
    rows = rows.with_columns(person_is_certain=False)
    links = people.link(rows, np.vstack(chunks))
    person = pl.col("sample_a", "sample_b").cast(int) // PHOTOS_A_PERSON
    right = links.select(person).filter(pl.col("sample_a") == pl.col("sample_b"))
    print(f"{len(right) / (count - count // PHOTOS_A_PERSON):.1%}", end="")


def links(scratch: Path, count: int) -> None:
    linked = measure(sys.executable, __file__, "link", count)
    print_row(count, linked, linked.output)


def print_row(count: int, *cells: object) -> None:
    print(f"| {count:,} |", *(f"{cell} |" for cell in cells), flush=True)


JOBS = {
    "build": (
        build,
        (27_000, 270_000),
        "| pictures | build | memory | planted copies found | other copies | report | memory |",
    ),
    "tables": (
        tables,
        (270_000, 2_700_000),
        "| rows | search | memory | recall | split | memory | balance | memory |",
    ),
    "links": (links, (27_000, 270_000), "| faces | linking | memory | recall |"),
}

if __name__ == "__main__":
    name, argument, *counts = sys.argv[1:]
    if name == "search":  # this and the next are measured in a process of their own
        print_recall_of_search(argument)
    elif name == "link":
        print_recall_of_links(int(argument))
    else:
        job, usual_counts, header = JOBS[name]
        print(header)
        for count in counts or usual_counts:
            job(Path(argument).resolve(), int(count))
