"""`ingest`, and the commands about ingested sources."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

import polars as pl
from pydantic import field_validator

from curation import sources as catalogue
from curation.core.errors import DataError, UsageError
from curation.core.files import json_sha256, write_text
from curation.core.formats.schema import Gender, Kind
from curation.core.settings import Settings, checked_name
from curation.sources.base import Download, File, Source, TableOptions
from curation.sources.own import LabelTable, own_source
from curation.sources.tables.text import gender_word
from curation.steps.frames import USED, counts
from curation.steps.ingest import manifest as step
from curation.steps.ingest.archives import archives_among, is_archive, was_unpacked
from curation.steps.ingest.findings import findings_for
from curation.steps.ingest.inspect import inspect
from curation.steps.ingest.listing import describe, walk
from curation.workflow.store import DamagedManifestError, Location, Record
from curation.workflow.summaries import Ingested, Tally
from curation.workflow.workspace import Where, Workspace, locked

_NESTED_ARCHIVES = 2  # Kaggle's zips hold the owners' archives


class NotDownloadedError(DataError):
    pass


class IngestSettings(Settings):
    framing: step.Framing = "auto"
    """How a face is found: `auto` uses what the dataset gives, `detect` always the detector, `none` nothing."""
    table: str | None = None
    """A table of labels, for the user's own data and for KANFace."""
    kind: Literal["face", "body"] | None = None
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


def ingest(
    source: str,
    *paths: Path | str,
    workspace: Where = None,
    name: str | None = None,
    **options: Any,
) -> Ingested:
    """Read a dataset from folders or archives into `manifests/sources/SOURCE.parquet`.

    For `csv`, the first path is the table, any others hold its pictures, and `name` names the source.
    The options are those of `IngestSettings`.
    """
    if source.lower() == "csv":
        if not (paths or options.get("table")) or not name:
            raise UsageError(
                'Give your table and a name for it: "curate ingest csv TABLE --name NAME".'
            )
        if catalogue.lookup(name):
            raise UsageError(f'"{name}" is the name of a known dataset. Choose another.')
        if not options.get("table"):
            options["table"], paths = paths[0], paths[1:]
    elif name:
        raise UsageError('--name is for your own data: "curate ingest csv TABLE --name NAME".')
    settings = IngestSettings(
        **{**options, "table": options.get("table") and str(options["table"])}
    )
    name = checked_name(name) if name else catalogue.find(source).name
    with locked(workspace, create=True) as space:
        return Ingestion.plan(space, name, [Path(path) for path in paths], settings).run()


@dataclass(frozen=True)
class Ingestion:
    """One source's files, listed and ready to be read."""

    space: Workspace
    source: Source
    paths: list[Path]
    settings: IngestSettings
    files: list[File]
    litter: int

    @classmethod
    def plan(
        cls, space: Workspace, name: str, paths: Sequence[Path], settings: IngestSettings
    ) -> "Ingestion":
        known, table = (
            catalogue.lookup(name),
            _absolute(Path(settings.table)) if settings.table else None,
        )
        if table and not table.is_file():
            raise UsageError(
                f"{settings.table} is not a file. Expected a table of labels, such as labels.csv."
            )
        if known and (
            settings.kind or (name != "kanface" and (table or settings.columns or settings.genders))
        ):
            raise UsageError(
                f'{known.title} has its own labels. For a table of yours, see "curate ingest csv".'
            )
        if not paths:
            paths = _default_paths(space, known) if known else []
            paths = paths or (
                LabelTable(table, _columns(settings), settings.genders).folders() if table else []
            )
        for path in paths:
            if not path.expanduser().exists():
                raise NotDownloadedError(
                    f"{path} does not exist. Expected a folder or an archive of {name}."
                )
        paths = sorted({_absolute(path) for path in paths})
        listing = [file for path in paths for file in _listing(path, space)]
        files = list({file.path: file for file in listing if file}.values())
        return cls(
            space,
            known or own_source(name, settings.kind or "face"),
            paths,
            settings,
            files,
            listing.count(None),
        )

    def why_stale(self) -> str | None:
        if not self.space.source(self.source.name).path.exists():
            return "it is missing"
        try:
            current = (self._cache / "listing").is_file() and (
                self._cache / "listing"
            ).read_text() == self._stamp()
        except DamagedManifestError:
            return "it is damaged"
        return None if current else "its files or settings changed"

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
        inputs = {"files": json_sha256(rows["sha256"].to_list())}
        record = Record(
            "ingest",
            step.VERSION,
            self.source.kind,
            self._recorded_settings,
            inputs,
            {"skipped": skipped},
        )
        location = Location(
            self.space.relative(root), [self.space.relative(path) for path in self.paths]
        )
        manifest = self.space.source(self.source.name)
        manifest.write(rows, record, location)
        self._remove_unpacked(keep=unpacked)
        write_text(self._cache / "listing", self._stamp())
        used = rows.select(
            "age_min", "age_max", "gender", "subject_id", "flags", "excluded"
        ).filter(USED)
        ages = used.select(pl.col("age_min").min(), pl.col("age_max").max()).row(0)
        return Ingested(
            manifest.path,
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
        return _absolute(self.space.folder / "unpacked" / self.source.name)

    @property
    def _recorded_settings(self) -> dict[str, Any]:
        return self.settings.model_dump(mode="json", exclude={"table", "kind"})

    def _stamp(self) -> str:
        table = self.settings.table and describe(str(_absolute(Path(self.settings.table))))
        digest = self.space.source(self.source.name).digest()
        unpacked = sorted(folder.name for folder in self._unpacking_folder.glob("*"))
        return json_sha256(
            [
                step.VERSION,
                self.files,
                table,
                self._recorded_settings,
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
        table = _absolute(Path(self.settings.table)) if self.settings.table else None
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


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path.expanduser()))  # noqa: PTH100 (links stay links)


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


def _default_paths(space: Workspace, source: Source) -> list[Path]:
    """`data/SOURCE` under any of the source's names, else wherever it was ingested from before."""
    data = space.folder / "data"
    if found := [
        path
        for path in sorted(data.glob("*"))
        if catalogue.lookup(path.name.partition(".")[0]) is source
    ]:
        return found
    if (previous := space.source(source.name)).path.exists():
        return [space.folder / path for path in previous.location.given]
    raise NotDownloadedError(
        f"{data / source.name} does not exist. Expected {source.expected}. Put the download from {source.homepage} "
        f'there, or give its path: "curate ingest {source.name} PATH".'
    )


def describe_source(name: str, kind: Kind) -> Source:
    return catalogue.lookup(name) or own_source(name, kind)
