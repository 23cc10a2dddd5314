"""What a label is. Whatever handles labels loops over these declarations.

In a manifest and in shards, `age` and `gender` have columns of their own. Every further label is a
key of the JSON object in the column `labels`, with one of its words; an unknown one is left out.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from curation.core.errors import DataError, first_few

LabelType = Literal["years", "yes_no", "classes"]
YES_NO = ("no", "yes")


@dataclass(frozen=True)
class Label:
    name: str
    type: LabelType = "yes_no"
    words: tuple[str, ...] = YES_NO
    """Its values. Years have none."""

    def stored(self) -> dict[str, Any]:
        return {"name": self.name, "type": self.type, "words": list(self.words)}

    @classmethod
    def all_from(cls, stored: Iterable[Mapping[str, Any]]) -> tuple[Self, ...]:
        return tuple(cls(each["name"], each["type"], tuple(each["words"])) for each in stored)


AGE = Label("age", "years", ())
GENDER = Label("gender", "classes", ("female", "male"))

AGE_AND_GENDER = (AGE, GENDER)

AGE_COLUMNS = ("age", "age_min", "age_max")
LABEL_COLUMNS = (*AGE_COLUMNS, "gender", "labels")
"""Where a manifest and shards hold the labels."""


def snake_case(title: str) -> str:
    """`Hard Hat` and `hardHat` are `hard_hat`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def declare(words_by_source: Mapping[str, Mapping[str, Collection[str]]]) -> tuple[Label, ...]:
    """Age, gender and the further labels, from the words that each source has for each of those."""
    names = sorted({name for labels in words_by_source.values() for name in labels})
    further = (
        _declared(name, {source: each.get(name, ()) for source, each in words_by_source.items()})
        for name in names
    )
    return (*AGE_AND_GENDER, *further)


def _declared(name: str, words_by_source: Mapping[str, Collection[str]]) -> Label:
    given = {source: set(words) for source, words in words_by_source.items() if words}
    with_classes = [source for source, words in given.items() if not words <= set(YES_NO)]
    if not with_classes:
        return Label(name)
    classes = sorted({word for source in with_classes for word in given[source]})
    with_yes_no = [source for source in given if source not in with_classes]
    if with_yes_no:
        raise DataError(
            f'The label "{name}" is yes or no in {first_few(with_yes_no)}, but has the classes '
            f"{first_few(classes)} in {first_few(with_classes)}. Rename one of the columns, or "
            "write both in the same words, and ingest it again."
        )
    return Label(name, "classes", tuple(classes))


def further(declared: Iterable[Label]) -> list[Label]:
    """Those that are in the column `labels`."""
    return [label for label in declared if label not in AGE_AND_GENDER]


def with_words(declared: Iterable[Label]) -> list[Label]:
    """All but the age."""
    return [label for label in declared if label.words]


def may_be_mirrored(labels: Iterable[Label]) -> bool:
    """False if a label's name or one of its classes says left or right."""
    texts = (text for label in labels for text in (label.name, *label.words))
    return not any({"left", "right"} & set(snake_case(text).split("_")) for text in texts)
