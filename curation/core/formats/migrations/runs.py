"""What 0.1.0 (format 1) and 0.2.0 (format 2) stored of a run, as the current format has it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from curation.core.labels import AGE, GENDER
from curation.core.scenes import CLASSES

Record = dict[str, Any]

_OUTPUTS = {AGE: "age", GENDER: "female"}
_SHARED_BRANCH = "network."
_SECONDS_OF_A_SAVE = 2  # some file systems keep times no finer than this


def with_version(record: Mapping[str, Any]) -> Record:
    """Of the files of format 1, only `run.json` gives its version."""
    return {"format_version": 1, **record}


def has_no_seals(settings: Mapping[str, Any]) -> bool:
    """Whether the files of the run with this `run.json` were written without checksums."""
    return settings.get("format_version") == 1


def is_untouched(model: Path, history: Path) -> bool:
    """A history of format 1 has no digest of its model, so only their times show an edit."""
    return model.is_file() and model.stat().st_mtime <= history.stat().st_mtime + _SECONDS_OF_A_SAVE


def _run_from_1(record: Record) -> Record:
    """Format 1 lists no sources, and its history has no card, scores or counts of rows."""
    if "settings" in record:
        return {"recipe": 1, "sources": [], **record}
    if "epochs" in record:
        return {"card": None, "validation": None, **record, "epochs": _counted(record["epochs"])}
    if "progress" in record:
        progress = record["progress"]
        return {**record, "progress": {**progress, "history": _counted(progress["history"])}}
    return record


def _counted(epochs: list[Record]) -> list[Record]:
    return [{"scored": {}, **epoch} for epoch in epochs]


def _run_from_2(record: Record) -> Record:
    """Up to format 2, a run's task says which of age and gender it learns."""
    if "settings" in record:
        labels = [label for label in _OUTPUTS if label.name in record["settings"]["task"]]
        settings = {**record["settings"], "labels": [label.name for label in labels]}
        return {**record, "settings": settings, "labels": [label.stored() for label in labels]}
    if record.get("card"):
        labels = [label for label, output in _OUTPUTS.items() if output in record["outputs"]]
        card = {**record["card"], "labels": [label.stored() for label in labels]}
        return {**record, "card": card}
    return record


def _card_from_2(card: Record) -> Record:
    """It does not say which of the two its model learnt. The graph's outputs do."""
    return {**card, "labels": [label.stored() for label in _OUTPUTS]}


RUN_MIGRATIONS = (_run_from_1, _run_from_2)
CARD_MIGRATIONS = (dict, _card_from_2)


def current_tensors(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run's weights or its checkpoint, whose names have a part before them, as in `best/`.

    In a detector of format 1, both classes had one neck and one head. Each gets its own of those,
    with its row of the last layer, and so computes the same. The optimiser starts afresh.
    """
    if not any(key.rpartition("/")[2].startswith(_SHARED_BRANCH) for key in stored):
        return dict(stored)
    tensors = {}
    for key, value in stored.items():
        part, is_weight, name = key.partition(_SHARED_BRANCH)
        if not is_weight:
            continue
        module, _, rest = name.partition(".")
        if rest.startswith("backbone."):
            tensors[part + rest] = value
            continue
        new_module = "neck" if module == "backbone" else "head"
        for row, found in enumerate(CLASSES):
            own = value[[row]] if rest.startswith("cls_preds.") else value.clone()
            tensors[f"{part}branches.{found}.{new_module}.{rest}"] = own
    return tensors
