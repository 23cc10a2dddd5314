"""A build's lock: digests by which two people can prove that they have the same dataset.

It leaves out the shards' pixels, and the crops found by a detector, whose last digits vary between libraries.
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from curation.core.errors import DataError
from curation.core.files import json_sha256
from curation.steps.shard import ShardSettings
from curation.workflow.commands.shard import steps_behind
from curation.workflow.store import Manifest
from curation.workflow.workspace import Workspace

FORMAT_VERSION = 1

_DIGESTS = {
    "ids": (),
    "files": ("sha256",),
    "labels": ("age", "age_min", "age_max", "gender", "subject_id", "boxes"),
    "splits": ("group_id", "split", "excluded", "parent_id"),
}


def lock_of(space: Workspace, manifest: Manifest, shard: ShardSettings) -> dict[str, Any]:
    rows = manifest.read(
        "sample_id", "source", *(column for columns in _DIGESTS.values() for column in columns)
    )
    sources = {}
    for (source,), part in rows.partition_by("source", as_dict=True).items():
        digests = {name: hashlib.sha256() for name in _DIGESTS}
        for chunk in part.iter_slices():
            for name, digest in digests.items():
                lines = (
                    json.dumps(row) + "\n"
                    for row in chunk.select("sample_id", *_DIGESTS[name]).iter_rows()
                )
                digest.update("".join(lines).encode())
        counts = {"rows": len(part), "used": part["excluded"].null_count()}
        sources[source] = counts | {name: digest.hexdigest() for name, digest in digests.items()}
    content = {
        "settings": {**steps_behind(space, manifest), "shard": shard.model_dump(mode="json")},
        "sources": sources,
    }
    return {"format_version": FORMAT_VERSION, "digest": json_sha256(content), **content}


def read(path: Path) -> dict[str, Any]:
    try:
        lock = json.loads(path.read_bytes())
        return {
            part: {name: dict(values) for name, values in lock[part].items()}
            for part in ("settings", "sources")
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(f'{path} is not a lock that "curate build" wrote ({error!r}).') from error


def differences(ours: dict[str, Any], theirs: dict[str, Any]) -> Iterator[str]:
    for part in ("sources", "settings"):
        for name in sorted(ours[part].keys() | theirs[part].keys()):
            here, there = ours[part].get(name), theirs[part].get(name)
            if here is None or there is None:
                yield f"{name} is only in {'the lock' if here is None else 'this build'}"
            elif changed := [key for key in here | there if here.get(key) != there.get(key)]:
                yield f"{name} differs in {', '.join(changed)}"
