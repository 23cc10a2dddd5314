"""A folder in an object store, through fsspec. Keys come from the environment, and stay there."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from curation.core.errors import CurateError, DataError, UsageError, require_extra
from curation.core.files import replacing

# Path makes "s3:/bucket" of "s3://bucket". One letter and a colon is a drive.
_URL = re.compile(r"([A-Za-z][\w+.:-]+):/+(.*)", re.DOTALL)
_BLOCK = 16 * 2**20  # bytes
_SECRET_VARIABLE = re.compile("KEY|SECRET|TOKEN|PASSWORD")
# Without keys, the S3 client would ask a cloud machine's metadata address, which nobody gave it.
_NO_METADATA = "AWS_EC2_METADATA_DISABLED"
_S3 = ("s3", "s3a")
_SSH = ("sftp", "ssh")
_S3_ADVICE = (
    " It takes its keys from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or from AWS_PROFILE, and "
    "a server other than Amazon's from AWS_ENDPOINT_URL. "
    f"For an EC2 role, set {_NO_METADATA}=false."
)


def is_url(typed: Path | str) -> bool:
    return bool(_URL.match(str(typed)))


class Bucket:
    """The objects directly under one URL.

    Args:
        typed: The URL.
        read_only: It will only be read, so that a public bucket needs no keys. Without keys nothing
            is sent, since the bucket of that name may then be a stranger's, on another server.
    """

    def __init__(self, typed: Path | str, read_only: bool = False) -> None:
        parts = _URL.match(str(typed))
        if parts is None:
            raise UsageError(f'"{typed}" is not a URL such as s3://bucket/path.')
        self._scheme = parts[1].lower()
        place = parts[2].rstrip("/")
        if not place:
            raise UsageError(f"{typed} names no bucket. Write it as s3://bucket/path.")
        if "?" in place or "::" in str(typed) or self._holds_a_login(place):
            raise UsageError(
                "A URL with a login, a query or a chain of protocols is not taken, since it would "
                "be recorded. Give it as s3://bucket/path, and put keys in the environment."
            )
        self.url = f"file:///{place}" if self._scheme == "file" else f"{self._scheme}://{place}"
        if self._scheme in _SSH:
            raise UsageError(
                f"{self.url} is not taken, since fsspec does not check an SSH server's key. "
                "Mount the folder, as with sshfs, and give it as file:///path."
            )
        self._store, self._root = self._connect()
        if read_only and self._scheme in _S3 and not self._has_keys():
            self._store, self._root = self._connect(anon=True)

    def listing(self) -> dict[str, str]:
        """Each object's version: S3's ETag, which differs after any write, or else nothing."""
        with self._reaching("list"):
            try:
                entries = self._store.ls(self._root, detail=True)
            except FileNotFoundError:
                return {}
            files = (entry for entry in entries if entry["type"] == "file")
            return {entry["name"].rpartition("/")[2]: entry.get("ETag", "") for entry in files}

    def sha256(self, name: str) -> str:
        """Of the object's bytes, which are read back for it."""
        digest = hashlib.sha256()
        with self._reaching("read"), self._store.open(f"{self._root}/{name}", "rb") as file:
            while block := file.read(_BLOCK):
                digest.update(block)
        return digest.hexdigest()

    def read(self, name: str) -> bytes | None:
        """None if there is no such object."""
        with self._reaching("read"):
            try:
                return bytes(self._store.cat_file(f"{self._root}/{name}"))
            except FileNotFoundError:
                return None

    def download(self, name: str, path: Path) -> bool:
        """False if there is no such object."""
        with self._reaching("read"):
            try:
                self._store.get_file(f"{self._root}/{name}", str(path))
            except FileNotFoundError:
                return False
        return True

    def write(self, name: str, content: bytes) -> None:
        """The object appears whole or not at all, in an object store or a local folder."""
        path = f"{self._root}/{name}"
        with self._reaching("write to"):
            if self._scheme == "file":
                with replacing(Path(path)) as partial:
                    partial.write_bytes(content)
            else:
                self._store.pipe_file(path, content)

    def upload(self, path: Path, name: str) -> None:
        with self._reaching("write to"):
            self._store.put_file(str(path), f"{self._root}/{name}")

    def delete(self, name: str) -> None:
        with self._reaching("write to"), suppress(FileNotFoundError):
            self._store.rm_file(f"{self._root}/{name}")

    def _holds_a_login(self, place: str) -> bool:
        """Azure writes `container@account`. A secret key may have a slash in it."""
        before, at, _ = place.partition("@")
        if not at:
            return False
        return ":" in before or ("/" not in before and not self._scheme.startswith("abfs"))

    def _connect(self, **options: bool) -> tuple[Any, str]:
        require_extra("bucket", "fsspec", *(["s3fs"] if self._scheme in _S3 else []))
        import fsspec

        # A cached listing would hide what another machine has written since.
        options |= {"use_listings_cache": False, "skip_instance_cache": True}
        if self._scheme == "file":
            options["auto_mkdir"] = True
        try:
            store, root = fsspec.core.url_to_fs(self.url, **options)
        except Exception as error:  # some stores connect at once, and each has errors of its own
            raise UsageError(f"{self.url} cannot be opened: {_without_secrets(error)}") from None
        return store, root

    def _has_keys(self) -> bool:
        """Signing an address looks for keys as any call would, but sends nothing to the store."""
        from botocore.exceptions import NoCredentialsError

        with self._reaching("read"):
            try:
                self._store.sign(f"{self._root}/any")
            except NoCredentialsError:
                return False
        return True

    @contextmanager
    def _reaching(self, verb: str) -> Iterator[None]:
        is_our_default = _NO_METADATA not in os.environ
        os.environ.setdefault(_NO_METADATA, "true")
        try:
            yield
        except CurateError:
            raise
        except Exception as error:  # each store's client has errors of its own
            advice = _S3_ADVICE if self._scheme in _S3 else ""
            raise DataError(
                f"Could not {verb} {self.url} ({_without_secrets(error)}). "
                f"Repeat the command to go on from where it stopped.{advice}"
            ) from None
        finally:
            if is_our_default:
                os.environ.pop(_NO_METADATA, None)


def _without_secrets(error: Exception) -> str:
    text = str(error).partition("\n")[0] or type(error).__name__
    text = re.sub(r"//[^/\s]*@", "//", text)
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= 6:
            text = text.replace(value, f"${name}")
    return text
