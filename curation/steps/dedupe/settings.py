"""The settings of `dedupe`."""

from pydantic import Field

from curation.core.settings import Settings


class DedupeSettings(Settings):
    max_age_gap: int = Field(5, ge=0)
    """Copies whose ages differ by more than this many years lose their age."""
