"""What a label is. Whatever handles labels loops over these declarations.

In a manifest and in shards, `age` and `gender` have columns of their own. Every further label is a
key of the JSON object in the column `labels`, with one of its words; an unknown one is left out.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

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
