"""How often a picture is known again by its descriptor alone, and a stranger is taken for it.

Usage: identity.py KIND FOLDER SCRATCH [COUNT]

COUNT of the folder's JPEGs, by default 200, are the records. Each is edited and renamed. The
strangers are the folder's other pictures, 2,000 at most. A face is framed by the detector.
"""

import random
import sys
import tempfile
from pathlib import Path

import polars as pl
from copies import EDITS
from PIL import Image

from curation.core import identity
from curation.core.identity import Verdict
from curation.core.workers import Engine
from curation.steps import erasure
from curation.steps.frames import MANIFEST_TYPES, pictures
from curation.steps.ingest.inspect import Request, inspect

STRANGERS = 2000


def rows_of(files: list[Path], kind: str) -> pl.DataFrame:
    found = inspect([Request(0, str(file), None, kind == "face") for file in files])
    rows = pl.DataFrame(found, MANIFEST_TYPES)
    paths = pl.Series([str(file.absolute()) for file in files])
    return rows.with_columns(sample_id=paths, path=paths, source=pl.lit("a"), kind=pl.lit(kind))


def main(kind: str, folder: Path, scratch: Path, count: int) -> None:
    files = sorted(folder.rglob("*.jpg"))
    random.Random(0).shuffle(files)
    records = rows_of(files[:count], kind)
    engine = Engine(1)
    roots = {"a": Path("/")}
    marks = pl.concat(
        [
            erasure.marks_of_pictures(records, records.clear()),
            erasure.marks_of_other_framings(records, roots, engine),
        ]
    )

    def report(name: str, rows: pl.DataFrame) -> None:
        verdicts = identity.recognise(pictures(records), pictures(rows), kind).verdicts
        barred = erasure.is_barred(marks, rows, rows.clear())
        barred |= erasure.is_barred_otherwise(marks, rows, rows.clear(), roots, engine)
        shares = [(verdicts >= least).mean() for least in (Verdict.COPY, Verdict.DOUBTFUL)]
        print(f"| {name} | {shares[0]:.1%} | {shares[1]:.1%} | {barred.mean():.1%} |", flush=True)

    print("| edit | a copy | a copy, or doubtful | kept out by an erasure |")
    for name, edit in EDITS.items():
        with tempfile.TemporaryDirectory(dir=scratch) as place:
            copies = [Path(place, f"{number}.jpg") for number in range(count)]
            for file, copy in zip(files, copies, strict=False):
                edit(Image.open(file).convert("RGB")).save(copy, quality=75)
            report(name, rows_of(copies, kind))
    report("strangers", rows_of(files[count : count + STRANGERS], kind))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int((*sys.argv[4:], 200)[0]))
