"""How far a slight blur and a coarser JPEG move a run's ages, through its ONNX file."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from curation.core.formats.shards import Shards
from curation.core.images import decode, encode
from curation.core.networks import Estimator
from curation.core.schema import SPLITS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("shards")
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--rows", type=int, default=2000, help="a seeded sample of this many")
    parser.add_argument("--sigma", type=float, default=0.6, help="in pixels of a shard's picture")
    parser.add_argument("--quality", type=int, default=75)
    arguments = parser.parse_args()

    shards = Shards.open(arguments.shards)
    shards.require_rows(arguments.split)
    model = Estimator(arguments.run, shards.kind)
    sources = shards.labels(arguments.split, ["source"])["source"].to_numpy()
    rows = np.sort(np.random.default_rng(0).permutation(len(sources))[: arguments.rows])
    stored = shards.pictures(arguments.split)
    plain = [decode(stored[row]) for row in rows]
    blurred = [cv2.GaussianBlur(pixels, (0, 0), arguments.sigma) for pixels in plain]
    softened = [decode(encode(pixels, quality=arguments.quality)) for pixels in blurred]

    ages = []
    for pictures in (plain, softened):
        estimates = model([model.card.preprocessing(pixels) for pixels in pictures])
        ages.append(np.array([estimate["age"] for estimate in estimates]))
    moves = ages[1] - ages[0]
    parts = {"all": moves, **{name: moves[sources[rows] == name] for name in set(sources[rows])}}
    print(
        f"Years that a blur of {arguments.sigma} pixels with JPEG {arguments.quality} moves ages\n"
    )
    print("| | rows | mean | 99th percentile | mean with its sign |\n|---|---|---|---|---|")
    for name in ("all", *sorted(parts.keys() - {"all"})):
        sizes = np.abs(parts[name])
        figures = f"{sizes.mean():.2f} | {np.quantile(sizes, 0.99):.1f} | {parts[name].mean():+.2f}"
        print(f"| {name} | {len(sizes):,} | {figures} |")


if __name__ == "__main__":
    main()
