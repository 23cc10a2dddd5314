"""How many edited copies are matched with their originals.

Usage: copies.py KIND FOLDER SCRATCH [COUNT]

COUNT of the folder's JPEGs, by default 50, are copied with each edit, and hidden among ten times as
many others. A face is framed by the detector. `dedupe` alone is measured, without the people stage.
The thresholds were chosen with other strengths of most of these edits. The published figures are
from FairFace and PA-100K, on which none was chosen.
"""

import random
import sys
import tempfile
from pathlib import Path

import polars as pl
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from curation import workflow
from curation.steps.dedupe.pairs import SAME_PHOTO
from curation.steps.frames import connected


def cropped(picture: Image.Image, *shares: float) -> Image.Image:
    """Without these shares at the left, top, right and bottom."""
    sides = picture.size * 2
    margins = tuple(round(share * side) for share, side in zip(shares, sides, strict=True))
    return ImageOps.crop(picture, margins)


def captioned(picture: Image.Image) -> Image.Image:
    picture = picture.copy()
    place = (2, picture.height * 0.68)
    ImageDraw.Draw(picture).text(place, "PREVIEW " * 9, "yellow", font_size=picture.height / 10)
    return picture


EDITS = {
    "re-saved at half size": lambda picture: picture.reduce(2),
    "mirrored": ImageOps.mirror,
    "grey and brighter": lambda picture: ImageEnhance.Brightness(picture.convert("L")).enhance(1.2),
    "tilted by 7 degrees": lambda picture: picture.rotate(-7, Image.Resampling.BILINEAR),
    "cropped by 8% all round": lambda picture: cropped(picture, 0.08, 0.08, 0.08, 0.08),
    "cropped by 12% on two sides": lambda picture: cropped(picture, 0, 0.12, 0.12, 0),
    "in a white frame": lambda picture: ImageOps.expand(picture, picture.width // 6, "white"),
    "captioned": captioned,
    "cropped by 20% all round": lambda picture: cropped(picture, 0.2, 0.2, 0.2, 0.2),
}


def write_pictures(files: list[Path], count: int, folder: Path) -> None:
    """Name each picture NUMBER, and the copy of an edited one NUMBER-copy."""
    edits = [edit for edit in EDITS.values() for _ in range(count)]
    for number, file in enumerate(files):
        (folder / f"{number}.jpg").write_bytes(file.read_bytes())
        if number < len(edits):
            copy = edits[number](Image.open(file).convert("RGB"))
            copy.save(folder / f"{number}-copy.jpg", quality=75)
    lines = [f"{path.name},female\n" for path in folder.glob("*.jpg")]
    (folder / "labels.csv").write_text("path,gender\n" + "".join(lines))


def main(kind: str, source: Path, scratch: Path, count: int) -> None:
    files = sorted(source.rglob("*.jpg"))
    random.Random(0).shuffle(files)
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        workspace = Path(name)
        (workspace / "own").mkdir()
        write_pictures(files[: count * (len(EDITS) + 10)], count, workspace / "own")
        table = workspace / "own/labels.csv"
        workflow.ingest("csv", table, name="own", kind=kind, workspace=workspace)
        workflow.dedupe(workspace=workspace)
        rows = pl.read_parquet(workspace / "manifests/sources/own.parquet")
        pairs = pl.read_parquet(workspace / f"manifests/duplicates/{kind}.parquet")

    def joined(chosen: pl.DataFrame, numbers: range) -> int:
        group = dict(zip(rows["sample_id"], connected(rows, chosen), strict=True))
        return sum(group[f"own/{number}"] == group[f"own/{number}-copy"] for number in numbers)

    print(f"| edit | of {count}: in one group | marked as a copy |")
    for place, edit in enumerate(EDITS):
        numbers = range(place * count, (place + 1) * count)
        print(
            f"| {edit} | {joined(pairs, numbers)} | {joined(pairs.filter(SAME_PHOTO), numbers)} |"
        )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int((*sys.argv[4:], 50)[0]))
