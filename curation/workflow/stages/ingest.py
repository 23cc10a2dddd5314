"""The stage `ingest`: from a download to a source's manifest."""

import shlex
import shutil
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, cast

import polars as pl
from pydantic import Field, field_validator

from curation import sources as catalogue
from curation.core.errors import UsageError
from curation.core.files import json_sha256, write_text
from curation.core.formats.schema import Gender, Kind
from curation.core.settings import Settings
from curation.sources.base import Download, File, Source, TableOptions
from curation.sources.own import LabelTable, own_source
from curation.sources.tables.text import gender_word
from curation.steps.frames import USED, counts
from curation.steps.ingest import manifest as step
from curation.steps.ingest.archives import archives_among, is_archive, was_unpacked
from curation.steps.ingest.findings import findings_for
from curation.steps.ingest.inspect import inspect
from curation.steps.ingest.listing import describe, walk
from curation.workflow.stage import CannotRunError, Stage, Task
from curation.workflow.store import Location
from curation.workflow.summaries import Ingested, Tally
from curation.workflow.workspace import Workspace, absolute

_NESTED_ARCHIVES = 2  # Kaggle's zips hold the owners' archives


class NotDownloadedError(CannotRunError):
    """A source's files are not where they are looked for."""


class IngestSettings(Settings):
    framing: step.Framing = "auto"
    """How a face is found: `auto` uses what the dataset gives, `detect` always the detector, `none` nothing."""
    paths: tuple[str, ...] = Field((), exclude=True)
    """Folders or archives. By default data/SOURCE, or the folder of the table."""
    table: str | None = Field(None, exclude=True)
    """A table of labels, for the user's own data and for KANFace."""
    kind: Literal["face", "body"] | None = Field(None, exclude=True)
    """What the user's own pictures show; `face` by default."""
    columns: dict[Literal["path", "age", "gender", "subject", "split"], str] = {}  # noqa: RUF012 (pydantic copies it)
    """The table's own names for these columns."""
    genders: dict[str, Gender | None] = {}  # noqa: RUF012
    """What the table's gender codes mean, such as `0=male,1=female`."""

    @field_validator("genders", mode="before")
    @classmethod
    def _read_codes(cls, codes: Any) -> dict[str, Gender | None]:
        pairs = (
            codes.items()
            if isinstance(codes, dict)
            else [x.partition("=")[::2] for x in str(codes).split(",")]
        )
        for code, word in pairs:
            if not gender_word(str(word)) and str(word).strip().casefold() not in (
                "unknown",
                "none",
            ):
                raise UsageError(
                    f'The gender code "{code}" must mean female, male or unknown, as in 0=male,1=female.'
                )
        return {str(code).strip().casefold(): gender_word(str(word)) for code, word in pairs}

    @classmethod
    def merged(cls, remembered: Mapping[str, Any], given: Mapping[str, Any]) -> Self:
        columns = {**remembered.get("columns", {}), **given.get("columns", {})}
        remembered = dict(remembered)
        has_moved = not all(Path(path).exists() for path in remembered.get("paths", ()))
        if has_moved or given.get("table", remembered.get("table")) != remembered.get("table"):
            remembered.pop("paths", None)
        return super().merged(remembered, {**given, "columns": columns})

    def as_options(self, but: Mapping[str, Any]) -> list[str]:
        given = but.get("columns", {})
        options = super().as_options({**but, "columns": None, "paths": None})
        options += [
            f"--{role}-column {shlex.quote(name)}"
            for role, name in self.columns.items()
            if role not in given
        ]
        return options if "paths" in but else [*map(shlex.quote, self.paths), *options]


@dataclass(frozen=True)
class Ingestion:
    """One source's files, listed and ready to be read."""

    task: Task[IngestSettings]
    source: Source
    paths: list[Path]
    files: list[File]
    litter: int

    @classmethod
    def of(cls, task: Task[IngestSettings]) -> "Ingestion":
        paths = download_paths(task)
        listing = [file for path in paths for file in _listing(path, task.space)]
        files = list({file.path: file for file in listing if file}.values())
        return cls(task, describe_source(task.name, task.kind), paths, files, listing.count(None))

    @property
    def space(self) -> Workspace:
        return self.task.space

    @property
    def settings(self) -> IngestSettings:
        return self.task.settings

    def have_files_changed(self) -> bool:
        listing = self._cache / "listing"
        return not listing.is_file() or listing.read_bytes() != self._stamp().encode()

    def run(self) -> Ingested:
        files, litter, unpacked = self._unpacked()
        place = " and ".join(self.space.relative(path) for path in self.paths)
        with self.space.engine.start(len(files)) as workers:
            workers.warm_up(inspect)
            loaded = step.load(self.source, self._download(files, unpacked), place)
            asked = step.requests(loaded, self.settings.framing)
            size = sum(sample.file.size for sample in loaded.samples if sample.file)
            findings, read = findings_for(
                [request for request in asked if request], size, self._cache, workers
            )
        root = step.root_of(
            loaded, [*(path for path in self.paths if path.is_dir()), self._unpacking_folder]
        )
        rows = step.manifest(loaded, root, asked, findings)

        skipped = dict(sorted((loaded.skipped + Counter(litter=litter)).items()))
        relative = self.space.relative
        options = {
            "paths": [relative(Path(path)) for path in self.settings.paths],
            "table": self.settings.table and relative(Path(self.settings.table)),
        }
        location = Location(relative(root), [relative(path) for path in self.paths], options)
        self.task.write(rows, {"skipped": skipped}, location)
        self._remove_unpacked(keep=unpacked)
        write_text(self._cache / "listing", self._stamp())
        used = rows.select(
            "age_min", "age_max", "gender", "subject_id", "flags", "excluded"
        ).filter(USED)
        ages = used.select(pl.col("age_min").min(), pl.col("age_max").max()).row(0)
        return Ingested(
            self.task.output.path,
            *Tally.of(rows),
            source=self.source.name,
            kind=self.source.kind,
            published=self.source.published,
            read=read,
            skipped=skipped,
            flags=counts(used["flags"].explode()),
            ages=None if ages[0] is None else (ages[0], ages[1]),
            genders=counts(used["gender"]),
            subjects=used["subject_id"].drop_nulls().n_unique(),
        )

    @property
    def _cache(self) -> Path:
        return self.space.cache / "ingest" / self.source.name

    @property
    def _unpacking_folder(self) -> Path:
        return absolute(self.space.folder / "unpacked" / self.source.name)

    def _stamp(self) -> str:
        table = self.settings.table and describe(str(absolute(Path(self.settings.table))))
        digest = self.space.source(self.source.name).digest()
        unpacked = sorted(folder.name for folder in self._unpacking_folder.glob("*"))
        return json_sha256(
            [
                step.VERSION,
                self.files,
                table,
                self.source.kind,
                digest,
                unpacked,
            ]
        )

    def _remove_unpacked(self, keep: list[Path]) -> None:
        """Remove what earlier archives left, unless the user pointed at it."""
        if not any(path.is_relative_to(self._unpacking_folder.parent) for path in self.paths):
            for folder in set(filter(was_unpacked, self._unpacking_folder.glob("*"))) - set(keep):
                shutil.rmtree(folder)

    def _download(self, files: list[File], unpacked: list[Path]) -> Download:
        folders = [*(path for path in self.paths if path.is_dir()), *unpacked]
        table = absolute(Path(self.settings.table)) if self.settings.table else None
        return Download(
            files, folders, TableOptions(table, _columns(self.settings), self.settings.genders)
        )

    def _unpacked(self) -> tuple[list[File], int, list[Path]]:
        """The files with those inside archives, how many are litter, and the folders that archives went to."""
        files, litter, fresh = list(self.files), self.litter, self.files
        # Beside the user's own table may lie any archive; only those that they named are theirs to be read.
        if not catalogue.lookup(self.source.name):
            fresh = [file for file in files if Path(file.path) in self.paths]
        folders: list[Path] = []
        for _ in range(_NESTED_ARCHIVES):
            loose, listing = {(file.name, file.size) for file in files}, list[File | None]()
            for archive in archives_among(fresh):
                if not archive.is_unpacked_among(loose):
                    # Another archive of this name must not replace what the last good manifest points at.
                    folder = (
                        self._unpacking_folder
                        / f"{archive.path.name}-{sum(x.size for x in archive.parts)}"
                    )
                    while folder in folders:
                        folder = folder.with_name(f"{folder.name}+")
                    folders.append(folder)
                    archive.unpack(folder)
                    listing += walk(folder)
                    litter -= 1  # our own stamp
            fresh = [file for file in listing if file]
            files, litter = files + fresh, litter + listing.count(None)
        return files, litter, folders


def _columns(settings: IngestSettings) -> Mapping[str, str]:
    return cast(Mapping[str, str], settings.columns)


def _listing(path: Path, space: Workspace) -> list[File | None]:
    if path.is_dir():
        return list(walk(path, avoid=space.outputs))
    if is_archive(path.name) and not path.name.lower().endswith(("zip", "tar", "gz", "xz", "bz2")):
        stem = path.name[:-2]  # one part stands for all
        return [
            describe(part.as_posix())
            for part in sorted(path.parent.iterdir())
            if part.name[:-2] == stem
        ]
    return [describe(path.as_posix())]


def download_paths(task: Task[IngestSettings]) -> list[Path]:
    """The folders and archives that hold the source. Raises `NotDownloadedError` without them."""
    settings = task.settings
    known = catalogue.lookup(task.name)
    if not task.is_chosen and not task.manifest.location.options and task.name in _with_table(task):
        raise CannotRunError(f'Repeat the "curate ingest" command of {task.name} to renew it.')
    if settings.table and not Path(settings.table).is_file():
        error = UsageError if task.is_chosen else NotDownloadedError
        raise error(f"{settings.table} is not a file. Expected a table, such as labels.csv.")
    names_a_table = settings.table or settings.columns or settings.genders
    if known and (settings.kind or (names_a_table and task.name != "kanface")):
        raise UsageError(
            f'{known.title} has its own labels. For a table of yours, see "curate ingest csv".'
        )
    paths = [Path(path) for path in settings.paths]
    if not paths and known:
        paths = _default_paths(task.space, known)
    if not paths and settings.table:
        paths = LabelTable(Path(settings.table), _columns(settings), settings.genders).folders()
    for path in paths:
        if not path.exists():
            raise NotDownloadedError(
                f"{task.space.relative(path)} does not exist. "
                f"Expected a folder or an archive of {task.name}."
            )
    return sorted({absolute(path) for path in paths})


def _with_table(task: Task[IngestSettings]) -> Collection[str]:
    """The sources that may have been read with a table, which format 1 does not record."""
    return ["kanface"] if catalogue.lookup(task.name) else [task.name]


def _default_paths(space: Workspace, source: Source) -> list[Path]:
    """`data/SOURCE` under any of the source's names, else wherever it was ingested from before."""
    data = space.folder / "data"
    found = [
        path
        for path in sorted(data.glob("*"))
        if catalogue.lookup(path.name.partition(".")[0]) is source
    ]
    if found:
        return found
    previous = space.source(source.name)
    if previous.exists():
        return [space.folder / path for path in previous.location.given]
    raise NotDownloadedError(
        f"{data / source.name} does not exist. Expected {source.expected}. "
        f"Put the download from {source.homepage} there, or give its path: "
        f'"curate ingest {source.name} PATH".'
    )


def describe_source(name: str, kind: Kind) -> Source:
    return catalogue.lookup(name) or own_source(name, kind)


def _remembered(task: Task[IngestSettings]) -> dict[str, Any]:
    if not task.manifest.exists():
        return {}
    record = task.manifest.record
    location = task.manifest.location
    paths = location.options.get("paths", [])
    if not location.options and catalogue.lookup(task.name):
        paths = location.given
    table = location.options.get("table")
    is_own_bodies = record.kind == "body" and not catalogue.lookup(task.name)
    return {
        **record.settings,
        "paths": [str(absolute(task.space.folder / path)) for path in paths],
        "table": table and str(absolute(task.space.folder / table)),
        "kind": "body" if is_own_bodies else None,
    }


def _why_again(task: Task[IngestSettings]) -> str | None:
    """Only `ingest` and `build` look for new files."""
    if task.is_chosen and Ingestion.of(task).have_files_changed():
        return "its files changed"
    return None


STAGE = Stage(
    name="ingest",
    version=step.VERSION,
    settings=IngestSettings,
    per="source",
    inputs=(),
    output=Workspace.source,
    make=lambda task: Ingestion.of(task).run(),
    check=_why_again,
    remembered=_remembered,
)
