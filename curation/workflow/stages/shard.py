"""The stage `shard`: a folder of Parquet files of ready pictures, with its index and card."""

import json
import logging
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import polars as pl

from curation.core.errors import CurateError, first_few
from curation.core.files import file_sha256, json_sha256, replacing, write_text
from curation.core.formats.shards import CARD_NAME, INDEX_NAME, SUMS_NAME, ShardFile, Shards
from curation.core.outputs import OutputFolder
from curation.core.workers import progress
from curation.report.card import dataset_card
from curation.steps import shard
from curation.steps.frames import USED
from curation.steps.render import Renderer
from curation.steps.shard import ShardSettings
from curation.steps.sharing import origins, shareable, shareable_settings
from curation.workflow.stage import Stage, Task
from curation.workflow.stages.ingest import describe_source
from curation.workflow.stages.validate import require_passed
from curation.workflow.store import Record
from curation.workflow.workspace import Workspace

log = logging.getLogger(__name__)

_BESIDE_THE_SHARDS = (INDEX_NAME, CARD_NAME, SUMS_NAME)
_FINISHED = ".curate-finished"  # whole files wait here, so that a killed run goes on from them


@dataclass(frozen=True)
class ShardFolder:
    """`shards/NAME`."""

    path: Path

    @classmethod
    def of(cls, space: Workspace, name: str) -> "ShardFolder":
        return cls(space.shards(name))

    @property
    def record(self) -> Record:
        provenance = self._open().provenance
        return Record(**{key: value for key, value in provenance.items() if key != "after"})

    def exists(self) -> bool:
        OutputFolder(self.path).finish_replacing()
        return (self.path / INDEX_NAME).is_file()

    def claim(self) -> None:
        self.files().claim(_BESIDE_THE_SHARDS)

    def verify(self) -> None:
        shards = self._open()
        for file in shards.files:
            shards.checked(file)

    def digest(self) -> str:
        return self._open().digest

    def files(self) -> OutputFolder:
        """The folder, knowing what its index proves to be ours."""
        folder = OutputFolder(self.path)
        try:
            shards = Shards.open(self.path)
        except CurateError:
            # A damaged index is still ours if it lies among our shards.
            has_ours = any(name.endswith(".parquet") for name in folder.ours())
            return OutputFolder(self.path, [INDEX_NAME] if has_ours else [])
        proven = [INDEX_NAME, *(file.path for file in shards.files)]
        if not folder.is_ours(INDEX_NAME):  # written before receipts, or copied without its own
            proven.append(SUMS_NAME)
            card = self.path / CARD_NAME
            if card.is_file() and shards.digest.encode() in card.read_bytes():
                proven.append(card.name)
        return OutputFolder(self.path, proven)

    def discard_unfinished(self) -> None:
        """Delete the files that a killed run has left."""
        shutil.rmtree(self.path / _FINISHED, ignore_errors=True)

    def _open(self) -> Shards:
        return Shards.open(self.path)


def _make(task: Task[ShardSettings]) -> Shards:
    require_passed(task.space, task.name)
    manifest = task.walker.manifest
    rows = manifest.read()
    shared = shareable(rows, task.settings.keep_columns)
    _tell_of_columns(rows, shared.withheld, task.settings.keep_columns)
    notes = {"withheld_columns": shared.withheld, **_correction_counts(task)}
    record = replace(task.record(), notes=notes)
    parts = list(shard.plan(rows, shared.rows, task.kind, task.settings))
    folder = ShardFolder.of(task.space, task.name).files()
    folder.claim(part.name for part in parts)

    waiting = folder.path / _FINISHED / json_sha256(asdict(record))
    for stale in set(waiting.parent.glob("*")) - {waiting}:
        shutil.rmtree(stale)
    files = _write_parts(task, parts, waiting)

    used_sources = rows.select("source", "excluded").filter(USED)["source"].unique().sort()
    shards = Shards(
        folder=folder.path,
        kind=task.kind,
        preprocessing=task.settings.preprocessing(task.kind),
        ranges=manifest.record.settings["ranges"],
        files=tuple(files),
        provenance={**asdict(record), "after": _history(task)},
        origins=origins(used_sources),
    )
    with folder.replacing_all() as staging:
        write_text(staging / INDEX_NAME, shards.index_text())
        write_text(staging / CARD_NAME, _card(task, shards, rows))
        write_text(staging / SUMS_NAME, shards.sums_text())
        for file in files:
            (waiting / file.path).rename(staging / file.path)
        shutil.rmtree(waiting.parent)
    return shards


def _write_parts(
    task: Task[ShardSettings], parts: list[shard.Part], waiting: Path
) -> list[ShardFile]:
    settings = task.settings
    render = Renderer(
        kind=task.kind,
        preprocessing=settings.preprocessing(task.kind),
        format=settings.format,
        quality=settings.quality,
        preset=task.walker.manifest.record.settings.get("preset", "default"),
    )
    roots = task.space.roots(task.kind)
    total = sum(len(part.rows) for part in parts)
    files = []
    with task.space.engine.start(total) as workers, progress("Writing shards", total) as bar:
        for part in parts:
            path = waiting / part.name
            if path.exists():
                bar.update(len(part.rows))
            else:
                with replacing(path) as partial:
                    shard.write(partial, part, roots, render, settings.body_box, workers, bar)
            files.append(ShardFile(part.name, part.split, len(part.rows), file_sha256(path)))
    return files


def _tell_of_columns(
    rows: pl.DataFrame, withheld: dict[str, list[str]], keep_columns: tuple[str, ...]
) -> None:
    for source, names in withheld.items():
        log.info(
            "Left out of the shards, as they may say who someone is: %s of %s. "
            '"--keep-columns" puts a column in.',
            first_few((f'"{name}"' for name in names), 10),
            source,
        )
    for name in keep_columns:
        key = json.dumps(name).lower() + ":"
        if not rows["attributes"].str.to_lowercase().str.contains(key, literal=True).any():
            log.warning('--keep-columns names "%s", but no source has such a column.', name)


def _correction_counts(task: Task[ShardSettings]) -> dict[str, int]:
    pool = task.space.manifest(task.kind).record.notes
    return {
        "corrections": pool.get("history", {}).get("corrections", {}).get("count", 0),
        "corrections_of_test_rows": pool.get("corrections_of_test_rows", 0),
    }


def _card(task: Task[ShardSettings], shards: Shards, rows: pl.DataFrame) -> str:
    sources = [describe_source(name, task.kind, task.space) for name in shards.origins]
    return dataset_card(shards, rows, sources)


def _history(task: Task[ShardSettings]) -> dict[str, object]:
    return shareable_settings(task.walker.history(before=task.stage.name))


STAGE = Stage(
    name="shard",
    version=shard.VERSION,
    settings=ShardSettings,
    per="dataset",
    inputs=("split", "balance", "validate"),
    output=ShardFolder.of,
    make=_make,
    watch=lambda task: {"history": json_sha256(_history(task))},
)
