"""The labels in the name of a folder or a class, such as `Female Faces` or `male_20-29`."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from typing import Any

from curation.core.errors import DataError, first_few
from curation.sources.ages import ADVICE, AgeCodes, age_code
from curation.sources.base import TableOptions
from curation.sources.cells import Band, gender_word, split_word

Labels = dict[str, Any]  # by role: split, gender, age or subject

_FILLERS = re.compile(r"ages?|aged|gender|sex|faces?|images?|imgs?|photos?|pictures?|data|set")
_TWO_NUMBERS = re.compile(r"(\d\d?)([-.])(\d\d?)")
_OLDEST_START = 99  # numbers that all lie above it count something else


def read_name(name: str, options: TableOptions) -> Labels:
    """The labels in a name that holds nothing else."""
    labels, age = _parts(name, options)
    if not age:
        return labels
    if options.ages.knows(age):
        return {**labels, "age": options.ages.read(age)}
    band = _band(age, options.ages)
    return {**labels, "age": band} if band else {}


def read_together(
    names: Counter[str], options: TableOptions, what: str, advice: str = ""
) -> dict[str, Labels]:
    """The labels of names that are of one sort, such as the folders at one level.

    Args:
        names: Each with its count of samples.
        options: What the user said about the labels.
        what: What they are names of, for errors.
        advice: A further way out for numbers that may be no ages.
    """
    numbers = _unexplained_numbers(names, options)
    doubt = _doubt(set(numbers.values()))
    unreadable = {name for name in _initials(names) if not options.ages.knows(name)}
    # One number that is no age shows that they are all something else, such as years or people.
    whole = [text for text in numbers.values() if text.isdecimal()]
    is_coded = any(options.ages.knows(_parts(name, options)[1]) for name in names)
    if not is_coded and not all(_band(text, options.ages) for text in whole):
        unreadable |= numbers.keys()
    elif _only_number_genders(numbers, options):
        return {name: _parts(name, options)[0] for name in names}
    elif doubt and not (is_coded or options.ages.are_years):
        raise DataError(
            f"The {what} {first_few(sorted(numbers))} could be ages, or {doubt}. "
            f"{ADVICE} For genders, give --genders 0=male,1=female. {advice}".strip()
        )
    readable = Counter({name: count for name, count in names.items() if name not in unreadable})
    check_ages(readable, options, what)
    return {name: read_name(name, options) if name in readable else {} for name in names}


def check_ages(names: Counter[str], options: TableOptions, what: str) -> None:
    """Refuse names whose ages are class numbers that `--ages` does not explain."""
    place = f"The {what} {first_few(sorted(names))}"
    written: Counter[str] = Counter()
    for name, count in names.items():
        age = _parts(name, options)[1]
        if age.isdecimal() and options.ages.numbers_are_classes:
            try:
                options.ages.read(age)
            except ValueError as error:
                raise DataError(f"{place}: {error}") from None
        if _band(age, options.ages):
            written[age] += count
    options.ages.refuse_class_numbers(written, place)


def shown(label: Any) -> str:
    """A label as the summary shows it."""
    if not isinstance(label, tuple):
        return str(label or "unknown")
    return str(label[0]) if label[0] == label[1] else f"{label[0]}-{label[1]}"


def _parts(name: str, options: TableOptions) -> tuple[Labels, str]:
    """A name's gender and split, and the rest of it, which may be an age."""
    folded = name.casefold()
    if folded in options.genders:
        return {"gender": options.genders[folded]}, name if options.ages.knows(name) else ""
    labels: Labels = {}
    rest = ""
    for word in re.split(r"([^\W\d_]+)", folded):
        found = {"gender": gender_word(word), "split": split_word(word)}
        role = next((role for role, value in found.items() if value), None)
        if role in labels:  # as in "men-women" or "train_test"
            return {}, ""
        if role:
            labels[role] = found[role]
        elif not _FILLERS.fullmatch(word):
            rest += word
    if options.ages.knows(name):
        return labels, name
    rest = rest.strip(" _-.")
    # A lone number after "images" or "train" counts the parts of a download.
    if rest.isdigit() and rest != name and "gender" not in labels and not _says_age(name):
        return labels, ""
    return labels, re.sub(r"(?<=\d)_(?=\d)", "-", rest).replace("_", " ")


def _says_age(name: str) -> bool:
    return bool(re.search(r"(?<![a-z])age", name.casefold()))


def _band(text: str, ages: AgeCodes) -> Band | None:
    with suppress(ValueError):
        return ages.read(text)
    return None


def _unexplained_numbers(names: Collection[str], options: TableOptions) -> dict[str, str]:
    """The number, or the two, in each name that does not say what they are."""
    texts = {name: _parts(name, options)[1] for name in names if not _says_age(name)}
    return {
        name: text
        for name, text in texts.items()
        if text.isdecimal() or _TWO_NUMBERS.fullmatch(text)
    }


def _only_number_genders(numbers: dict[str, str], options: TableOptions) -> bool:
    """As `0_male` and `1_female` do."""
    if options.ages.are_years or options.ages.numbers_are_classes:
        return False
    genders = {_parts(name, options)[0].get("gender") for name in numbers} - {None}
    codes = set(map(age_code, numbers.values()))
    return 0 < len(numbers) == len(genders) == len(codes) and codes <= {"0", "1", "2"}


def _doubt(texts: Collection[str]) -> str | None:
    """What else these numbers may be, if they are not written as ages usually are."""
    if not texts:
        return None
    if not all(text.isdecimal() for text in texts):
        return "dates" if _look_like_dates(texts) else None
    lowest = min(map(int, texts))
    is_padded = any(text.startswith("0") for text in texts)
    if lowest <= 1 or (len(texts) > 1 and (is_padded or lowest > _OLDEST_START)):
        return "the numbers of classes, people or days"
    return None


def _look_like_dates(texts: Collection[str]) -> bool:
    """Whether all are a day and a month, and are no plain row of bands such as 3-9 and 10-19."""
    matches = [match for text in texts if (match := _TWO_NUMBERS.fullmatch(text))]
    pairs = sorted((int(match[1]), int(match[3])) for match in matches)
    if len(pairs) < len(texts) or not all(1 <= min(p) <= 12 and max(p) <= 31 for p in pairs):
        return False
    ends = [end for pair in pairs for end in pair]
    are_in_order = all(first <= second for first, second in pairwise(ends))
    return not are_in_order or any(re.search(r"\b0|\.", text) for text in texts)


def _initials(names: Collection[str]) -> set[str]:
    """F and M are no genders among the names A to Z."""
    letters = {name for name in names if len(name) == 1 and name.isalpha()}
    return letters if {name.lower() for name in letters} - {"f", "m", "u"} else set()
