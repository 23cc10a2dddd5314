"""The user's own pictures, labelled by the names of the folders that they lie in.

train/female/20-29/1.jpg
Validation/male_31/2.jpg
"""

import calendar
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from curation.core.errors import DataError, UsageError, first_few
from curation.sources.ages import YEARS, AgeCodes
from curation.sources.base import Download, Layout, LayoutError, Sample, TableOptions
from curation.sources.cells import is_unknown
from curation.sources.label_names import Labels, check_ages, read_name, read_together, shown
from curation.sources.names import file_keys, first_holders, names_of, without_archive_suffix
from curation.sources.own import tables_among
from curation.sources.tables.entries import subject_key

Place = tuple[int, str]  # a folder's level and name

_MONTH = "|".join(filter(None, [*calendar.month_name, *calendar.month_abbr]))
_YEAR = r"(19|20)\d\d"
_A_MONTH = rf"{_YEAR}([-_. ]?\d\d?){{1,2}}|({_YEAR}\W)?({_MONTH})(\W{_YEAR})?"  # or a day
# A day or an hour: right below a year, or anywhere below a month.
_DATE = re.compile(rf"(^|/)({_YEAR}|({_A_MONTH})(/[^/]+)*)/([0-2]?\d|3[01])(/|$)", re.IGNORECASE)
_SAY_LEVELS = "Or say what each level is, as in --levels split/subject (where - is no label)."

log = logging.getLogger(__name__)


def load(download: Download) -> Iterator[Sample]:
    if not download.images:
        raise LayoutError("no pictures")
    chains = _chains(download)
    options = download.table
    pictures = _pictures_in(download, chains)
    if options.levels:
        _check_depth(chains.values(), options.levels)
        readings = _read_by_level(pictures, options)
    else:
        _refuse_dates(chains.values(), options)
        readings = _read_by_name(pictures, options)
    labels = {
        folder: _combined(folder, [readings[place] for place in _places(chain, options.levels)])
        for folder, chain in chains.items()
    }
    download.remarks += _remarks(pictures, readings)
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


def _places(chain: Sequence[str], levels: Sequence[str]) -> list[Place]:
    """Each name with its level. The levels that the user gave end at the pictures' own folder."""
    if levels:
        return list(enumerate(chain, len(levels) - len(chain)))
    return list(enumerate(chain))


def _pictures_in(download: Download, chains: Mapping[str, list[str]]) -> Counter[Place]:
    pictures: Counter[Place] = Counter()
    for folder, count in Counter(file.folder for file in download.images).items():
        for place in _places(chains[folder], download.table.levels):
            pictures[place] += count
    return pictures


def _by_level(pictures: Counter[Place]) -> dict[int, Counter[str]]:
    names_at: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for (level, name), count in pictures.items():
        names_at[level][name] = count
    return names_at


def _refuse_dates(chains: Collection[list[str]], options: TableOptions) -> None:
    dated = next(filter(_DATE.search, map("/".join, chains)), None)
    if dated and not (options.ages.are_years or options.ages.numbers_are_classes):
        raise DataError(
            f'The folder "{dated}" could be named for a date or for an age. '
            f"If it is an age, add --ages {YEARS}. {_SAY_LEVELS}"
        )


def _read_by_name(pictures: Counter[Place], options: TableOptions) -> dict[Place, Labels]:
    both = sorted(options.genders.keys() & options.ages.bands.keys())
    if any(map(str.isdecimal, both)):
        raise UsageError(
            f"--genders and --ages both name {first_few(both)}. "
            "Say which level of folders is which, as in --levels gender/age."
        )
    return {
        (level, name): labels
        for level, names in _by_level(pictures).items()
        for name, labels in read_together(names, options, "folders", _SAY_LEVELS).items()
    }


def _check_depth(chains: Collection[list[str]], levels: Sequence[str]) -> None:
    for chain in chains:
        if len(chain) < len(levels):
            raise UsageError(
                f"--levels names {len(levels)} levels of folders, but there are pictures in "
                f'"{"/".join(chain) or "."}", which has {len(chain)}.'
            )


def _read_by_level(pictures: Counter[Place], options: TableOptions) -> dict[Place, Labels]:
    readings = {}
    for level, names in _by_level(pictures).items():
        role = options.levels[level] if level >= 0 else "-"
        of_role = replace(
            options,
            genders=options.genders if role == "gender" else {},
            ages=options.ages if role == "age" else AgeCodes(),
        )
        if role == "age":
            check_ages(names, of_role, "folders")
        readings.update({(level, name): _read_as(role, name, of_role) for name in names})
    return readings


def _read_as(role: str, name: str, options: TableOptions) -> Labels:
    if role == "subject":
        return {role: subject_key(name)}
    if role == "-" or is_unknown(name):
        return {}
    labels = read_name(name, options)
    if role not in labels:
        examples = {"gender": "--genders 0=male,1=female", "age": "--ages child=0-12,adult=18+"}
        advice = f" Say what it means, as in {examples[role]}." if role in examples else ""
        raise DataError(f'The folder "{name}" is no {role}, as --levels says it is.{advice}')
    return {role: labels[role]}


def _combined(folder: str, readings: Sequence[Labels]) -> Labels:
    labels: Labels = {}
    for reading in readings:
        for role, value in reading.items():
            if value is None:
                continue
            outer = labels.get(role)
            narrows = role == "age" and outer and outer[0] <= value[0] <= value[1] <= outer[1]
            if outer not in (None, value) and not narrows:
                raise DataError(
                    f"The names in {folder} disagree on the {role}. Say what each level of "
                    "folders is, as in --levels split/age/- (where - is none of them)."
                )
            labels[role] = value
    return labels


def _remarks(pictures: Counter[Place], readings: Mapping[Place, Labels]) -> list[str]:
    """How each name was read, with its count of pictures."""
    groups = defaultdict(list)
    for place in sorted(pictures, key=lambda place: (place[0], len(place[1]), place[1])):
        labels = readings[place]
        meaning = " ".join(shown(value) for value in labels.values())
        reading = f" = {meaning}" if meaning and meaning != place[1] else ""
        groups[" and ".join(labels) or "nothing"].append(
            f'"{place[1]}"{reading} ({pictures[place]:,})'
        )
    return [f"folders read as {what}: {first_few(names, 16)}" for what, names in groups.items()]


LAYOUT = Layout(
    name="folders",
    load=load,
    expected='pictures in folders that are named for their labels, such as "train/female/25"',
)
