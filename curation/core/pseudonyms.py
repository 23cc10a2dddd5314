"""Ids that name nobody, for whatever is passed on: shards, runs and a report without pictures.

A pseudonym is a hash of pictures, and no name goes into it. So no guess can be checked against it,
it needs no secret, and the same files give the same pseudonyms in every workspace.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import Literal

Origin = Literal["public", "public_figures", "own"]
"""Where a source comes from, which says what its ids and subjects are.

- `public`: a dataset that numbers its pictures and people. Its ids are passed on as they are.
- `public_figures`: a dataset that names its people, who may be in another such dataset too.
- `own`: the user's data, whose subjects are shared with their other sources.
"""

_DIGITS = 20


def of_picture(sha256: str | None, descriptor: bytes | None) -> str:
    """`~HASH` of a file and of the region in it."""
    return _hashed(f"{sha256} {(descriptor or b'').hex()}")


def of_subject(pictures: Iterable[str]) -> str:
    """`~HASH` of the pseudonyms of a subject's pictures."""
    return _hashed(" ".join(sorted(set(pictures))))


def of_text(text: str) -> str:
    """`~HASH` of a text, which a guess can check. So it is passed on only for a public number."""
    return text if re.fullmatch(rf"~[0-9a-f]{{{_DIGITS}}}", text) else _hashed(text)


def without_leading_zeros(subject: str) -> str:
    """A subject that is a number, as a spreadsheet saves it."""
    return re.sub(r"^0+(\d+)$", r"\1", subject)


def _hashed(text: str) -> str:
    return "~" + hashlib.sha256(f"curate\0{text}".encode()).hexdigest()[:_DIGITS]
