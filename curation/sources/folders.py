"""The user's own pictures, labelled by the names of the folders that they lie in.

train/female/20-29/1.jpg
Validation/male_31/2.jpg
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from curation.core.errors import DataError, UsageError, first_few
from curation.core.formats.schema import Gender
from curation.sources.base import Download, Layout, LayoutError, Sample
from curation.sources.names import file_keys, first_holders, names_of, without_archive_suffix
from curation.sources.own import tables_among
from curation.sources.tables.cells import Band, gender_word, is_unknown, parse_age, split_word
from curation.sources.tables.entries import subject_key

LEVELS = ("split", "gender", "age", "subject", "-")

Labels = dict[str, Any]  # by the names in `LEVELS`
Codes = Mapping[str, Gender | None]

_FILLERS = re.compile(r"ages?|aged|gender|sex|faces?|images?|imgs?|photos?|pictures?|data|set")
# Up to so many numbers in a row from 0 or 1 are more likely classes than ages.
_MOST_CLASS_NUMBERS = 12

log = logging.getLogger(__name__)


def load(download: Download) -> Iterator[Sample]:
    if not download.images:
        raise LayoutError("no pictures")
    chains = _chains(download)
    options = download.table
    if options.levels:
        readings = _read_by_level(chains.values(), options.levels, options.genders)
    else:
        readings = _read_by_name(chains.values(), options.genders)
    labels = {
        folder: _combined(folder, [readings[place] for place in _places(chain, options.levels)])
        for folder, chain in chains.items()
    }
    download.remarks += _remarks(download, chains, readings)
    tables = [path.name for path in tables_among(download)]
    if tables:
        log.warning('Tables that were not read: %s. See "curate ingest csv".', first_few(tables))

    names = names_of(download.images, download.folders)
    keys = file_keys(names.values())
    for file, name in names.items():
        found = labels[file.folder]
        yield Sample(
            keys[name],
            file,
            band=found.get("age"),
            gender=found.get("gender"),
            subject=found.get("subject"),
            official_split=found.get("split"),
        )


def _chains(download: Download) -> dict[str, list[str]]:
    """For each folder with pictures, the names that may label it, from the outermost inwards."""
    folders = {file.folder for file in download.images}
    chains = {}
    for folder, holder in sorted(first_holders(folders, download.folders).items()):
        # Where several folders are given, such as `male female`, their own names count too.
        start = holder.rpartition("/")[0] if len(download.folders) > 1 else holder
        names = folder.removeprefix(start).split("/")[1:]
        chains[folder] = [without_archive_suffix(name) for name in names]
    return chains


def _places(chain: Sequence[str], levels: Sequence[str]) -> list[tuple[int, str]]:
    """Each name with its level. The levels that the user gave end at the pictures' own folder."""
    if levels:
        return list(enumerate(chain, len(levels) - len(chain)))
    return list(enumerate(chain))


def _read_by_name(chains: Collection[list[str]], codes: Codes) -> dict[tuple[int, str], Labels]:
    names_at = defaultdict(set)
    for chain in chains:
        for level, name in enumerate(chain):
            names_at[level].add(name)
    readings = {}
    for level, names in names_at.items():
        unreadable = _numbers_that_are_no_ages(names, codes) | _initials(names)
        labels = {name: {} if name in unreadable else _read_name(name, codes) for name in names}
        with_both = [each for each in labels.values() if {"gender", "age"} <= each.keys()]
        if _are_class_numbers({years for each in with_both for years in each["age"]}):
            for each in with_both:  # as in 0_male and 1_female
                del each["age"]
        readings.update({(level, name): labels[name] for name in names})
    return readings


def _are_class_numbers(numbers: Collection[int]) -> bool:
    if not 0 < len(numbers) <= _MOST_CLASS_NUMBERS:
        return False
    return min(numbers) <= 1 and max(numbers) - min(numbers) == len(numbers) - 1


def _numbers_that_are_no_ages(names: Collection[str], codes: Codes) -> set[str]:
    numbered = {name for name in names if re.fullmatch(r"[0-9]+", name) and name not in codes}
    if _are_class_numbers(set(map(int, numbered))):
        raise DataError(
            f"The folders {first_few(sorted(numbered))} could be ages, genders or other classes. "
            "Say which, with --genders 0=male,1=female or with --levels, as in --levels split/age."
        )
    # One number that is no age shows that they are all something else, such as years or people.
    return set() if all(map(_age, numbered)) else numbered


def _initials(names: Collection[str]) -> set[str]:
    """F and M are no genders among the folders A to Z."""
    letters = {name for name in names if len(name) == 1 and name.isalpha()}
    return letters if {name.lower() for name in letters} - {"f", "m", "u"} else set()


def _read_name(name: str, codes: Codes) -> Labels:
    """The labels in a name that holds nothing else, such as `Female Faces` or `male_20-29`."""
    if name.casefold() in codes:
        return {"gender": codes[name.casefold()]}
    labels: Labels = {}
    rest = ""
    for word in re.split(r"([^\W\d_]+)", name.casefold()):
        found = {"gender": gender_word(word), "split": split_word(word)}
        role = next((role for role, value in found.items() if value), None)
        if role in labels:  # as in "men-women" or "train_test"
            return {}
        if role:
            labels[role] = found[role]
        elif not _FILLERS.fullmatch(word):
            rest += word
    rest = rest.strip(" _-.")
    if not rest:
        return labels
    # A lone number after "images" or "train" counts the parts of a download.
    is_a_part = rest.isdigit() and rest != name and not re.search(r"\bage", name.casefold())
    band = _age(rest)
    if is_a_part and "gender" not in labels:
        return labels
    return {**labels, "age": band} if band else {}


def _age(text: str) -> Band | None:
    text = re.sub(r"(?<=\d)_(?=\d)", "-", text).replace("_", " ")
    with suppress(ValueError):
        return parse_age(text)
    return None


def _read_by_level(
    chains: Collection[list[str]], levels: Sequence[str], codes: Codes
) -> dict[tuple[int, str], Labels]:
    readings = {}
    for chain in chains:
        if len(chain) < len(levels):
            raise UsageError(
                f"--levels names {len(levels)} levels of folders, but there are pictures in "
                f'"{"/".join(chain) or "."}", which has {len(chain)}.'
            )
        for level, name in _places(chain, levels):
            role = levels[level] if level >= 0 else "-"
            readings[level, name] = _read_as(role, name, codes)
    return readings


def _read_as(role: str, name: str, codes: Codes) -> Labels:
    if role == "subject":
        return {role: subject_key(name)}
    if role == "-" or is_unknown(name):
        return {}
    labels = _read_name(name, codes if role == "gender" else {})
    if role not in labels:
        advice = " Say what it means, as in --genders 0=male,1=female." if role == "gender" else ""
        raise DataError(f'The folder "{name}" is no {role}, as --levels says it is.{advice}')
    return {role: labels[role]}


def _combined(folder: str, readings: Sequence[Labels]) -> Labels:
    labels: Labels = {}
    for reading in readings:
        for role, value in reading.items():
            outer = labels.get(role)
            narrows = role == "age" and outer and outer[0] <= value[0] <= value[1] <= outer[1]
            if outer not in (None, value) and not narrows:
                raise DataError(
                    f"The names in {folder} disagree on the {role}. Say what each level of "
                    "folders is, as in --levels split/age/- (where - is none of them)."
                )
            labels[role] = value
    return labels


def _remarks(
    download: Download,
    chains: Mapping[str, list[str]],
    readings: Mapping[tuple[int, str], Labels],
) -> list[str]:
    """How each name was read, with its count of pictures."""
    pictures: Counter[tuple[int, str]] = Counter()
    for folder, count in Counter(file.folder for file in download.images).items():
        for place in _places(chains[folder], download.table.levels):
            pictures[place] += count
    groups = defaultdict(list)
    for place in sorted(pictures, key=lambda place: (place[0], len(place[1]), place[1])):
        labels = readings[place]
        meaning = " ".join(_shown(value) for value in labels.values())
        reading = f" = {meaning}" if meaning and meaning != place[1] else ""
        groups[" and ".join(labels) or "nothing"].append(
            f'"{place[1]}"{reading} ({pictures[place]:,})'
        )
    return [f"folders read as {what}: {first_few(names, 16)}" for what, names in groups.items()]


def _shown(value: Any) -> str:
    if not isinstance(value, tuple):
        return str(value or "unknown")
    return str(value[0]) if value[0] == value[1] else f"{value[0]}-{value[1]}"


LAYOUT = Layout(
    name="folders",
    load=load,
    expected='pictures in folders that are named for their labels, such as "train/female/25"',
)
