"""The columns of the audit's table."""

import pyarrow as pa

AUDIT = pa.schema(
    [
        ("sample_id", pa.string()),
        ("finding", pa.string()),
        ("score", pa.float64()),  # higher is more suspect; for a label, the log odds against it
        ("suggestion", pa.string()),  # exclude, female, male or an age
        ("reason", pa.string()),  # null unless the sample is suspect enough to be looked at
    ]
)
