"""The command `export`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from curation.core.choices import BodyBox
from curation.core.errors import UsageError, first_few
from curation.core.options import takes
from curation.core.outputs import OutputFolder, claim_file, local_path, output_file
from curation.core.remembered import remembered
from curation.steps import export as step
from curation.steps.frames import USED
from curation.workflow.commands.upload import upload_shards
from curation.workflow.datasets import current, walker_of
from curation.workflow.engine.walker import Walker
from curation.workflow.engine.workspace import Where, Workspace, exclusive
from curation.workflow.options import OPTIONS, ExportOptions
from curation.workflow.stages.validate import require_passed


@dataclass(frozen=True)
class Exported:
    format: str
    output: Path | str
    counts: dict[str, int]
    limits: list[str] = field(default_factory=list)
    """What the scenes hold and the format cannot express."""


@takes(*OPTIONS["export"])
def export(
    format: Literal["coco", "yolo", "csv", "shards"],
    name: str | None = None,
    *,
    workspace: Where = None,
    defaults: bool = False,
    **given: Any,
) -> Exported:
    """Write scenes as a COCO or YOLO folder, any manifest as a table, or its shards to a bucket."""
    output = ExportOptions(**given).output
    if format == "shards":
        uploaded = upload_shards(name, output, workspace=workspace)
        return Exported(format, uploaded.url, uploaded.counts)
    if format not in ("coco", "yolo", "csv"):
        raise UsageError("Expected the format coco, yolo, csv or shards.")
    path = local_path(output)
    given.pop("body_box" if format == "csv" else "all_rows", None)  # it is not to be remembered
    with exclusive(workspace) as space, remembered(path, ExportOptions, given, defaults) as options:
        name = space.resolve(name)
        if format == "csv":
            return Exported(format, path, _table(space, name, path, options.all_rows))
        return _scenes(walker_of(space, name), format, path, options.body_box)


def _table(space: Workspace, name: str, path: Path, all_rows: bool) -> dict[str, int]:
    claim_file(path)
    manifest = current(space, name)
    rows = manifest.read()
    if not all_rows:
        rows = rows.filter(USED)
    with output_file(path) as partial, partial.open("wb") as file:
        kind = manifest.record.kind
        step.table(rows, space.roots(kind), space.declared_labels(kind)).write_csv(file)
    return {"rows": len(rows)}


def _scenes(walker: Walker, format: str, path: Path, body_box: BodyBox) -> Exported:
    if walker.kind != "scene":
        raise UsageError(
            f"{format} is a format of boxes, and {walker.name} holds {walker.kind} pictures. "
            "Export csv."
        )
    _refuse_a_sources_folder(walker.space, path)
    folder = _export_folder(path)
    walker.update("validate")
    require_passed(walker.space, walker.name)
    write = step.coco if format == "coco" else step.yolo
    rows = walker.manifest.read()
    with folder.replacing_all() as staging:
        counts = write(rows, walker.space.roots(walker.kind), staging, body_box)
    return Exported(format, path, counts, step.limits(format, rows, body_box))


def _refuse_a_sources_folder(space: Workspace, path: Path) -> None:
    """An earlier export is curate's to replace only until it has been ingested."""
    for name, source in space.sources().items():
        places = [source.location.root, *source.location.given]
        if any((space.folder / place).resolve().is_relative_to(path.resolve()) for place in places):
            raise UsageError(f"{path} holds the pictures of the source {name}. Give a new folder.")


def _export_folder(path: Path) -> OutputFolder:
    """It may hold nothing else, since a trainer takes every picture in it for a sample."""
    folder = OutputFolder(path)
    folder.claim([])
    others = folder.others()
    if others:
        raise UsageError(
            f"{path} holds files that no export wrote, or that have been changed since "
            f"({first_few(others, 3)}). Give a new folder."
        )
    return folder
