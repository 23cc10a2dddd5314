"""The version of each stored format, and the one way from an older version to the current one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from curation.core.errors import DataError
from curation.core.labels import AGE, GENDER

Header = dict[str, Any]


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


def _unchanged(header: Header) -> Header:
    return header


def _hashing_names(header: Header) -> Header:
    """Up to version 2, the rows hold names, or hashes of names. They lose them as they are read."""
    return {**header, "hashes_names": True}


def _two_labels(header: Header) -> Header:
    """Up to version 2, age and gender are the only labels."""
    return {**header, "labels": [AGE.stored(), GENDER.stored()]}


# Version 2 of each format carries a checksum. In version 3, ledgers and removals hold descriptors.
MANIFEST_FORMAT = Format((_unchanged, _unchanged))
LOCK_FORMAT = Format((_unchanged,))
SHARDS_FORMAT = Format((_unchanged, lambda header: _two_labels(_hashing_names(header))))
SAMPLES_FORMAT = Format((_unchanged, _hashing_names))
