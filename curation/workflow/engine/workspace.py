"""Where everything is kept, and the mutex that keeps two commands from writing at once."""

import functools
import logging
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from curation.core.errors import DamagedError, DataError, UsageError, first_few, suggestion
from curation.core.labels import Label, declare
from curation.core.outputs import keep_out_of_git, local_path
from curation.core.schema import KINDS, PAIRS, Kind
from curation.core.workers import Engine
from curation.workflow.engine.store import Manifest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    """A folder of manifests, shards and reports, and where the work on it runs."""

    folder: Path
    engine: Engine

    def source(self, name: str) -> Manifest:
        return Manifest(self.folder / "manifests" / "sources" / f"{name}.parquet")

    def duplicates(self, kind: str) -> Manifest:
        return Manifest(self.folder / "manifests" / "duplicates" / f"{kind}.parquet", PAIRS)

    def manifest(self, name: str) -> Manifest:
        """A pool, which is named after its kind, or a balanced manifest."""
        return Manifest(self.folder / "manifests" / f"{name}.parquet")

    def shards(self, name: str) -> Path:
        return self.folder / "shards" / name

    def reports(self, name: str = "") -> Path:
        return self.folder / "reports" / name

    @property
    def corrections(self) -> Path:
        return self.folder / "corrections.csv"

    @property
    def cache(self) -> Path:
        """Deleting it costs time and nothing else."""
        return self.folder / ".curate"

    @property
    def outputs(self) -> list[Path]:
        names = ("manifests", "shards", "reports", "runs", "unpacked", ".curate")
        return [self.folder / name for name in names]

    def sources(self, kind: Kind | None = None, but: Collection[str] = ()) -> dict[str, Manifest]:
        """The manifests of the ingested sources, of one kind or of all.

        Those named in `but` are not read, so they may be damaged.
        """
        found = _made_by("ingest", self.folder / "manifests" / "sources", self._refuse_if_pooled)
        found = [each for each in found if each.name not in but]
        return {each.name: each for each in found if kind is None or each.record.kind == kind}

    def _refuse_if_pooled(self, stray: Path) -> None:
        """A source that was copied in part, and without its receipt, looks like a stray file."""
        for pool in filter(Manifest.exists, map(self.manifest, KINDS)):
            with suppress(DamagedError):
                if stray.stem in pool.record.notes.get("methods", {}):
                    raise DataError(
                        f"{stray} is no longer the manifest that {pool.path} was made from. "
                        'Copy it again, or move it away and repeat its "curate ingest" command.'
                    )

    def samples(self, *columns: str, kind: Kind | None = None) -> pl.DataFrame:
        """These columns of the ingested rows, of one kind or of all."""
        return pl.concat(each.read(*columns) for each in self.sources(kind).values())

    def declared_labels(self, kind: Kind | None = None) -> tuple[Label, ...]:
        """The labels of one kind, or of all. Each source's record lists its own, with words."""
        sources = self.sources(kind).items()
        return declare({name: each.record.notes.get("labels", {}) for name, each in sources})

    def roots(self, kind: Kind) -> dict[str, Path]:
        """For each source, the folder from which its paths count."""
        base = self.folder.absolute()
        return {name: base / each.location.root for name, each in self.sources(kind).items()}

    def kinds(self, kind: str | None = None) -> list[Kind]:
        """The kinds that have a source, or just `kind`. It is an error if there is none."""
        self.require_sources(kind)
        return [each for each in KINDS if kind in (None, each) and self.sources(each)]

    def require_sources(self, kind: str | None = None) -> None:
        if not any(kind in (None, each.record.kind) for each in self.sources().values()):
            what = f"No {kind} dataset" if kind else "Nothing"
            raise UsageError(
                f"{what} has been ingested in {self.folder.resolve()}. "
                'Start with "curate ingest SOURCE".'
            )

    def require_ingested(self, names: tuple[str, ...], kind: Kind | None = None) -> None:
        ingested = self.sources(kind)
        unknown = [name for name in names if name not in ingested]
        if unknown:
            sources = f"{kind} sources" if kind else "sources"
            raise UsageError(
                f'"{unknown[0]}" is not among the ingested {sources}.'
                f"{suggestion(unknown[0], ingested)} They are: {first_few(ingested, limit=30)}."
            )

    def balanced(self) -> list[str]:
        found = _made_by("balance", self.folder / "manifests")
        return [each.name for each in found if each.name not in KINDS]

    def resolve(self, name: str | None) -> str:
        """The manifest that is meant: the one named, else the only balanced one or pool."""
        balanced = self.balanced()
        pools = self.kinds()
        known = [*balanced, *pools]
        listed = first_few(known, limit=30)
        if name is None:
            choices = balanced or pools
            if len(choices) > 1:
                raise UsageError(f"There is more than one manifest. Name one of: {listed}.")
            return choices[0]
        name = Path(name).name.removesuffix(".parquet")  # as the shell completes it
        if name not in known:
            raise UsageError(
                f'There is no manifest "{name}".{suggestion(name, known)} There are: {listed}.'
            )
        return name

    def relative(self, path: Path) -> str:
        """A path as it is recorded: from the workspace if it lies inside, so that both can move."""
        base = absolute(self.folder)
        path = absolute(path)
        if path.is_relative_to(base):
            return path.relative_to(base).as_posix()
        return path.as_posix()


def absolute(path: Path | str) -> Path:
    """The full path, in which links stay links."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def _made_by(
    stage: str, folder: Path, check_stray: Callable[[Path], None] = lambda path: None
) -> list[Manifest]:
    """The manifests in a folder whose record says that this stage made them there."""
    found = []
    for path in sorted(folder.glob("[!.]*.parquet"), key=lambda path: path.stem):
        manifest = Manifest(path)
        if not manifest.exists():
            check_stray(path)
            _say_passed_over(path.absolute())
            continue
        try:
            belongs = manifest.record.step == stage and manifest.is_under_its_own_name()
        except DamagedError:
            belongs = True  # whoever reads it gets the error
        if belongs:
            found.append(manifest)
    return found


@functools.cache
def _say_passed_over(path: Path) -> None:
    log.warning("Passing over %s, which is no curate manifest", path)


Where = Workspace | Path | str | None


def open_workspace(
    folder: Where = None, workers: int | None = None, scheduler: str | None = None
) -> Workspace:
    """Choose a workspace, and where its work runs.

    Args:
        folder: By default `CURATE_WORKSPACE`, else the current folder.
        workers: How many processes read pictures; by default one a core.
        scheduler: The address of a Dask cluster that reads them instead.
    """
    if isinstance(folder, Workspace):
        return folder
    path = local_path(folder or os.environ.get("CURATE_WORKSPACE") or ".")
    return Workspace(path, Engine(workers, scheduler))


@contextmanager
def exclusive(where: Where, create: bool = False) -> Iterator[Workspace]:
    """Hold the workspace, after waiting for any other command in it.

    Unless `create` is set, something must have been ingested there.
    """
    workspace = open_workspace(where)
    if not create:
        workspace.require_sources()
    keep_out_of_git(workspace.cache)
    if (workspace.folder / "unpacked").is_dir():
        keep_out_of_git(workspace.folder / "unpacked")
    mutex = _mutex(workspace.cache.resolve() / "lock")
    try:
        mutex.acquire(timeout=0)
    except Timeout:
        log.warning(
            "Waiting for another curate command in %s to finish", workspace.folder.resolve()
        )
        mutex.acquire()
    try:
        yield workspace
    finally:
        mutex.release()


@functools.cache
def _mutex(path: Path) -> FileLock:
    return FileLock(path)  # one instance a workspace, so that one command can call another
