"""What the table of stages must know of the audit. It imports none of the audit's libraries."""

import pyarrow as pa

from curation.core.settings import Settings

VERSION = 3
FINDINGS = ("not_a_face", "gender", "age")
AUDIT = pa.schema(
    [
        ("sample_id", pa.string()),
        ("finding", pa.string()),
        ("score", pa.float64()),  # higher is more suspect; for a label, the log odds against it
        ("suggestion", pa.string()),  # exclude, female, male or an age
        ("reason", pa.string()),  # null unless the sample is suspect enough to be looked at
    ]
)


class AuditSettings(Settings):
    run: str | None = None
    """The folder of a trained run whose opinion is added."""
