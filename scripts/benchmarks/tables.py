"""How reading a table grows with its rows, in each format and as a whole ingest.

python scripts/benchmarks/tables.py [ROWS]      a million by default, and a tenth of that
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from curation.core.images import encode

PICTURES = 1000  # the other rows of the whole ingest are `missing`, so that tables are timed
FORMATS = ("csv", "parquet", "jsonl", "xlsx")

PEER = "import csv; rows = list(csv.DictReader(open('labels.csv')))"
READ = """
from pathlib import Path
from curation.sources.base import TableOptions
from curation.sources.tables.entries import LabelTable
rows = list(LabelTable(Path("labels.{format}"), TableOptions()).entries())
"""
# Every path finds a file, and each by the slowest way: it is a path from another machine.
MATCH = """
from pathlib import Path
from curation.sources import own
from curation.sources.base import Download, File, TableOptions
here = Path.cwd()
files = [File(f"{{here}}/{{n // 1000}}/{{n}}.jpg", 1, "") for n in range({rows})]
samples = list(own.load(Download(files, [here], TableOptions((here / "labels.csv",)))))
assert all(sample.file for sample in samples)
"""
INGEST = """
from curation import workflow
done = workflow.ingest("csv", "labels.csv", name="own", framing="none")
assert done.rows == {rows}
"""
REPORT = """
import resource, time
print(time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def write_input(folder: Path, rows: int) -> None:
    number = pl.int_range(rows)
    table = pl.select(
        path=pl.format("/content/faces/{}/{}.jpg", number // 1000, number),
        age=number % 90,
        gender=pl.when(number % 2 == 0).then(pl.lit("female")).otherwise(pl.lit("male")),
        subject=pl.format("visitor {}", number // 7),
        camera=pl.format("camera {}", number % 12),
    )
    table.write_csv(folder / "labels.csv")
    table.write_parquet(folder / "labels.parquet")
    table.write_ndjson(folder / "labels.jsonl")
    table.write_excel(folder / "labels.xlsx")
    (folder / "0").mkdir()
    random = np.random.default_rng(0)
    for picture in range(PICTURES):
        pixels = random.integers(0, 256, (48, 48, 3), np.uint8)
        (folder / "0" / f"{picture}.jpg").write_bytes(encode(pixels))


def cost(program: str, folder: Path) -> tuple[float, float]:
    """CPU-seconds and peak megabytes."""
    command = [sys.executable, "-c", program + REPORT]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def costs(rows: int) -> dict[str, tuple[float, float]]:
    programs = {
        "csv.DictReader": PEER,
        **{f"read {format}": READ.format(format=format) for format in FORMATS},
        "read csv and match every path": MATCH.format(rows=rows),
        "whole ingest": INGEST.format(rows=rows),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, since a child starts with its parent's peak of memory.
        subprocess.run([sys.executable, __file__, str(rows), name], check=True)
        return {job: cost(program, folder) for job, program in programs.items()}


def main(rows: int) -> None:
    small = costs(rows // 10)
    large = costs(rows)
    print(f"| job | {rows // 10:,} rows | {rows:,} rows | time grows | memory grows |")
    print("|---|---|---|---|---|")
    for job in large:
        cells = ["{:.1f} s, {:,.0f} MB".format(*each[job]) for each in (small, large)]
        growth = [f"{ratio:.1f}x" for ratio in np.divide(large[job], small[job])]
        print("|", " | ".join([job, *cells, *growth]), "|")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        write_input(Path(sys.argv[2]), int(sys.argv[1]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
