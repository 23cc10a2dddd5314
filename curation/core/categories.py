"""Telling a column of categories, which may be passed on, from one that may say who someone is.

Where a column could be either, it is withheld: the user can name it, and a leak cannot be undone.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from curation.core.pseudonyms import word_set

MAX_VALUES = 30  # a column with more holds measurements or free text
_MAX_CHARACTERS = 40
_MAX_WORDS = 3

_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_CONTACT = re.compile(r"@|://|www\.|(?:\d[ ()./-]{0,2}){7}")  # also a phone number or a full date
# Words in a column's name that announce a person or free text...
_PERSONAL = word_set("""
    account actor address alias annotator author birthday by caption checker client comment
    comments contact creator curator customer description dob doctor driver editor email employee
    father firstname friend fullname guardian guest handle host identity initials labeler labeller
    lastname login mail manager member memo mother nickname note notes operator owner parent
    participant partner patient people person phone photographer player rater remark remarks
    resident reviewer speaker spouse staff student subject supervisor surname tagger teacher tel
    text uploader user username visitor volunteer who worker
""")
# ...words that do so unless they are the name of a thing, as in "camera name"...
_NAME = word_set("""
    imie naam nachname name names nazwisko nom nombre nome prenom vorname
""")
# ...and those things.
_THINGS = word_set("""
    accessory angle area background beard branch building cam camera category city class
    clothing color colour condition country dataset day department device emotion entrance
    environment ethnicity expression floor glasses hair hat illumination kind light lighting
    location makeup mask month mood occlusion place pose quality race region resolution room
    scene season setting shift shop site size skin source status store time type view weather
    weekday zone
""")
_ANSWERS = word_set("""
    false high low medium no none other true unknown yes
""")
_NO_NAMES = _THINGS | _ANSWERS


@dataclass
class Column:
    """What one source has in one of its extra columns."""

    name: str
    counts: Counter[str] = field(default_factory=Counter)
    subjects: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each value, up to two of the subjects who have it."""

    def add(self, value: object, subject: str | None, rows: int) -> None:
        text = str(value)
        self.counts[text] += rows
        if subject is not None and len(self.subjects[text]) < 2:
            self.subjects[text].add(subject)

    def is_category(self, subject_words: Collection[str]) -> bool:
        """Whether it has a few short values that repeat, and none of them seems to be a person."""
        values = list(self.counts)
        if len(values) > MAX_VALUES or self.counts.total() < 2 * len(values):
            return False
        if any(len(value) > _MAX_CHARACTERS or len(value.split()) > _MAX_WORDS for value in values):
            return False
        if any(map(_CONTACT.search, values)) or self._is_personal(subject_words):
            return False
        if self._is_about_things():
            return True
        looks_like_names = 2 * sum(map(_looks_like_a_name, values)) >= len(values)
        return not looks_like_names and not self._tells_subjects_apart()

    def _is_personal(self, subject_words: Collection[str]) -> bool:
        """Whether its name announces people or free text, or a value holds a subject's name."""
        title = set(self._title_words())
        if title & _PERSONAL and not self._is_about_things():
            return True
        if title & _NAME and not title & _THINGS:
            return True
        return any(word in subject_words for value in self.counts for word in name_words(value))

    def _title_words(self) -> list[str]:
        return _WORD.findall(_CAMEL_HUMP.sub(" ", self.name).casefold())

    def _is_about_things(self) -> bool:
        """The last word decides: "customer type" is about things, and "camera operator" is not."""
        telling = [word for word in self._title_words() if word in _THINGS or word in _PERSONAL]
        return bool(telling) and telling[-1] in _THINGS

    def _tells_subjects_apart(self) -> bool:
        """Whether most values belong to one subject each, as a badge number does."""
        if all(value.casefold() in _ANSWERS for value in self.counts):
            return False
        of_one = sum(len(subjects) == 1 for subjects in self.subjects.values())
        return 2 * of_one > len(self.subjects)


def name_words(text: str) -> list[str]:
    """The words of a text by which a name would be recognised in another, and all run together."""
    words = _WORD.findall(text.casefold())
    candidates = [*words, "".join(words)]
    return [word for word in candidates if len(word) > 2 and word not in _NO_NAMES]


def _looks_like_a_name(value: str) -> bool:
    """Words with a capital letter, words of a script that has none, or `first.last`."""
    words = [word for word in _WORD.findall(value) if len(word) > 1]
    if not words or words[0].casefold() in _NO_NAMES:
        return False
    return not words[0].islower() or (len(words) > 1 and "." in value)
