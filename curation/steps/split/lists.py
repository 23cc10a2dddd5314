"""A split as a plain table of `sample_id` and `split`, to share or to bring in."""

from pathlib import Path

import polars as pl

from curation.core.errors import DataError
from curation.sources.tables.text import table

NONE = pl.DataFrame(schema={"sample_id": pl.String, "split": pl.String})


def read(path: Path) -> pl.DataFrame:
    splits: dict[str, str] = {}
    for row in table(path, ("sample_id", "sample"), "split"):
        sample_id, split = row["sample_id"] or row["sample"], row.split("split")
        if split and not row["parent_id"] and splits.setdefault(sample_id, split) != split:
            raise row.error(
                f"{sample_id} is in {split} here, and in {splits[sample_id]} on an earlier line."
            )
    if not splits:
        raise DataError(f"{path} gives no sample a split.")
    return pl.DataFrame({"sample_id": list(splits), "split": list(splits.values())}).sort(
        "sample_id"
    )
