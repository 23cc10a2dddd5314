"""The ways in which people write an age, a gender, a split, or yes and no."""

import calendar
import re
import unicodedata
from functools import lru_cache

from curation.core.ages import MAX_AGE
from curation.core.choices import Gender, Split

Band = tuple[int, int]  # inclusive, in completed years

_UNKNOWN = {"", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "unknown", "u"}
_UNKNOWN |= {"--", "\N{EN DASH}", "\N{EM DASH}", "n.a.", "n.a"}
_GENDERS: dict[str, Gender] = {
    **dict.fromkeys(("f", "female", "females", "woman", "women", "girl", "girls"), "female"),
    **dict.fromkeys(("m", "male", "males", "man", "men", "boy", "boys"), "male"),
}
_YES_NO = {
    **dict.fromkeys(("yes", "y", "true", "1", "x"), "yes"),
    **dict.fromkeys(("no", "n", "false", "0"), "no"),
}
_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PLAIN_MARKS = str.maketrans(
    {
        **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),  # dashes and the minus sign
        **dict.fromkeys("\u2018\u2019\u02bc", "'"),  # curly apostrophes
        **dict.fromkeys("\u00ad\u200b\u200e\u200f\ufeff", ""),  # marks that do not show
    }
)
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}

_YEARS = re.compile(r"(?<=[\d+])\s*(?:years?|yrs?|y\.?o|y)\b\.?(?:\s+old\b)?")
_N = r"(\d{1,3})(?:\.0+)?"
_EXACT = re.compile(r"\+?(\d{1,3})(?:[.,]\d*)?|()[.,]\d+")
_SCIENTIFIC = re.compile(r"\d(\.\d+)?e[-+]?0?\d")  # as numpy.savetxt writes
_BETWEEN = re.compile(rf"([(\[]?)\s*{_N}\s*(?:[-,~]|to|\.\.)\s*{_N}\s*([)\]]?)")
_FROM = re.compile(
    rf"(?:more than|older than|over|above|>=?|\N{{GREATER-THAN OR EQUAL TO}})\s*{_N}"
    rf"|\(?{_N}\s*(?:\+|plus|(?:and|or|&) (?:over|older|above|more|up))\)?"
)
_BELOW = re.compile(rf"(?:less than|younger than|under|below|<)\s*{_N}")
_UP_TO = re.compile(
    rf"(?:up to|<=|\N{{LESS-THAN OR EQUAL TO}})\s*{_N}"
    rf"|{_N}\s*(?:and|or|&) (?:under|younger|below|less)"
)
_DECADE = re.compile(r"([1-9]0)'?s")
_MONTHS_OLD = re.compile(r"(\d{1,3})\s*(?:months?|mos?)(?: old)?")


def is_unknown(text: str) -> bool:
    """Whether a cell is empty, or says that its value is not known."""
    return text.casefold() in _UNKNOWN


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """One spelling for a word or a name, whichever keyboard or program it came from."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN_MARKS)
    return " ".join(text.split())


def gender_word(text: str) -> Gender | None:
    return _GENDERS.get(plain(text).removesuffix("."))


@lru_cache(maxsize=4096)
def class_word(text: str) -> str:
    """One spelling for a class. pandas may write 1 as 1.0, and numpy as 1.0e+00."""
    word = plain(text).removeprefix("'").removesuffix(".")
    return re.sub(r"^(-?\d+)([.,]0+)?(e\+0+)?$", r"\1", word)


def yes_no_word(text: str) -> str | None:
    return _YES_NO.get(class_word(text))


def split_word(text: str) -> Split | None:
    return _SPLITS.get(plain(text).removesuffix("."))


def split_in_name(name: str) -> Split | None:
    """The one split that a name such as `labels_val` or `train-00000-of-00002` mentions."""
    splits = {split_word(word) for word in re.findall(r"[a-z]+", name.lower())} - {None}
    return splits.pop() if len(splits) == 1 else None


@lru_cache(maxsize=4096)
def parse_age(text: str) -> Band | None:
    """The years that `31`, `25-32`, `65+`, `under 18` and the like cover. None means unknown.

    Raises:
        ValueError: With a sentence for the user, if the text is no age.
    """
    bare = _YEARS.sub("", plain(text).removeprefix("'"))
    if is_unknown(bare) or re.fullmatch(r"-1([.,]0+)?", bare):
        return None
    band = _band(bare)
    if band is None:
        raise ValueError(_why_no_age(text))
    if not band[0] <= band[1] <= MAX_AGE:
        raise ValueError(
            f'the age "{text}" is not within 0 to {MAX_AGE}. Correct it, or leave the cell empty.'
        )
    return band


def _band(text: str) -> Band | None:
    if _SCIENTIFIC.fullmatch(text):
        years = int(float(text))
        return years, years
    if match := _EXACT.fullmatch(text):
        years = int(match[1] or 0)
        return years, years
    if match := _BETWEEN.fullmatch(text):
        low = int(match[2])
        high = int(match[3])
        brackets = match[1] + match[4]
        # pandas writes half-open intervals. Adience's "(25, 32)" includes both ends.
        return low + (brackets == "(]"), high - (brackets == "[)")
    if match := _FROM.fullmatch(text):
        # "more than 70" follows "60-69" in the datasets that write it, so it includes 70.
        return int(match[1] or match[2]), MAX_AGE
    if match := _BELOW.fullmatch(text):
        return 0, int(match[1]) - 1
    if match := _UP_TO.fullmatch(text):
        return 0, int(match[1] or match[2])
    if match := _DECADE.fullmatch(text):
        return int(match[1]), int(match[1]) + 9
    if match := _MONTHS_OLD.fullmatch(text):
        years = int(match[1]) // 12
        return years, years
    return None


def _why_no_age(text: str) -> str:
    bands = date_as_bands(text)
    if bands:
        low, high = bands[0]
        return (
            f'the age "{text}" is a date. A spreadsheet makes that of a band such as {low}-{high}. '
            f'Format the column as text, or write "{low} to {high}".'
        )
    if re.fullmatch(r"[34]\d{4}", text):
        return (
            f'the age "{text}" looks like a spreadsheet\'s number for a date, which it makes of a '
            'band such as 3-9. Format the column as text, or write "3 to 9".'
        )
    return f'the age "{text}" is neither years, such as 31, nor a band, such as 25-32 or 65+.'


def date_as_bands(text: str) -> list[Band]:
    """The bands that a spreadsheet may have turned into this date, the likeliest first.

    `9-Mar` and `03-Sep` were 3-9, and `Oct-19` was 10-19. A text that is no date gives none.
    """
    date = re.sub(r"[ t]\d\d:\d\d.*", "", text.strip().lower())
    fields = re.split(r"[-/.,\s]+", date.rstrip("."))
    months = [_MONTHS[field[:3]] for field in fields if field[:3] in _MONTHS]
    numbers = [int(field) for field in fields if re.fullmatch(r"\d{1,2}", field)]
    years = [int(field) % 100 for field in fields if re.fullmatch(r"(19|20)\d\d", field)]
    if len(months) + len(numbers) + len(years) != len(fields) or len(fields) not in (2, 3):
        return []
    if len(fields) == 2 and not (months or years or "/" in date):
        return []
    ends = [*months, *numbers, *years]
    pairs = [ends[:2]]
    if len(ends) == 3 and 1 in ends[:2]:  # a month and a year are stored as the month's first day
        pairs.insert(0, [max(ends[:2]), ends[2]])
    return [(min(pair), max(pair)) for pair in pairs if 1 <= min(pair) <= 12]
