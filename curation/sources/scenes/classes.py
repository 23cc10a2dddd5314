"""What the name of a box's class says: a person, a head, or a region to ignore."""

import re
from contextlib import suppress
from functools import lru_cache

from curation.core.scenes import HEAD, PERSON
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
# The last words of COCO's and VOC's classes, and what else is often boxed beside people.
_THINGS = """
    aeroplane airplane apple backpack bag ball banana bat bear bed bench bicycle bike bird boat book
    bottle bowl broccoli bus cake car carriage carrot cart cat chair clock couch cow cup diningtable
    dog donut drier elephant face fork frisbee giraffe glass glove hand handbag hat helmet horse
    hydrant keyboard kite knife laptop light mask meter microwave motorbike motorcycle mouse orange
    oven phone pizza plant plate pottedplant racket refrigerator remote sandwich scissors sheep sign
    sink skateboard skis snowboard sofa spoon suitcase surfboard table tie toaster toilet toothbrush
    train truck tv tvmonitor umbrella van vase vehicle vest zebra
"""
ALL_OTHERS = "*"  # in --classes


def label_of(class_name: str, download: Download) -> str | None:
    """Person, head or ignore; None for a class that is left out."""
    label = download.classes.get(class_name.strip().casefold(), _usual_label(class_name))
    return None if label == "none" else label


def is_in_doubt(class_name: str, download: Download) -> bool:
    """Whether a class that is left out could be people: neither the user nor its name says no."""
    if download.classes.keys() & {class_name.strip().casefold(), ALL_OTHERS}:
        return False
    words = words_of(class_name)
    is_a_thing = words and words[-1] in words_of(_THINGS)
    return not is_a_thing or any(map(_means_a_person, words))


def words_of(class_name: str) -> list[str]:
    """`Young_Adults` and `youngAdult2` are young and adult."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", class_name)
    words = re.findall(r"[^\W\d_]+", plain(spaced))
    return [word.removesuffix("s") for word in words]


@lru_cache(maxsize=4096)
def _usual_label(class_name: str) -> str | None:
    """A name goes by its last word: `young man` is a person, and `baby carriage` is none."""
    if _is_an_age_band(class_name):
        return PERSON
    words = [word for word in words_of(class_name) if word not in _POSTURES]
    if not words or _NEGATIONS & set(words):
        return None
    *first, last = words
    is_of_people = all(map(_means_a_person, first))
    if words[0] in _IGNORED or (last == "group" and first and is_of_people):
        return "ignore"
    if last == "head" and is_of_people:
        return HEAD
    if last == "body" and not {*first} <= {"full", "whole"} and not is_of_people:
        return None  # as in "upper body" and "car body"
    return PERSON if _means_a_person(last) else None


def _means_a_person(word: str) -> bool:
    is_a_gender = len(word) > 1 and gender_word(word) is not None
    return is_a_gender or word in _PEOPLE or f"{word}s" in _PEOPLE


def _is_an_age_band(class_name: str) -> bool:
    with suppress(ValueError):
        band = parse_age(plain(class_name).removeprefix("age").strip(" _"))
        return band is not None and band[0] < band[1]
    return False
