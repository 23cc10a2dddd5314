"""A user's further labels: a column's title gives the name, and all of its cells the type."""

import logging
import re
from collections.abc import Sequence

from curation.core.errors import DataError, UsageError, first_few
from curation.core.labels import LABEL_COLUMNS, snake_case
from curation.core.schema import MANIFEST
from curation.sources.cells import is_unknown, yes_no_word
from curation.sources.tables.entries import Entry

MOST_CLASSES = 20

_NEVER_A_CLASS = {"yes", "no", "true", "false", "y"}
_A_CLASS_AMONG_OTHERS = ("none", "u")  # elsewhere they mean unknown

_ETHNICITY = re.compile(r"(^|_)(races?|racial|ethni[a-z]*)(\d|_|$)")
_OF_MODELS = re.compile(r"age|estimated_|crop_|(female|image|row)$")
_OF_CORRECTIONS = ("sample", "exclude", "note", "notes")

log = logging.getLogger(__name__)


def label_name(title: str) -> str:
    """The name of the further label in a column with this title."""
    name = snake_case(title)
    if _ETHNICITY.search(name):
        raise UsageError(
            f'"{title}" cannot be a label: curate predicts no ethnicity. Leave it out of --labels. '
            'As an attribute, scores are broken down by it once "shard --keep-columns" names it.'
        )
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise UsageError(
            f'"{title}" cannot be a label\'s name. Rename the column, with the letters a to z '
            "and then any digits."
        )
    if _OF_MODELS.match(name) or name in (*MANIFEST.names, *_OF_CORRECTIONS):
        raise UsageError(
            f'"{title}" cannot be a label\'s name: curate uses that name itself, and all that '
            'begin with "age", "crop_" or "estimated". Rename the column.'
        )
    return name


def settle(entries: Sequence[Entry]) -> None:
    """Put each further label's word in place of its cell, and leave out the unknown ones."""
    first_with: dict[str, dict[str, Entry]] = {}
    for entry in entries:
        for name in entry.labels.keys() - LABEL_COLUMNS:
            first_with.setdefault(name, {}).setdefault(entry.labels[name], entry)
    for name in sorted(first_with):
        words = _words(label_name(name), first_with[name])
        for entry in entries:
            cell = entry.labels.pop(name, None)
            if cell in words:
                entry.labels[name] = words[cell]


def _words(name: str, first_with: dict[str, Entry]) -> dict[str, str]:
    """The word for each cell that says something."""
    cells = [cell for cell in first_with if not is_unknown(cell)]
    answers = {cell: word for cell in cells if (word := yes_no_word(cell))}
    others = [cell for cell in cells if cell not in answers]
    if not others:
        if set(answers.values()) == {"yes"}:
            log.warning("No row says no to %s. An empty cell is unknown, which is not no.", name)
        return answers
    if "-1" in others:
        raise DataError(
            f'{_place(first_with["-1"])}: {name} is "-1", which is no in some datasets and unknown '
            "in others. Write 0 for no, and leave an unknown cell empty."
        )
    strays = others if _NEVER_A_CLASS & answers.keys() else []
    if {"0", "1"} <= answers.keys():  # they may be the first of some numbered classes
        strays = strays or [cell for cell in others if not cell[0].isdecimal()]
    if strays:
        raise DataError(
            f'{_place(first_with[strays[0]])}: {name} is "{strays[0]}", where other rows say yes '
            "or no. Write one of those, or leave the cell empty."
        )
    classes = [cell for cell in first_with if cell in _A_CLASS_AMONG_OTHERS] + cells
    if len(classes) > MOST_CLASSES:
        raise DataError(
            f"{first_with[others[0]].table}: {name} has {len(classes):,} different values "
            f"({first_few(classes)}). A label is yes or no, or one of at most {MOST_CLASSES} "
            "classes. Group the values, or leave it out of --labels."
        )
    return {cell: cell for cell in classes}


def _place(entry: Entry) -> str:
    return f"{entry.table}, line {entry.line}"
