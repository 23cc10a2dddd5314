"""What the table of stages must know of the audit. It imports none of the audit's libraries."""

from curation.core.settings import Settings

VERSION = 2
FINDINGS = ("not_a_face", "gender", "age")


class AuditSettings(Settings):
    run: str | None = None
    """The folder of a trained run whose opinion is added."""
