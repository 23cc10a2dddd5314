"""The user's own data: a table with a path and any of age, gender, subject and split. Other columns are attributes."""

import os
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from curation.core.errors import DataError, first_few
from curation.core.formats.schema import Gender, Kind
from curation.sources.base import Download, LayoutError, Sample, Source
from curation.sources.tables import paths
from curation.sources.tables.text import Row, column_key, table

USUAL_NAMES = {
    "path": (
        "path",
        "file",
        "file_name",
        "file_path",
        "image",
        "image_path",
        "image_name",
        "image_file",
        "img",
    ),
    "age": ("age", "age_years", "real_age"),
    "gender": ("gender", "sex"),
    "subject": ("subject", "subject_id", "person", "person_id", "identity", "user_id"),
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
        for row in table(
            self.path, *required, advice="Name other columns with options such as --path-column."
        ):
            names = names or {role: self._column(role, row) for role in USUAL_NAMES}
            if not row[names["path"]]:
                raise row.error("it has no path.")
            ages, taken = (
                row.age(names["age"]),
                {column_key(name) for name in names.values() if name},
            )
            sample = Sample(
                "",
                None,
                band=ages,
                gender=row.gender(names["gender"], self.genders),
                subject=_subject(row[names["subject"]]),
                official_split=row.split(names["split"]),
                attributes={
                    name: cell
                    for name, cell in row.cells.items()
                    if cell and column_key(name) not in taken
                },
            )
            yield posixpath.normpath(row[names["path"]].replace("\\", "/")), sample

    def _column(self, role: str, row: Row) -> str | None:
        present = [name for name in USUAL_NAMES[role] if row.has(name)]
        if role in self.columns or role in present:
            return self.columns.get(role, role)
        if len(present) > 1:
            raise DataError(
                f"{self.path}: the {role} could be in {first_few(present)}. Choose with --{role}-column."
            )
        return present[0] if present else None

    def folders(self) -> list[Path]:
        """The table's own folder, and those outside it to which its paths lead, as in `../images/1.jpg`."""
        home = self.path.parent
        named = {Path(os.path.normpath(home / path)).parent for path, _ in self.rows()}
        outside = sorted(
            folder for folder in named if not folder.is_relative_to(home) and folder.is_dir()
        )
        above = Path(os.path.commonpath(outside or [home]))
        return [*(outside if home.is_relative_to(above) else [above]), home]

    def samples(self, download: Download, every_picture: bool) -> Iterator[Sample]:
        """Join the rows to pictures. Of those with no row, `every_picture` takes even the ones in other folders."""
        rows, folders = list(self.rows()), [*download.folders, self.path.parent]
        files = paths.match(
            {path for path, _ in rows}, paths.names_of(download.images, folders), folders, self.path
        )
        shelves = {posixpath.dirname(file.path) for file in files.values()}
        pictures = [
            file
            for file in download.images
            if every_picture or posixpath.dirname(file.path) in shelves
        ]
        names, listed = paths.names_of(pictures, folders), dict[str, Sample]()
        for path, sample in rows:
            sample.file = files.get(path)
            name = names[sample.file] if sample.file else path
            listed[name] = self._merged(name, listed[name], sample) if name in listed else sample
        for file in pictures:
            listed.setdefault(names[file], Sample("", file))
        stems = Counter(posixpath.splitext(name)[0] for name in listed)
        for name, sample in listed.items():
            stem, extension = posixpath.splitext(name)
            yield replace(sample, key=stem if stems[stem] == 1 else f"{stem}_{extension[1:]}")

    def _merged(self, name: str, first: Sample, second: Sample) -> Sample:
        """One picture on two rows keeps the labels that they do not dispute."""
        for label in ("subject", "official_split"):
            if len({getattr(first, label), getattr(second, label)} - {None}) > 1:
                raise DataError(
                    f"{self.path} lists {name} twice, with a different {label.split('_')[-1]}."
                )
        bands, genders = {first.band, second.band} - {None}, {first.gender, second.gender} - {None}
        return replace(
            first,
            band=bands.pop() if len(bands) == 1 else None,
            gender=genders.pop() if len(genders) == 1 else None,
            subject=first.subject or second.subject,
            official_split=first.official_split or second.official_split,
        )


def _subject(cell: str) -> str | None:
    """One spelling for a name, however it was typed. Na and Nan are people, so few words mean nobody."""
    name = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    return None if name in ("", "-", "?", "n/a", "#n/a", "unknown") else name


def load(download: Download, every_picture: bool = False) -> Iterator[Sample]:
    options = download.table
    if options.path is None:
        raise LayoutError("no table")
    return LabelTable(options.path, options.columns, options.genders).samples(
        download, every_picture
    )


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
