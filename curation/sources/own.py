"""The user's own tables: a path or a picture on each row, with any of its labels and a box."""

import logging
import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from curation.core.errors import DataError, first_few
from curation.core.formats.schema import Kind
from curation.core.images import PHONE_SUFFIXES
from curation.sources.base import Box, Download, File, Layout, LayoutError, Sample, Source
from curation.sources.tables.cells import split_in_name
from curation.sources.tables.columns import is_no_box
from curation.sources.tables.entries import Entry, LabelTable
from curation.sources.tables.paths import Finder, names_of
from curation.sources.tables.text import NoHeaderError, is_table_name

log = logging.getLogger(__name__)

# A photo is its file, or else the table and the path that name a file which is not there.
Photo = File | tuple[Path, str]


def load(download: Download, every_picture: bool = False) -> Iterator[Sample]:
    """A sample for each row, and for each picture with no row that lies beside those with one.

    Args:
        download: The files, and what the user said about the tables.
        every_picture: Take the pictures with no row from every folder, and have them read.
    """
    entries = _read_tables(download)
    homes = list(dict.fromkeys(table.parent for table in entries))
    finder = Finder(download.files, download.folders, list(entries))
    photos: defaultdict[Photo, list[Entry]] = defaultdict(list)
    embedded = []
    for table, rows in entries.items():
        inside = _pictures_inside(download, table)
        found = finder.find({row.path for row in rows} - inside.keys(), table)
        for row in rows:
            if table in download.pictures_inside and row.path not in found:
                embedded.append((inside.get(row.path), row))
            else:
                photos[found.get(row.path) or (table, row.path)].append(row)
    del entries, finder
    yield from _embedded_samples(embedded, download)

    unlisted = _unlisted(download, photos.keys(), every_picture)
    _warn_of_namesakes(photos.keys(), download)
    keys = _keys(photos.keys(), unlisted, [*download.folders, *homes])
    for file in unlisted:
        yield Sample(keys[file], file, is_read=every_picture)
    disputes: list[str] = []
    while photos:
        photo, rows = photos.popitem()
        file = photo if isinstance(photo, File) else None
        yield from _samples_of_photo(keys[photo], file, rows, download, disputes)
    if disputes:
        log.warning(
            "Rows for one photo disagree: %s. It keeps only a label that all of them give. "
            "If they are about different people, give each row a box.",
            first_few(sorted(disputes), 3),
        )


def file_keys(names: Collection[str]) -> dict[str, str]:
    """Each file's name without its extension, which stays only where two would be the same."""
    stems = Counter(posixpath.splitext(name)[0] for name in names)
    keys = {}
    for name in names:
        stem, extension = posixpath.splitext(name)
        keys[name] = stem if stems[stem] == 1 else f"{stem}_{extension[1:]}"
    return keys


def tables_among(download: Download) -> list[Path]:
    return [Path(file.path) for file in download.files if _may_hold_labels(file.name)]


def _may_hold_labels(name: str) -> bool:
    """A workspace's corrections and the files that a spreadsheet keeps while it is open do not."""
    return is_table_name(name) and name != "corrections.csv" and not name.startswith((".", "~$"))


def _read_tables(download: Download) -> dict[Path, list[Entry]]:
    """The entries of the tables that the user named, or else of all that the download holds."""
    options = download.table
    present = tables_among(download)
    if not options.paths and not present:
        raise LayoutError("no table")
    entries = {}
    faults = []
    for path in options.paths or present:
        table = LabelTable(path, options)
        try:
            entries[path] = list(table.entries())
        except NoHeaderError as fault:
            if options.paths:
                raise
            faults.append(fault)
        _report_columns(table, download)
    if not entries:
        raise faults[0]
    beside = [path for home in {table.parent for table in entries} for path in home.iterdir()]
    others = {*present, *(path for path in beside if _may_hold_labels(path.name))}
    unread = sorted(path.name for path in others - entries.keys())
    if unread:
        log.warning(
            "Tables that were not read: %s. To read one, give it with the others.",
            first_few(unread),
        )
    _split_by_table(entries, download)
    return entries


def _report_columns(table: LabelTable, download: Download) -> None:
    if table.children:
        download.counts["oversampled rows left out"] += table.children
    if table.columns is None or table.is_shard:
        return
    remark = f"columns: {table.columns}"
    if remark not in download.remarks:
        download.remarks.append(remark)
        for sentence in table.columns.passed_over(table.options):
            log.warning("%s: %s", table.path.name, sentence)


def _split_by_table(entries: dict[Path, list[Entry]], download: Download) -> None:
    """Tables such as `train.csv` and `test.csv`, when read together, give their rows a split."""
    splits = {
        table: split_in_name(table.stem) or split_in_name(table.parent.name) for table in entries
    }
    if len(set(splits.values()) - {None}) < 2 or "split" in download.table.columns:
        return
    named = []
    for table, rows in entries.items():
        if splits[table] and not any(row.split for row in rows):
            named.append(f"{table.parent.name}/{table.name} is {splits[table]}")
            for row in rows:
                row.split = splits[table]
    if named:
        download.remarks.append(f"splits, from the tables' names: {first_few(named)}")


def _pictures_inside(download: Download, table: Path) -> dict[str, File]:
    return {file.name: file for file in download.pictures_inside.get(table, [])}


def _embedded_samples(
    embedded: list[tuple[File | None, Entry]], download: Download
) -> Iterator[Sample]:
    """Each row that holds its picture is a sample. Dedupe finds those that are the same photo."""
    seen: Counter[str] = Counter()
    for file, row in embedded:
        key = row.key or posixpath.splitext(row.path)[0]
        if isinstance(row.framing, Box):
            key += _box_suffix(row.framing)
        seen[key] += 1
        yield _sample(key if seen[key] == 1 else f"{key}-{seen[key]}", file, row, download)


def _unlisted(download: Download, photos: Collection[Photo], every_picture: bool) -> list[File]:
    folders = {photo.folder for photo in photos if isinstance(photo, File)}
    beside = (file for file in download.images if every_picture or file.folder in folders)
    return [file for file in beside if file not in photos]


def _warn_of_namesakes(photos: Collection[Photo], download: Download) -> None:
    """Say so where a user might expect a missing path to have matched."""
    missing = {
        posixpath.basename(photo[1]): photo[1] for photo in photos if not isinstance(photo, File)
    }
    for file in download.images if missing else ():
        if file.name in missing and file not in photos:
            log.warning(
                '"%s" is missing. %s has the same name, but its folder is another, so it was not '
                "taken. If it is the right picture, correct the table's paths.",
                missing[file.name],
                file.path,
            )
            return


def _keys(
    photos: Collection[Photo], unlisted: Sequence[File], folders: Sequence[Path]
) -> dict[Photo, str]:
    # A phone's HEIC beside its listed JPEG must not change the JPEG's key.
    originals = {file for file in unlisted if file.name.lower().endswith(PHONE_SUFFIXES)}
    files = [photo for photo in photos if isinstance(photo, File)]
    names: dict[Photo, str] = {**names_of([*files, *unlisted], folders)}  # type: ignore[dict-item]
    taken = set(names.values())
    for photo in photos:
        if not isinstance(photo, File):
            table, name = photo
            while name in taken:
                name = f"{table.parent.name}/{table.stem}/{name}"
            taken.add(name)
            names[photo] = name
    keys = file_keys([name for photo, name in names.items() if photo not in originals])
    return {photo: keys.get(name) or "_".join(name.rsplit(".", 1)) for photo, name in names.items()}


def _samples_of_photo(
    key: str, file: File | None, rows: list[Entry], download: Download, disputes: list[str]
) -> Iterator[Sample]:
    """One sample for each box in a photo. Only several need their boxes in their keys."""
    if len(rows) == 1:
        yield _sample(key, file, rows[0], download)
        return
    by_box = defaultdict(list)
    for row in rows:
        if not isinstance(row.framing, Box):
            by_box[""].append(row)
        elif is_no_box(row.framing):
            by_box[f"@none-{len(by_box)}"].append(row)  # each is another person
        else:
            by_box[_box_suffix(row.framing)].append(row)
    for suffix, same in by_box.items():
        sample_key = key + suffix if len(by_box) > 1 else key
        fullest = _fullest(key, same)
        sample = _sample(sample_key, file, fullest or _agreed(same), download)
        sample.official_split = next((row.split for row in same if row.split), None)
        if len(same) > 1:
            download.counts["repeated rows"] += len(same) - 1
        if not fullest:
            disputes.append(f"{key} ({_lines(same)})")
        if not (fullest or sample.band or sample.gender):
            sample.excluded = "label_conflict"
        elif not suffix and len(by_box) > 1:  # it could be about any of the people with a box
            sample.excluded = "bad_label"
        yield sample


def _agreed(rows: list[Entry]) -> Entry:
    """Only the labels that every one of the rows gives."""
    first = rows[0]
    attributes = {
        name: cell
        for name, cell in first.attributes.items()
        if all(row.attributes.get(name) == cell for row in rows)
    }
    return replace(
        first,
        band=first.band if all(row.band == first.band for row in rows) else None,
        gender=first.gender if all(row.gender == first.gender for row in rows) else None,
        subject=next((row.subject for row in rows if row.subject), None),
        attributes=attributes,
    )


def _fullest(key: str, rows: list[Entry]) -> Entry | None:
    """The row that says all that the others say of one sample. None if there is no such row."""
    given = {
        label: {getattr(row, label) for row in rows} - {None}
        for label in ("band", "gender", "subject", "split")
    }
    for label in ("subject", "split"):
        if len(given[label]) > 1:
            raise DataError(
                f"{key} is listed twice with a different {label} ({_lines(rows)}). Keep one row, "
                "or give each a box if they are about different people."
            )
    for row in rows:
        if all(given[label] <= {getattr(row, label)} for label in ("band", "gender", "subject")):
            return row
    return None


def _sample(key: str, file: File | None, row: Entry, download: Download) -> Sample:
    sample = Sample(
        key,
        file,
        band=row.band,
        gender=row.gender,
        subject=row.subject,
        official_split=row.split,
        attributes=row.attributes,
        framing=row.framing,
    )
    if isinstance(row.framing, Box) and is_no_box(row.framing):
        sample.excluded = "no_face" if download.table.kind == "face" else "bad_label"
        sample.is_read = False
    return sample


def _box_suffix(box: Box) -> str:
    return "@" + "_".join(f"{edge:g}" for edge in box)


def _lines(rows: Sequence[Entry]) -> str:
    return first_few((f"{row.table.name}:{row.line}" for row in rows), 3)


LAYOUT = Layout(
    name="csv",
    load=load,
    expected="a table with a path column, and its pictures at those paths from the table's folder",
)


def own_source(name: str, kind: Kind, layout: Layout = LAYOUT, terms: str | None = None) -> Source:
    """A source of the user's own."""
    return Source(
        name=name,
        title=name,
        kind=kind,
        load=layout.load,
        expected=layout.expected,
        published=None,
        homepage="",
        terms=terms or "set by its owner",
        credit="",
        keeps_official_split=True,
        is_own=True,
    )
