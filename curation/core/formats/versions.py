"""The version of each stored format, and the one way from an older version to the current one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from curation.core.errors import DataError
from curation.core.formats.migrations import headers
from curation.core.formats.migrations.headers import Header


@dataclass(frozen=True)
class Format:
    """A stored format, whose JSON header has a `format_version`.

    A migration runs in memory when a file is read. No stored file is rewritten for it.
    """

    migrations: tuple[Callable[[Header], Header], ...] = ()
    """The first takes a header from version 1 to 2, the second from 2 to 3, and so on."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def stamp(self, header: Mapping[str, Any]) -> Header:
        """The header as it is stored."""
        return {"format_version": self.version, **header}

    def migrate(self, stored: Mapping[str, Any], path: Path | str) -> Header:
        """A stored header as the current version has it, without its `format_version`."""
        header = dict(stored)
        version = header.pop("format_version", None)
        if not isinstance(version, int) or version < 1:
            raise DataError(f"{path} is damaged: it does not say which format it is in.")
        if version > self.version:
            raise DataError(f"{path} was written by a newer curate (format {version}). Upgrade.")
        for migration in self.migrations[version - 1 :]:
            header = migration(header)
        return header


MANIFEST_FORMAT = Format((headers.manifest_to_2, headers.unchanged))
LOCK_FORMAT = Format((headers.unchanged,))
SHARDS_FORMAT = Format((headers.shards_to_2, headers.shards_to_3))
SAMPLES_FORMAT = Format((headers.unchanged, headers.samples_to_3))
RUN_FORMAT = Format((headers.unchanged,))
MODEL_FORMAT = Format((headers.unchanged, headers.with_two_labels))
