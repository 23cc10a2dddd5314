"""Remembering what ingest found in each picture, so that a rerun reads only what is new, even after a kill."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from curation.core.files import replacing
from curation.core.seeds import draw
from curation.core.workers import Workers, progress
from curation.steps.frames import MANIFEST_TYPES
from curation.steps.ingest.inspect import FINDINGS, Request, inspect

CHECKPOINT = 4096  # pictures; a kill loses no more than these
_CHUNK_BYTES = 2**21  # of files in one task
_TYPES = pl.Schema({"stamp": pl.Int64(), **{name: MANIFEST_TYPES[name] for name in FINDINGS}})


def findings_for(
    asked: Sequence[Request], total_bytes: int, folder: Path, workers: Workers
) -> tuple[pl.DataFrame, int]:
    """The findings for each request by its stamp, and how many pictures had to be read for them."""
    frames = [pl.DataFrame(schema=_TYPES), *map(_load, folder.glob("*.arrow"))]
    known = {stamp for frame in frames for stamp in frame["stamp"]}
    todo = [request for request in asked if request.stamp not in known]
    size = max(1, min(256, len(todo) // 8, _CHUNK_BYTES * len(asked) // (total_bytes + 1)))
    pending: list[dict[str, Any]] = []
    with progress(f"Reading {folder.name}", len(todo)) as bar:
        for found in workers.map(
            inspect, (todo[start : start + size] for start in range(0, len(todo), size))
        ):
            pending += found
            bar.update(len(found))
            if len(pending) >= CHECKPOINT:
                frames.append(pl.DataFrame(pending, _TYPES))
                _save(frames[-1], folder / f"{draw(*frames[-1]['stamp'])}.arrow")
                pending = []
    wanted = pl.Series([request.stamp for request in asked]).implode()
    findings = (
        pl.concat([*frames, pl.DataFrame(pending, _TYPES)])
        .filter(pl.col("stamp").is_in(wanted))
        .unique("stamp")
    )
    if todo or len(known) > len(findings):
        _save(findings, folder / "all.arrow")
        for path in set(folder.glob("*.arrow")) - {folder / "all.arrow"}:
            path.unlink()
    return findings, len(todo)


def _save(findings: pl.DataFrame, path: Path) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        findings.drop_nulls("sha256").write_ipc(
            file
        )  # a file that could not be opened is worth another try


def _load(path: Path) -> pl.DataFrame:
    try:
        return pl.read_ipc(path.read_bytes()).cast(_TYPES)
    except (pl.exceptions.PolarsError, OSError):
        return pl.DataFrame(schema=_TYPES)
