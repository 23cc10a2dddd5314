"""Predictions made from a few columns."""

import pyarrow as pa

from curation.core.formats.predictions import SCHEMA


def predictions(**columns):
    """Each row is another person with an exact age, unless `group_id` or `age_max` is given."""
    count = len(next(iter(columns.values())))
    ids = [f"a/{row}" for row in range(count)]
    filled = {
        **{name: [None] * count for name in SCHEMA.names},
        "sample_id": ids,
        "group_id": ids,
        "source": ["a"] * count,
        "age_max": columns.get("age_min", [None] * count),
        **columns,
    }
    return pa.table({name: list(values) for name, values in filled.items()}).cast(SCHEMA)
