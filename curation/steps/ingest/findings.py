"""Keeping what ingest found in each picture, so that a rerun reads only what is new."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from curation.core.files import replacing
from curation.core.formats.checksums import BLANK_SEAL, seal, seal_holds
from curation.core.seeds import draw
from curation.core.workers import Workers, progress
from curation.steps.frames import MANIFEST_TYPES
from curation.steps.ingest.inspect import FINDINGS, Request, inspect

CHECKPOINT = 4096  # pictures; a kill loses no more than these
_CHUNK_BYTES = 2**21  # of files in one task
_CHUNK_PICTURES = 256
_TYPES = pl.Schema({"stamp": pl.Int64(), **{name: MANIFEST_TYPES[name] for name in FINDINGS}})

log = logging.getLogger(__name__)


def findings_for(
    requests: Sequence[Request], total_bytes: int, cache: Path, workers: Workers
) -> tuple[pl.DataFrame, int]:
    """The findings for each request by its stamp, and how many had to be read for them."""
    frames = [pl.DataFrame(schema=_TYPES), *map(_load, cache.glob("*.parquet"))]
    known = {stamp for frame in frames for stamp in frame["stamp"]}
    todo = list({each.stamp: each for each in requests if each.stamp not in known}.values())
    fitting = _CHUNK_BYTES * len(requests) // (total_bytes + 1)
    size = max(1, min(_CHUNK_PICTURES, len(todo) // 8, fitting))
    chunks = (todo[start : start + size] for start in range(0, len(todo), size))

    pending: list[dict[str, Any]] = []
    with progress(f"Reading {cache.name}", len(todo)) as bar:
        for found in workers.map(inspect, chunks):
            pending += found
            bar.update(len(found))
            if len(pending) >= CHECKPOINT:
                checkpoint = pl.DataFrame(pending, _TYPES)
                _save(checkpoint, cache / f"{draw(*checkpoint['stamp'])}.parquet")
                frames.append(checkpoint)
                pending = []
    frames.append(pl.DataFrame(pending, _TYPES))

    wanted = pl.Series([request.stamp for request in requests], dtype=pl.Int64).implode()
    findings = pl.concat(frames).filter(pl.col("stamp").is_in(wanted)).unique("stamp")
    if todo or len(known) > len(findings):
        whole = cache / "all.parquet"
        _save(findings, whole)
        _drop_all_but(cache, [whole])
    return findings, len(todo)


def forget(cache: Path, sha256s: pl.Series) -> None:
    """Erase the findings of the pictures with these hashes."""
    _drop_all_but(cache, cache.glob("*.parquet"))
    for path in cache.glob("*.parquet"):
        _save(_load(path).filter(~pl.col("sha256").is_in(sha256s.implode())), path)


def _drop_all_but(cache: Path, kept: Iterable[Path]) -> None:
    for path in set(cache.glob("*.*")).difference(kept):
        path.unlink()


def _save(findings: pl.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        with partial.open("wb") as file:
            # A picture has no hash if it could not be read, which is worth another try.
            findings.drop_nulls("sha256").write_parquet(
                file, compression="uncompressed", metadata={"curate_checksum": BLANK_SEAL}
            )
        seal(partial)


def _load(path: Path) -> pl.DataFrame:
    if seal_holds(path):
        findings = pl.read_parquet(path, glob=False, hive_partitioning=False)
        return findings if findings.schema == _TYPES else pl.DataFrame(schema=_TYPES)
    log.warning("%s is damaged, so its pictures are read again.", path)
    return pl.DataFrame(schema=_TYPES)
