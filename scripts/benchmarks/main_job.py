"""Ingest and dedupe against CleanVision, and shard against the `datasets` imagefolder route.

Usage: main_job.py UTKFACE_FOLDER [REPEATS]

Every figure is of whole commands, start-up included, in a new workspace, with the files in the
page cache. Memory is the peak of all processes together. Each peer uses one core, and curate all.
curate shards the rows that are no copies, after `validate`; `datasets` writes them all.
"""

import sys
import tempfile
from pathlib import Path

from measure import Cost, curate, measure, together

CLEANVISION = """
import sys
from cleanvision import Imagelab
issues = {"exact_duplicates": {}, "near_duplicates": {}}
Imagelab(data_path=sys.argv[1]).find_issues(issues, n_jobs=1)
"""
IMAGEFOLDER = """
import io, os, sys
import datasets

def prepare(row):
    age, gender = os.path.basename(row["image"].filename).split("_")[:2]
    row["image"].convert("RGB").resize((75, 75)).save(jpeg := io.BytesIO(), "jpeg", quality=95)
    return {"image": {"bytes": jpeg.getvalue(), "path": None}, "age": int(age), "gender": gender}

images = datasets.load_dataset(
    "imagefolder", data_dir=sys.argv[1], cache_dir=sys.argv[2], split="train"
)
images.map(prepare).to_parquet(sys.argv[2] + "/out.parquet")
"""


def one_round(images: Path, scratch: Path) -> dict[str, Cost]:
    costs = {
        "curate ingest + dedupe": together(
            curate(scratch, "ingest", "utkface", images), curate(scratch, "dedupe")
        )
    }
    costs["CleanVision, n_jobs=1"] = measure(sys.executable, "-c", CLEANVISION, images)
    curate(scratch, "split", "--no-people")
    curate(scratch, "validate", "face")
    costs["curate shard"] = curate(scratch, "shard", "face")
    costs["datasets imagefolder"] = measure(
        sys.executable, "-c", IMAGEFOLDER, images, scratch / "datasets"
    )
    return costs


def main(images: Path, repeats: int = 1) -> None:
    for path in images.rglob("*.jpg"):
        path.read_bytes()
    rounds = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(one_round(images, Path(scratch)))
    best = {name: min(costs[name] for costs in rounds) for name in rounds[0]}
    names = list(best)
    for ours, peer in zip(names[::2], names[1::2], strict=True):
        ratio = best[peer].seconds / best[ours].seconds
        print(f"| {ours} | {best[ours]} | {peer} | {best[peer]} | {ratio:.1f}x |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:]))
