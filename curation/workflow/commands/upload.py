"""The command `export shards`."""

from pathlib import Path

from curation.core.buckets import Bucket
from curation.core.errors import UsageError
from curation.core.formats.bucket_shards import Uploaded, upload
from curation.core.formats.shards import Shards
from curation.workflow.datasets import walker_of
from curation.workflow.engine.workspace import Where, exclusive, open_workspace
from curation.workflow.shards import open_shards


def upload_shards(name: str | None, url: Path | str, *, workspace: Where = None) -> Uploaded:
    """Send shards to a bucket. The workspace's own are first brought up to date.

    Args:
        name: A pool, a balanced manifest or a folder of shards. It may be None where there is
            only one manifest.
        url: Such as `s3://bucket/path`.
    """
    bucket = Bucket(url)
    space = open_workspace(workspace)
    if name and not _is_the_workspaces(name, space.folder):
        return _upload(open_shards(space, name), bucket)
    with exclusive(space):
        name = space.resolve(name)
        walker_of(space, name).update("shard")
        return _upload(Shards.open(space.shards(name)), bucket)


def _is_the_workspaces(typed: str, workspace: Path) -> bool:
    path = Path(typed)
    own = workspace / "shards" / path.name
    if path.is_dir() and len(path.parts) > 1 and path.resolve() != own.resolve():
        return False
    return not own.is_dir() or (workspace / "manifests" / f"{path.name}.parquet").exists()


def _upload(shards: Shards, bucket: Bucket) -> Uploaded:
    if shards.names == "plain":
        raise UsageError(
            f"{shards.location} may name people. "
            'Write it again with "curate shard" before you pass it on.'
        )
    return upload(shards, bucket)
