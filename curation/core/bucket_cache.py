"""The copies on this machine of a bucket's shards, each downloaded when it is first read."""

import os
from collections.abc import Collection
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from curation.core.buckets import Bucket
from curation.core.errors import DamagedError
from curation.core.files import file_sha256, json_sha256
from curation.core.outputs import OutputFolder
from curation.core.workers import progress


def folder_for(url: str, names: Collection[str]) -> Path:
    """The cache of this URL, without any file but these."""
    root = Path(os.environ.get("CURATE_CACHE") or user_cache_path("curate")).expanduser()
    folder = root / "shards" / json_sha256(url)[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with _mutex(folder):
        cache = OutputFolder(folder)
        cache.remove(set(cache.ours()).difference(names))
    return folder


def download(url: str, path: Path, sha256: str) -> None:
    """Bring one shard into the cache. Of several processes that ask, one downloads it."""
    with _mutex(path.parent):
        if path.is_file() and file_sha256(path) == sha256:
            return
        with (
            progress(f"Downloading {path.name}", 1, "file") as bar,
            OutputFolder(path.parent, proven=[path.name]).file(path.name) as partial,
        ):
            if not Bucket(url, read_only=True).download(path.name, partial):
                raise DamagedError(
                    f"{url}/{path.name} is missing. If new shards were uploaded just now, repeat "
                    'the command. Otherwise run "curate export shards" again.'
                )
            if file_sha256(partial) != sha256:
                raise DamagedError(
                    f"{url}/{path.name} is damaged: its checksum is not the one in its index. "
                    'Run "curate export shards" again.'
                )
            bar.update()


def _mutex(folder: Path) -> FileLock:
    return FileLock(folder / ".mutex")
