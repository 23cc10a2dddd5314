"""What the table of stages must know of the audit. It imports none of the audit's libraries."""

from typing import Annotated

from curation.core.settings import Settings, Typed

VERSION = 3
FINDINGS = ("not_a_face", "gender", "age")


class AuditSettings(Settings):
    run: Annotated[str | None, Typed("RUN")] = None
    """Add this trained run's opinion. It is how bodies are audited."""
