"""The demo's folder, in which nothing of the user's may be changed or taken for a drawing."""

import shutil
from collections.abc import Collection
from pathlib import Path

from curation.core.errors import UsageError, first_few
from curation.core.outputs import OutputFolder
from curation.workflow.engine.workspace import open_workspace

NOTICE = "SYNTHETIC.txt"
_NOTICE_TEXT = b"Every picture under data/ was drawn by curate's demo. None shows a real person.\n"


def require_empty_or_demo(folder: Path, sources: Collection[str]) -> None:
    """Refuse a folder unless it is empty, or a demo into which nothing else was ingested."""
    OutputFolder(folder).claim([])
    if not folder.exists() or not any(folder.iterdir()):
        return
    notice = folder / NOTICE
    if not notice.is_file() or notice.read_bytes() != _NOTICE_TEXT:
        raise UsageError(
            f"{folder} is not empty, and the demo would write over what is in it. "
            "Name a new folder."
        )
    users_sources = [
        name
        for name, manifest in open_workspace(folder).sources().items()
        if name not in sources or list(manifest.location.given) != [f"data/{name}"]
    ]
    if users_sources:
        raise UsageError(
            f"{folder} holds data that you ingested ({first_few(users_sources)}), "
            "which the demo would replace or mix with its drawings. Name a new folder."
        )


def install(drawn: Path, folder: Path) -> None:
    """Put each dataset in `drawn` into `folder/data`, unless any of them holds a user's file."""
    outputs = {}
    for dataset in sorted(drawn.iterdir()):
        target = folder / "data" / dataset.name
        names = OutputFolder(dataset).others()
        output = OutputFolder(target)
        others = output.others()
        if others:
            raise UsageError(
                f"{target} holds files that the demo did not draw, or that have been changed "
                f"({first_few(others, 3)}). Nothing was written. Name a new folder."
            )
        output.claim(names)
        outputs[dataset] = output
    if not (folder / NOTICE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / NOTICE).write_bytes(_NOTICE_TEXT)
    for dataset, output in outputs.items():
        with output.replacing_all() as staging:
            shutil.copytree(dataset, staging, dirs_exist_ok=True)
