"""How time and memory grow with the data.

Usage: scale.py build SCRATCH [COUNT...]    a whole build of generated pictures; by default 27,000 and 270,000
       scale.py tables SCRATCH [COUNT...]   the search and the table steps alone; by default 270,000 and 2,700,000

The pictures are distinct, 64x64, and share a face-like layout, so that they resemble each other as aligned faces do.
One in fifty is a planted copy: re-encoded, mirrored, smaller or brighter. For the tables, descriptors are drawn with
the mean and covariance of those pictures', and copies lie at a cosine of 0.95.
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
from curation.core.vision import matching
from curation.core.vision.search import nearest_pairs
from curation.demo.drawing import Person, portrait
from curation.steps.dedupe import pairs as dedupe
from curation.steps.frames import MANIFEST_TYPES, connected
from curation.workflow import open_workspace
from curation.workflow.store import Location
from curation.workflow.walker import Walker

EVERY = 50


@cache
def layout() -> Pixels:
    random = np.random.default_rng(0)
    return np.mean(
        [portrait(Person.drawn(random), random, 64)[0] for _ in range(50)], axis=0
    ).astype(np.uint8)


def picture(number: int) -> Pixels:
    random = np.random.default_rng(number)
    grains = (
        random.standard_normal((side, side), np.float32) * strength
        for side, strength in ((6, 24), (20, 16))
    )
    own = sum(cv2.resize(grain, (64, 64), interpolation=cv2.INTER_CUBIC) for grain in grains)
    return (layout() + np.asarray(own)[..., None]).clip(0, 255).astype(np.uint8)


def key(number: int) -> str:
    original = number - 1 if number % EVERY == 1 else number
    age = 1 + original * 7919 % 90 if original % 3 == 0 else 20 + original * 7919 % 15
    return f"{age}_{original // 2 % 2}_0_{number:017}"


def write_pictures(job: tuple[Path, int, int]) -> None:
    folder, start, stop = job
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(start, stop):
        pixels, quality = picture(number - (number % EVERY == 1)), 90
        if number % EVERY == 1:
            changed = (
                pixels,
                pixels[:, ::-1],
                cv2.resize(pixels, (48, 48)),
                cv2.convertScaleAbs(pixels, alpha=1.15),
            )
            pixels, quality = changed[number // EVERY % 4], 70
        (folder / f"{key(number)}.jpg.chip.jpg").write_bytes(encode(pixels, quality=quality))


def build(scratch: Path, count: int) -> None:
    data, workspace = scratch / f"pictures-{count}", scratch / f"build-{count}-{time.time_ns()}"
    if not data.exists():
        with get_context("spawn").Pool() as pool:
            pool.map(
                write_pictures,
                [(data / str(at), at, min(at + 3000, count)) for at in range(0, count, 3000)],
            )
    workspace.mkdir()
    recipe = f"[sources.utkface]\npaths = [{json.dumps(str(data))}]\n[balance]\nper_range = {count // 6}\n"
    (workspace / "recipe.toml").write_text(recipe)
    cost = curate(workspace, "build", workspace / "recipe.toml")
    space = open_workspace(workspace)
    rows, pairs = (
        space.source("utkface").read("sample_id"),
        space.duplicates("face").read().filter(dedupe.SAME_PHOTO),
    )
    photo = dict(zip(rows["sample_id"], connected(rows, pairs), strict=True))
    found = [
        photo[f"utkface/{key(n)}"] == photo[f"utkface/{key(n - 1)}"] for n in range(1, count, EVERY)
    ]
    report = curate(workspace, "report")
    print(
        f"| {count:,} | {cost} | {np.mean(found):.1%} | {len(pairs) - sum(found)} | {report.seconds:.1f} s |",
        flush=True,
    )


def make_tables(workspace: Path, count: int) -> None:
    """A source manifest and its pairs, as ingest and dedupe would leave them."""
    random = np.random.default_rng(0)
    real = matching.stack(
        matching.describe(matching.thumbnail(picture(number))) for number in range(2000)
    )
    mean, spread = (
        real.mean(axis=0),
        np.linalg.cholesky(np.cov(real.T) + 1e-3 * np.eye(real.shape[1])),
    )
    descriptors: list[bytes] = []
    for start in range(0, count, 50_000):
        drawn = mean + random.standard_normal((min(50_000, count - start), len(mean))) @ spread.T
        drawn *= 127 / np.linalg.norm(drawn, axis=1, keepdims=True)
        drawn[1::EVERY] = 0.95 * drawn[::EVERY] + random.normal(
            0, 127 * np.sqrt(1 - 0.95**2) / 12, drawn[1::EVERY].shape
        )
        descriptors += map(bytes, np.rint(drawn).astype(np.int8))
    keys = pl.Series([key(number) for number in range(count)])
    age = keys.str.extract(r"^(\d+)").cast(int)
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
        descriptor=pl.Series(descriptors),
        sha256=pl.Series([random.bytes(32).hex() for _ in range(count)]),
        gender=keys.str.extract(r"_(\d)").replace({"0": "male", "1": "female"}),
        subject_id=pl.when(pl.int_range(count) % 2 == 0).then(
            pl.format("utkface/{}", pl.int_range(count) // 20)
        ),
    )
    ids = rows["sample_id"]
    pairs = pl.select(
        sample_a=ids[::EVERY], sample_b=ids[1::EVERY], match=pl.lit("copy"), score=0.99
    )
    rows = pl.concat([pl.DataFrame(schema=MANIFEST_TYPES), rows], how="diagonal_relaxed").cast(
        MANIFEST_TYPES
    )
    space = open_workspace(workspace)
    ingest = Walker(space, "face", "face").task("ingest", "utkface")
    ingest.write(rows.sort("sample_id"), location=Location(".", ["."]))
    Walker.of(space, "face").task("dedupe").write(pairs)


def search(workspace: Path) -> None:
    space = open_workspace(workspace)
    rows = space.source("utkface").read("sample_id", "descriptor")
    found = nearest_pairs(
        matching.stack(rows["descriptor"]),
        np.arange(len(rows)),
        dedupe.MIN_COSINE,
        dedupe.NEIGHBOURS,
    )
    photo = rows["sample_id"].str.slice(-17).cast(int).to_numpy()
    photo = photo - (photo % EVERY == 1)
    print(f"{(photo[found[:, 0]] == photo[found[:, 1]]).sum() / (len(rows) / EVERY):.1%}", end="")


def tables(scratch: Path, count: int) -> None:
    if not (workspace := scratch / f"tables-{count}").exists():
        make_tables(workspace, count)
    searched = measure(sys.executable, __file__, "search", workspace)
    split, balance = (
        curate(workspace, "split"),
        curate(workspace, "balance", "--per-range", count // 10, "--oversample"),
    )
    print(f"| {count:,} | {searched} | {searched.output} | {split} | {balance} |", flush=True)


if __name__ == "__main__":
    job, scratch, counts = sys.argv[1], Path(sys.argv[2]).resolve(), list(map(int, sys.argv[3:]))
    if job == "search":
        search(scratch)
    elif job == "build":
        print("| pictures | build | memory | planted copies found | other copies | report |")
        for count in counts or (27_000, 270_000):
            build(scratch, count)
    else:
        print("| rows | search | memory | recall | split | memory | balance | memory |")
        for count in counts or (270_000, 2_700_000):
            tables(scratch, count)
