"""`export`."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from curation.core.errors import UsageError, first_few
from curation.core.files import replacing, replacing_folder, restore_folder
from curation.steps import export as step
from curation.steps.frames import USED
from curation.steps.scenes import BodyBox
from curation.workflow import chain
from curation.workflow.commands.shard import require_valid
from curation.workflow.workspace import Where, locked

_CONTENTS = (
    ".curate-export"  # lists what an export wrote, so that a later one replaces nothing else
)


@dataclass(frozen=True)
class Exported:
    format: str
    output: Path
    counts: dict[str, int]


def export(
    format: str,
    name: str | None = None,
    *,
    output: Path | str,
    workspace: Where = None,
    body_box: BodyBox = "full",
    all_rows: bool = False,
) -> Exported:
    """Write scenes as a `coco` or `yolo` folder, or any manifest as `csv`. `all_rows` adds a table's excluded rows."""
    writers = {"coco": step.coco, "yolo": step.yolo}
    if format not in (*writers, "csv") or body_box not in ("full", "visible"):
        raise UsageError("Expected the format coco, yolo or csv, and the body box full or visible.")
    output = Path(output)
    with locked(workspace) as space:
        manifest = chain.current(space, space.resolve(name))
        kind = manifest.record.kind
        if format == "csv":
            rows = step.table(manifest.read().filter(True if all_rows else USED), space.roots(kind))
            write_csv(rows, output)
            return Exported(format, output, {"rows": len(rows)})
        if kind != "scene":
            raise UsageError(
                f"{format} is a format of boxes, and {manifest.name} holds {kind} pictures. Export csv."
            )
        _refuse_to_overwrite(output)
        require_valid(space, manifest)
        with replacing_folder(output.resolve()) as partial:
            counts = writers[format](manifest.read(), space.roots(kind), partial, body_box)
            (partial / _CONTENTS).write_text("\n".join(_files(partial)), encoding="utf-8")
    return Exported(format, output, counts)


def write_csv(rows: pl.DataFrame, path: Path) -> None:
    """Write a table where there is nothing, or only an earlier export of its kind."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give a file, such as {path / 'rows.csv'}.")
    if path.exists():
        with path.open("rb") as file:
            if file.readline(4096).strip() not in (b"", ",".join(rows.columns).encode()):
                raise UsageError(
                    f"{path} exists, and is no earlier export. Remove it, or give another name."
                )
    with replacing(path) as partial, partial.open("wb") as file:
        rows.write_csv(file)


def _files(folder: Path) -> list[str]:
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()
    )


def _refuse_to_overwrite(folder: Path) -> None:
    restore_folder(folder.resolve())
    if folder.is_file():
        raise UsageError(f"{folder} is a file. Give a folder.")
    ours = (
        (folder / _CONTENTS).read_text(encoding="utf-8").split("\n")
        if (folder / _CONTENTS).exists()
        else []
    )
    if others := sorted(set(_files(folder)) - {*ours, _CONTENTS}):
        raise UsageError(
            f"{folder} holds files that no export wrote ({first_few(others, 3)}). Give a new folder."
        )
