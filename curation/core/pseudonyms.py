"""Ids that name nobody, for whatever is passed on: shards, runs and a report without pictures.

A pseudonym is a hash with no secret in it, so it is the same in every workspace, and a run can
recognise its people in someone else's shards. It cannot be read back, but a guess can be checked.
"""

import hashlib
import re
from typing import Literal

Origin = Literal["public", "public_figures", "own"]
"""Where a source comes from, which says what its ids and subjects are.

- `public`: a dataset that numbers its people, for itself alone.
- `public_figures`: a dataset that names its people, who may be in another such dataset too.
- `own`: the user's data, whose subjects are shared with their other sources. A subject that holds
  for one source alone has that source's name twice, as `SOURCE/SOURCE/NAME`.
"""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DIGITS = 20
_PSEUDONYM = re.compile(rf"(?:.*/)?(~[0-9a-f]{{{_DIGITS}}})")
_CHILD = re.compile(r"(.+?)(#\d+)?", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+")
_TOKEN = re.compile(r"[^\W\d_]+|\d+")
_RANDOM_HEX = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{16,}\b")
# What cameras, tools and people put in the names of pictures, other than who is in them.
_PLAIN_WORDS = word_set("""
    avif bmp bodies body box cam camera chip clip crop crops data day dcim dsc dscf dscn face
    faces female frame frames heic image images img jpeg jpg male part person photo photos pic
    picture pictures png pxl row sample scene seq shot test tif tiff track train val valid
    validation vid video webp week
""")


def subject_pseudonym(subject_id: str) -> str:
    """`SOURCE/~HASH`. One name has one hash in every source, and a pseudonym stays as it is."""
    prefix, name = _prefix_and_name(subject_id)
    return prefix + _hashed(name)


def sample_pseudonym(sample_id: str) -> str:
    """`SOURCE/~HASH`, with a child's `#N` kept. A pseudonym stays as it is."""
    source, _, key = sample_id.partition("/")
    parts = _CHILD.fullmatch(key)
    if parts is None:
        return sample_id
    return f"{source}/{_hashed(parts[1])}{parts[2] or ''}"


def may_name_somebody(sample_id: str, subject_id: str | None, origin: Origin) -> bool:
    """Whether an id holds its subject, or any word but those that file names usually have."""
    if origin == "public":
        return False
    key = sample_id.partition("/")[2].casefold()
    for word in _WORD.findall(_RANDOM_HEX.sub(" ", key)):
        is_one_letter = len(word) == 1 and word.isascii()
        if not is_one_letter and word not in _PLAIN_WORDS:
            return True
    if subject_id is None:
        return False
    _, name = _prefix_and_name(subject_id)
    return _spaced(name.casefold()) in _spaced(key)


def person_keys(subject_id: str, origin: Origin) -> list[str]:
    """Two subjects, of any sources and by name or pseudonym, are one person if they share a key."""
    source = subject_id.partition("/")[0]
    prefix, name = _prefix_and_name(subject_id)
    keys = [f"{source}/{_hashed(name)}"]
    if origin != "public" and prefix == f"{source}/":
        keys.append(f"*{origin}/{_hashed(name)}")  # no source's name begins so
    return keys


def origin_in_format_1(source: str) -> Origin:
    """Shards and runs of format 1 record no origins. These are the datasets of their time."""
    if source in ("agedb", "kanface"):
        return "public_figures"
    numbered = "aafd adience afad appa-real crowdhuman feret fgnet pa100k peta utkface"
    return "public" if source in numbered.split() else "own"


def without_leading_zeros(subject: str) -> str:
    """A subject that is a number, as a spreadsheet saves it."""
    return re.sub(r"^0+(\d+)$", r"\1", subject)


def _prefix_and_name(subject_id: str) -> tuple[str, str]:
    source, _, name = subject_id.partition("/")
    if name.startswith(f"{source}/"):
        return f"{source}/{source}/", name.removeprefix(f"{source}/")
    return f"{source}/", without_leading_zeros(name)


def _hashed(text: str) -> str:
    already = _PSEUDONYM.fullmatch(text)
    if already:
        return already[1]
    return "~" + hashlib.sha256(f"curate\0{text}".encode()).hexdigest()[:_DIGITS]


def _spaced(text: str) -> str:
    """The words and numbers of a text, each between spaces, without leading zeros."""
    tokens = [token.lstrip("0") or "0" for token in _TOKEN.findall(text)]
    return f" {' '.join(tokens)} "
