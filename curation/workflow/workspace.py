"""Where everything is kept, and the lock that keeps two commands from writing at once."""

import functools
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from curation.core.errors import UsageError, first_few, suggestion
from curation.core.formats.schema import KINDS, Kind
from curation.core.workers import Engine
from curation.workflow.store import Manifest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    """A folder of manifests, shards and reports, and where the work on it runs."""

    folder: Path
    engine: Engine

    def source(self, name: str) -> Manifest:
        return Manifest(self.folder / "manifests" / "sources" / f"{name}.parquet")

    def duplicates(self, kind: Kind) -> Manifest:
        return Manifest(self.folder / "manifests" / "duplicates" / f"{kind}.parquet")

    def manifest(self, name: str) -> Manifest:
        return Manifest(self.folder / "manifests" / f"{name}.parquet")

    def split_list(self, kind: Kind) -> Path:
        return self.folder / "manifests" / "splits" / f"{kind}.csv"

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
        return [
            self.folder / name
            for name in ("manifests", "shards", "reports", "runs", "unpacked", ".curate")
        ]

    def sources(self, kind: Kind | None = None) -> dict[str, Manifest]:
        found = {name: self.source(name) for name in _names(self.folder / "manifests" / "sources")}
        return {
            name: source for name, source in found.items() if kind in (None, source.record.kind)
        }

    def roots(self, kind: Kind) -> dict[str, Path]:
        return {
            name: self.folder.absolute() / source.location.root
            for name, source in self.sources(kind).items()
        }

    def kinds(self, kind: str | None = None) -> list[Kind]:
        """The kinds that have a source, or just `kind`."""
        present = [each for each in KINDS if kind in (None, each) and self.sources(each)]
        if not present:
            what = f"No {kind} dataset" if kind else "Nothing"
            raise UsageError(
                f'{what} has been ingested in {self.folder.resolve()}. Start with "curate ingest SOURCE".'
            )
        return present

    def balanced(self) -> list[str]:
        return [name for name in _names(self.folder / "manifests") if name not in KINDS]

    def resolve(self, name: str | None) -> str:
        """The manifest that is meant: the one named, else the only balanced one, else the only pool."""
        balanced, pools = self.balanced(), self.kinds()
        known = first_few([*balanced, *pools], limit=30)
        if name is None:
            if len(choices := balanced or pools) > 1:
                raise UsageError(f"There is more than one manifest. Name one of: {known}.")
            return choices[0]
        name = Path(name).name.removesuffix(".parquet")  # as the shell completes it
        if name not in (*balanced, *pools):
            raise UsageError(
                f'There is no manifest "{name}".{suggestion(name, [*balanced, *pools])} There are: {known}.'
            )
        return name

    def relative(self, path: Path) -> str:
        """A path as it is recorded: from the workspace if it lies inside, so that the workspace can be moved."""
        base, path = Path(os.path.abspath(self.folder)), Path(os.path.abspath(path))  # noqa: PTH100 (links stay links)
        return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()


Where = Workspace | Path | str | None


def open_workspace(
    folder: Where = None, workers: int | None = None, scheduler: str | None = None
) -> Workspace:
    """The workspace at `folder`, else at `CURATE_WORKSPACE`, else here. It runs on `workers` cores or a cluster."""
    if isinstance(folder, Workspace):
        return folder
    return Workspace(
        Path(folder or os.environ.get("CURATE_WORKSPACE") or ".").expanduser(),
        Engine(workers, scheduler),
    )


@contextmanager
def locked(where: Where, create: bool = False) -> Iterator[Workspace]:
    """Hold the workspace, waiting for any other command in it. Unless `create`, it must have something ingested."""
    workspace = open_workspace(where)
    if not create and not _names(workspace.folder / "manifests" / "sources"):
        workspace.kinds()
    workspace.cache.mkdir(parents=True, exist_ok=True)
    lock = _lock(workspace.cache.resolve() / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.warning(
            "Waiting for another curate command in %s to finish", workspace.folder.resolve()
        )
        lock.acquire()
    try:
        yield workspace
    finally:
        lock.release()


@functools.cache
def _lock(path: Path) -> FileLock:
    return FileLock(path)  # one instance a workspace, so that one step can call another


def _names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.parquet") if not path.name.startswith("."))
