"""The folder that `predict` writes to, also one that release 0.1.0 wrote."""

import json
from pathlib import Path

from curation.core.outputs import OutputFolder

RECORDS = "predictions.jsonl"
PEOPLE = "people.jsonl"

# Release 0.1.0 left no receipt, but a list of the annotated files under this name.
_OLD_LIST = ".curate-predict"


def open_results(path: Path) -> OutputFolder:
    """The output folder, in which the results of release 0.1.0 count as curate's too."""
    proven = _old_list(path)
    if proven:
        proven += [name for name in (RECORDS, PEOPLE) if _holds_records(path / name)]
    # Once the receipt lists a file, it alone decides, so that a later change is noticed.
    in_receipt = OutputFolder(path).lists
    return OutputFolder(path, [name for name in proven if not in_receipt(name)])


def _old_list(folder: Path) -> list[str]:
    try:
        return [str(name) for name in json.loads((folder / _OLD_LIST).read_bytes())]
    except (OSError, ValueError, TypeError):  # a missing or damaged list proves nothing
        return []


def _holds_records(path: Path) -> bool:
    """Whether every line is one that predict writes."""
    try:
        with path.open("rb") as lines:
            return all({"input", "track", "age_range"} <= set(json.loads(line)) for line in lines)
    except (OSError, ValueError, TypeError):
        return False
