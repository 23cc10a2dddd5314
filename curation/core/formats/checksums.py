"""Checksums that a stored file carries inside itself, so that they travel with it.

A binary file has `BLANK_SEAL` somewhere in its metadata, and `seal` puts the file's SHA-256 there.
A JSON file has a `checksum` of its content, which other line ends or indents do not change.
"""

import hashlib
import json
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from curation.core.errors import DamagedError
from curation.core.files import json_sha256
from curation.core.formats.migrations.headers import needs_a_checksum

_PREFIX = b"curate-sha256:"
_BLANK = b"0" * 64
BLANK_SEAL = (_PREFIX + _BLANK).decode()


def seal(path: Path) -> None:
    """Fill in the `BLANK_SEAL` of a file that has just been written."""
    with path.open("rb+") as file, mmap.mmap(file.fileno(), 0) as content:
        place = _place_of_seal(content)
        assert place is not None, f"{path} was written without a blank seal"
        content[place] = _digest(content, place)


def seal_holds(path: Path) -> bool | None:
    """Whether the file is as it was sealed; None if it has no seal."""
    if not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        place = _place_of_seal(content)
        if place is None:
            return None
        return content[place] == _digest(content, place)


def _place_of_seal(content: mmap.mmap) -> slice | None:
    found = content.rfind(_PREFIX)
    if found < 0:
        return None
    start = found + len(_PREFIX)
    return slice(start, start + len(_BLANK))


def _digest(content: mmap.mmap, place: slice) -> bytes:
    with memoryview(content) as view:
        digest = hashlib.sha256(view[: place.start])
        digest.update(view[place.stop :])
    return digest.hexdigest().encode()


def checked_json_text(content: Mapping[str, Any]) -> str:
    """The text of a JSON file with this content and its `checksum`."""
    as_read = json.loads(json.dumps(content))
    checked = {**content, "checksum": json_sha256(as_read)}
    return json.dumps(checked, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def read_checked_json(path: Path, advice: str) -> dict[str, Any]:
    """The content of such a file.

    Args:
        path: The file.
        advice: A sentence on what to do if it is damaged.
    """
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedError(f"{path} is damaged ({error}). {advice}") from error
    if not isinstance(content, dict):
        raise DamagedError(f"{path} is damaged: it holds no JSON object. {advice}")
    checksum = content.pop("checksum", None)
    if checksum is None and not needs_a_checksum(content):
        return content
    if checksum != json_sha256(content):
        raise DamagedError(f"{path} is damaged or was edited: its checksum fails. {advice}")
    return content
