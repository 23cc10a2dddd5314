"""Wording that several commands' summaries share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from curation.workflow.summaries import Tally


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def accounted(tally: "Tally") -> str:
    excluded = (
        f" + {tally.rows - tally.used:,} excluded ({listed(tally.excluded)})"
        if tally.excluded
        else ""
    )
    return f"{tally.rows:,} rows = {tally.used:,} used{excluded}"
