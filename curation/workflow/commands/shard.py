"""`shard`."""

import shutil
from dataclasses import asdict
from typing import Any

from curation.core.errors import CurateError, DataError
from curation.core.files import (
    file_sha256,
    json_sha256,
    replacing,
    replacing_folder,
    restore_folder,
    write_json,
    write_text,
)
from curation.core.formats.schema import KINDS, SPLITS
from curation.core.formats.shards import INDEX_NAME, ShardFile, Shards
from curation.core.workers import progress
from curation.report.card import dataset_card
from curation.steps import shard as step
from curation.steps.frames import USED
from curation.steps.render import Renderer
from curation.workflow import chain
from curation.workflow.commands import validate as validating
from curation.workflow.commands.ingest import describe_source
from curation.workflow.store import Manifest, Record
from curation.workflow.summaries import Sharded
from curation.workflow.workspace import Where, Workspace, locked


def shard(name: str | None = None, *, workspace: Where = None, **options: Any) -> Sharded:
    """Write a manifest's used rows to `shards/NAME`, once it has passed validation. Options: `ShardSettings`."""
    settings = step.ShardSettings(**options)
    with locked(workspace) as space:
        return write(space, chain.current(space, space.resolve(name)), settings)


def write(space: Workspace, manifest: Manifest, settings: step.ShardSettings) -> Sharded:
    folder = space.shards(manifest.name)
    restore_folder(folder)
    require_valid(space, manifest)
    record, rows = _record(manifest, settings), manifest.read()
    kind, history = record.kind, steps_behind(space, manifest)
    preprocessing, preset = (
        settings.preprocessing(kind),
        manifest.record.settings.get("preset", "default"),
    )
    render = Renderer(kind, preprocessing, settings.format, settings.quality, preset)

    # Finished files wait here, so that a run that is killed goes on from them.
    waiting = folder.with_name(f".{folder.name}.finished") / json_sha256(asdict(record))
    for stale in set(waiting.parent.glob("*")) - {waiting}:
        shutil.rmtree(stale)
    files = []
    used = rows["excluded"].null_count()
    with space.engine.start(used) as workers, progress("Writing shards", used) as bar:
        for part in step.plan(rows, kind, settings):
            if (waiting / part.name).exists():
                bar.update(len(part.rows))
            else:
                with replacing(waiting / part.name) as partial:
                    step.write(
                        partial,
                        part.rows,
                        space.roots(kind),
                        render,
                        settings.body_box,
                        workers,
                        bar,
                    )
            files.append(
                ShardFile(part.name, part.split, len(part.rows), file_sha256(waiting / part.name))
            )

    ranges = manifest.record.settings["ranges"]
    shards = Shards(
        folder, kind, preprocessing, ranges, tuple(files), {**asdict(record), "after": history}
    )
    sources = [
        describe_source(name, kind)
        for name in rows.select("source", "excluded").filter(USED)["source"].unique().sort()
    ]
    with replacing_folder(folder) as partial:
        write_json(partial / INDEX_NAME, shards.index())
        write_text(partial / "README.md", dataset_card(shards, rows, sources))
        write_text(
            partial / "SHA256SUMS", "".join(f"{file.sha256}  {file.path}\n" for file in files)
        )
        for file in files:
            (waiting / file.path).rename(partial / file.path)
    shutil.rmtree(waiting.parent)
    return summary(shards)


def require_valid(space: Workspace, manifest: Manifest) -> None:
    validation = validating.still_holding(space, manifest) or validating.run(space, manifest)
    if not validation.passed:
        raise DataError(
            f"{manifest.name} fails validation, so nothing was written.\n{validation.failures_in_words()}\n"
            f'The rows are listed in {validation.report}. After a change to the files, run "curate ingest" again.'
        )


def summary(shards: Shards) -> Sharded:
    size = f"{shards.preprocessing.height}x{shards.preprocessing.width}"
    total = sum((shards.folder / file.path).stat().st_size for file in shards.files)
    splits: dict[str, int] = {split: shards.rows(split) for split in SPLITS}
    return Sharded(
        shards.folder.name,
        shards.kind,
        shards.folder,
        size,
        splits,
        len(shards.files),
        total,
        shards.digest,
    )


def why_stale(space: Workspace, manifest: Manifest, settings: step.ShardSettings) -> str | None:
    folder = space.shards(manifest.name)
    if not folder.exists():
        return "it is missing"
    try:
        shards = Shards.open(folder)
        for file in shards.files:
            shards.checked(file)
    except CurateError:
        return "it is damaged"
    return is_of_another(shards, manifest, settings)


def is_of_another(shards: Shards, manifest: Manifest, settings: step.ShardSettings) -> str | None:
    """Why these shards are not what the manifest and the settings would give now, or None."""
    made = Record(**{key: value for key, value in shards.provenance.items() if key != "after"})
    return made.difference(_record(manifest, settings))


def steps_behind(space: Workspace, manifest: Manifest) -> dict[str, Any]:
    """The settings of every step that led to a manifest."""
    kind = manifest.record.kind
    pool = space.manifest(kind).record
    history = {
        f"ingest {name}": source.record.settings for name, source in space.sources(kind).items()
    }
    history |= {"dedupe": space.duplicates(kind).record.settings, "split": pool.settings}
    if "corrections.csv" in pool.inputs:
        history["corrections"] = {
            "count": len(pool.notes["corrections"]),
            "sha256": pool.inputs["corrections.csv"],
        }
    return history if manifest.name in KINDS else {**history, "balance": manifest.record.settings}


def _record(manifest: Manifest, settings: step.ShardSettings) -> Record:
    inputs = {"manifest": manifest.digest(), "lineage": json_sha256(manifest.record.inputs)}
    return Record(
        "shard", step.VERSION, manifest.record.kind, settings.model_dump(mode="json"), inputs
    )
