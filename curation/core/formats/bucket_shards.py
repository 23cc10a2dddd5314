"""Sending shards to a bucket.

A shard's name there holds a piece of its checksum, so an upload never overwrites a shard that the
present index lists. The new index goes last, and only then do the earlier shards go.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from curation.core.buckets import Bucket
from curation.core.errors import DataError, UsageError, first_few
from curation.core.formats.shards import CARD_NAME, INDEX_NAME, SUMS_NAME, ShardFile, Shards
from curation.core.workers import progress

# What curate has written under a URL, or is about to: the SHA-256s that each object may have, and
# the store's version of each shard that arrived.
RECEIPT = ".curate-upload.json"


def upload(shards: Shards, bucket: Bucket) -> dict[str, int]:
    """Put the shards under a URL, in place of any that curate put there before.

    It counts the shards that were sent, those that were there already, and an earlier upload's.
    """
    paths = {file.tagged_name: shards.checked(file) for file in shards.files}
    texts = _texts(shards)
    present = bucket.listing()
    digests, versions = _read_receipt(bucket, present)
    _claim(bucket, [name for name in texts if name in present], digests)

    wanted = {file.tagged_name: {file.sha256} for file in shards.files}
    wanted |= {name: {_sha256(content)} for name, content in texts.items()}
    either = {name: digests.get(name, set()) | wanted.get(name, set()) for name in digests | wanted}
    _write_receipt(bucket, either, versions)

    missing = set(paths).difference(present)
    to_check = [file for file in shards.files if file.tagged_name in present]
    with progress("Checking", len(to_check), "file") as bar:
        for file in to_check:
            name = file.tagged_name
            if not _is_whole(bucket, file, present[name], versions.get(name)):
                missing.add(name)
            bar.update()
    with progress("Uploading", len(missing), "file") as bar:
        for name in sorted(missing):
            bucket.upload(paths[name], name)
            bar.update()
    present = _listing_with(bucket, paths)
    for name, content in texts.items():
        bucket.write(name, content)

    meanwhile, _ = _read_receipt(bucket, present)  # another upload may have added to it
    earlier = [name for name in digests | meanwhile if name in present and name not in wanted]
    for name in earlier:
        bucket.delete(name)
    _listing_with(bucket, paths)
    if bucket.read(INDEX_NAME) != texts[INDEX_NAME]:
        raise _crossed(bucket)
    _write_receipt(bucket, wanted, {name: present[name] for name in paths})
    return {
        "sent": len(missing),
        "already there": len(paths) - len(missing),
        "removed": len(earlier),
    }


def _texts(shards: Shards) -> dict[str, bytes]:
    """The card, the sums and the index under the bucket's names, in the order of their upload."""
    files = tuple(replace(file, path=file.tagged_name) for file in shards.files)
    renamed = replace(shards, files=files)
    texts = {}
    if (shards.folder / CARD_NAME).is_file():
        card = (shards.folder / CARD_NAME).read_text(encoding="utf-8")
        for file in shards.files:
            card = card.replace(file.path, file.tagged_name)
        texts[CARD_NAME] = card
    texts[SUMS_NAME] = renamed.sums_text()
    texts[INDEX_NAME] = renamed.index_text()
    return {name: text.encode() for name, text in texts.items()}


def _is_whole(bucket: Bucket, file: ShardFile, version: str, sent_as: str | None) -> bool:
    """A shard is read back, unless the store says that it is still the version that was sent."""
    if version and version == sent_as:
        return True
    return bucket.sha256(file.tagged_name) == file.sha256


def _listing_with(bucket: Bucket, shards: Iterable[str]) -> dict[str, str]:
    """The bucket's listing, in which these shards have to be."""
    present = bucket.listing()
    if any(name not in present for name in shards):
        raise _crossed(bucket)
    return present


def _crossed(bucket: Bucket) -> DataError:
    return DataError(
        f"Something else changed {bucket.url} during the upload. "
        "Let any other upload to it finish, and repeat the command."
    )


def _claim(bucket: Bucket, names: list[str], digests: Mapping[str, set[str]]) -> None:
    others = [
        f"{bucket.url}/{name}"
        for name in names
        if _sha256(bucket.read(name) or b"") not in digests.get(name, ())
    ]
    if others:
        raise UsageError(
            f"Nothing was written, because curate did not upload {first_few(others, 3)}, or it "
            "has been changed since. Move it away, or choose another URL."
        )


def _read_receipt(
    bucket: Bucket, present: Mapping[str, str]
) -> tuple[dict[str, set[str]], dict[str, str]]:
    if RECEIPT in present:
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # then it proves nothing
            receipt = json.loads(bucket.read(RECEIPT) or b"")
            digests = {name: set(each) for name, each in receipt["sha256"].items()}
            return digests, dict(receipt["versions"])
    return {}, {}


def _write_receipt(
    bucket: Bucket, digests: Mapping[str, set[str]], versions: Mapping[str, str]
) -> None:
    receipt = {"sha256": {name: sorted(digests[name]) for name in digests}, "versions": versions}
    bucket.write(RECEIPT, json.dumps(receipt, indent=2, sort_keys=True).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
