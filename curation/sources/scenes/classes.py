"""What the name of a box's class says: a person, a head, or a region to ignore."""

import re
from contextlib import suppress
from functools import lru_cache

from curation.sources.base import Download
from curation.sources.cells import gender_word, parse_age, plain

ANYBODY = {"person", "people", "pedestrian", "human", "body"}
_PEOPLE = {
    *ANYBODY,
    *("baby", "babies", "infant", "toddler", "kid", "child", "children", "teen", "teenager"),
    *("youth", "adult", "senior", "elder", "elderly", "lady", "ladies"),
    *("customer", "shopper", "visitor", "passenger", "staff", "employee", "worker"),
    *("student", "teacher", "player", "referee", "goalkeeper", "rider", "cyclist"),
}
_POSTURES = {"sitting", "seated", "standing", "walking", "running", "lying", "fallen", "other"}
_NEGATIONS = {"no", "non", "not", "fake", "without"}
_IGNORED = {"ignore", "ignored", "crowd"}


def label_of(class_name: str, download: Download) -> str | None:
    """Person, head or ignore; None for a class that is left out."""
    label = download.classes.get(class_name.strip().casefold(), _usual_label(class_name))
    return None if label == "none" else label


def words_of(class_name: str) -> list[str]:
    """`Young_Adults` and `youngAdult2` are young and adult."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", class_name)
    words = re.findall(r"[^\W\d_]+", plain(spaced))
    return [word.removesuffix("s") for word in words]


@lru_cache(maxsize=4096)
def _usual_label(class_name: str) -> str | None:
    """A name goes by its last word: `young man` is a person, and `baby carriage` is none."""
    if _is_an_age_band(class_name):
        return "person"
    words = [word for word in words_of(class_name) if word not in _POSTURES]
    if not words or _NEGATIONS & set(words):
        return None
    *first, last = words
    is_of_people = all(map(_means_a_person, first))
    if words[0] in _IGNORED or (last == "group" and first and is_of_people):
        return "ignore"
    if last == "head" and is_of_people:
        return "head"
    if last == "body" and not {*first} <= {"full", "whole"} and not is_of_people:
        return None  # as in "upper body" and "car body"
    return "person" if _means_a_person(last) else None


def _means_a_person(word: str) -> bool:
    is_a_gender = len(word) > 1 and gender_word(word) is not None
    return is_a_gender or word in _PEOPLE or f"{word}s" in _PEOPLE


def _is_an_age_band(class_name: str) -> bool:
    with suppress(ValueError):
        band = parse_age(plain(class_name).removeprefix("age").strip(" _"))
        return band is not None and band[0] < band[1]
    return False
