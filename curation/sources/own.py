"""The user's own data: a table with a path and any of age, gender, subject and split. Other columns are attributes."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from curation.core.errors import DataError, some
from curation.core.schema import Gender, Kind
from curation.sources.base import Download, File, LayoutError, Sample, Source
from curation.sources.text import Row, column_key, table

USUAL_NAMES = {
    "path": ("path", "file", "file_name", "file_path", "image", "image_path", "image_name", "image_file", "img"),
    "age": ("age", "age_years", "real_age"),
    "gender": ("gender", "sex"),
    "subject": ("subject", "subject_id", "person", "person_id", "identity"),
    "split": ("split", "set", "partition"),
}


@dataclass(frozen=True)
class LabelTable:
    path: Path
    columns: Mapping[str, str]
    genders: dict[str, Gender | None]

    def rows(self) -> Iterator[tuple[str, Sample]]:
        """Each row's path, with forward slashes, and its labels as a sample that has no key or file yet."""
        required = [self.columns.get("path", USUAL_NAMES["path"]), *self.columns.values()]
        names: dict[str, str | None] = {}
        for row in table(self.path, *required, advice="Name other columns with options such as --path-column."):
            names = names or {role: self._column(role, row) for role in USUAL_NAMES}
            if not row[names["path"]]:
                raise row.error("it has no path.")
            ages, taken = row.age(names["age"]), {column_key(name) for name in names.values() if name}
            sample = Sample(
                "",
                None,
                band=ages,
                gender=row.gender(names["gender"], self.genders),
                subject=row[names["subject"]].casefold() if row.text(names["subject"]) else None,
                official_split=row.split(names["split"]),
                attributes={name: cell for name, cell in row.cells.items() if cell and column_key(name) not in taken},
            )
            yield posixpath.normpath(row[names["path"]].replace("\\", "/")), sample

    def _column(self, role: str, row: Row) -> str | None:
        present = [name for name in USUAL_NAMES[role] if row.has(name)]
        if role in self.columns or role in present:
            return self.columns.get(role, role)
        if len(present) > 1:
            raise DataError(f"{self.path}: the {role} could be in {some(present)}. Choose with --{role}-column.")
        return present[0] if present else None

    def samples(self, download: Download) -> Iterator[Sample]:
        """Join the rows to pictures. A path counts from the table or a given folder; failing that, its end must fit."""
        folders = [*download.folders, self.path.parent]
        by_name = defaultdict(list)
        for file in download.images:
            by_name[_folded(file.name)].append(file)
            by_name[_folded(file.stem)].append(file)
        listed: dict[str, Sample] = {}
        for typed, sample in self.rows():
            sample.file = self._find(typed, by_name.get(_folded(posixpath.basename(typed)), []), folders)
            name = _relative(sample.file, folders) if sample.file else typed
            listed[name] = self._merged(name, listed[name], sample) if name in listed else sample
        # Other folders under the table's may hold anything; a picture among the listed ones has only lost its label.
        shelves = {posixpath.dirname(sample.file.path) for sample in listed.values() if sample.file}
        for file in download.images:
            if posixpath.dirname(file.path) in shelves:
                listed.setdefault(_relative(file, folders), Sample("", file))
        stems = Counter(posixpath.splitext(name)[0] for name in listed)
        for name, sample in listed.items():
            stem, extension = posixpath.splitext(name)
            yield replace(sample, key=stem if stems[stem] == 1 else f"{stem}_{extension[1:]}")

    def _find(self, typed: str, files: list[File], folders: list[Path]) -> File | None:
        exact = {posixpath.normpath(posixpath.join(folder.as_posix(), typed)) for folder in folders}
        if found := [file for file in files if file.path in exact]:
            return found[0]
        wanted = _folded(typed)
        elsewhere = re.match(r"/|[a-z]:/", wanted)  # a full path from another machine ends in the path from here
        for file in files:
            here = _folded(f"/{_relative(file, folders)}")
            if f"/{wanted}" in (here, posixpath.splitext(here)[0]):
                return file
            ends = (path.endswith(f"/{wanted}") for path in (_folded(file.path), posixpath.splitext(here)[0]))
            if any(ends) or (elsewhere and wanted.endswith(here)):
                found.append(file)
        if len(found) > 1:
            raise DataError(f'{self.path}: "{typed}" could be {some(file.path for file in found)}. Give its folder.')
        return found[0] if found else None

    def _merged(self, name: str, first: Sample, second: Sample) -> Sample:
        """One picture on two rows keeps the labels that they do not dispute."""
        for label in ("subject", "official_split"):
            if len({getattr(first, label), getattr(second, label)} - {None}) > 1:
                raise DataError(f"{self.path} lists {name} twice, with a different {label.split('_')[-1]}.")
        bands, genders = {first.band, second.band} - {None}, {first.gender, second.gender} - {None}
        return replace(
            first,
            band=bands.pop() if len(bands) == 1 else None,
            gender=genders.pop() if len(genders) == 1 else None,
            subject=first.subject or second.subject,
            official_split=first.official_split or second.official_split,
        )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()  # as Windows and macOS compare names


def _relative(file: File, folders: list[Path]) -> str:
    inside = [folder for folder in folders if file.path.startswith(f"{folder.as_posix()}/")]
    return Path(os.path.relpath(file.path, (inside or folders)[0])).as_posix()


def load(download: Download) -> Iterator[Sample]:
    options = download.table
    if options.path is None:
        raise LayoutError("no table")
    return LabelTable(options.path, options.columns, options.genders).samples(download)


def own_source(name: str, kind: Kind) -> Source:
    return Source(
        name=name,
        title=name,
        kind=kind,
        load=load,
        expected="a table with an age or a gender column, and its pictures at paths that count from the table's folder",
        published=None,
        homepage="",
        terms="set by its owner",
        credit="",
        keeps_official_split=True,
    )
