"""Reading zip and tar archives, whole or in parts, without trusting them."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path, PureWindowsPath
from string import ascii_lowercase
from typing import IO, Any

from curation.core.errors import DataError
from curation.sources.base import File
from curation.steps.ingest.listing import UNPACKED_STAMP, is_litter

MAX_UNPACKED_BYTES = 64 * 2**30
MAX_MEMBERS = 5_000_000

_NAME = re.compile(
    r"(?P<whole>.+\.(?:tar\.(?:gz|xz|bz2)|tar|tgz|zip))(?:(?<!zip)\.?(?P<part>[a-z]{2}))?", re.I
)
_PART_OF_A_ZIP = re.compile(r".+\.(z\d\d+|zip\.\d{3}|zip\.?[a-z]{2})", re.I)
_OTHER_ARCHIVE = re.compile(r".+\.(7z(\.\d{3})?|rar)", re.I)
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh": bz2.open,
}
_DAMAGE = (
    *(OSError, EOFError, KeyError),
    *(zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile),
)
_ZIP_END = b"PK\x05\x06"  # starts a zip's last record, in which the number of its part comes next
_ENCRYPTED = 1  # a bit of a zip member's flags


class Guard:
    """Counts what is unpacked, and refuses what points outside its folder or passes the limits."""

    def __init__(self, container: Path, bar: Any) -> None:
        self._container = container
        self._bar = bar
        self._bytes = 0
        self._members = 0

    def admits(self, name: str, size: int) -> bool:
        """False for curate's own bookkeeping, which a packed folder of its outputs holds."""
        path = PureWindowsPath(name)  # knows both kinds of slash, and drives
        if path.anchor or ".." in path.parts:
            raise DataError(
                f"{self._container} was not unpacked: "
                f'its member "{name}" points outside its folder.'
            )
        self._bytes += size
        self._members += 1
        if self._bytes > MAX_UNPACKED_BYTES or self._members > MAX_MEMBERS:
            raise DataError(
                f"{self._container} holds more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB or "
                f"{MAX_MEMBERS:,} files. If you trust it, unpack it yourself and ingest the folder."
            )
        self._bar.update()
        return not any(part.startswith((".curate", UNPACKED_STAMP)) for part in path.parts)


@dataclass(frozen=True)
class Archive:
    path: Path  # without the letters of a part
    parts: tuple[File, ...]

    def is_unpacked_among(self, files: set[tuple[str, int]]) -> bool:
        """Whether these names and sizes show that the user has unzipped it already."""
        try:
            with _open_zip(self.path) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
        except (zipfile.BadZipFile, FileNotFoundError):
            return False
        wanted = set()
        for member in members:
            *folders, name = member.filename.split("/")
            # Unzip tools disagree on names that are not ASCII.
            if name.isascii() and not any(map(is_litter, [*folders, name])):
                wanted.add((name, member.file_size))
        return bool(wanted) and wanted <= files

    def extract(self, folder: Path, guard: Guard) -> None:
        try:
            if self.path.suffix.lower() == ".zip":
                self._unzip(folder, guard)
            else:
                self._untar(folder, guard)
        except tarfile.FilterError as error:
            message = f"{self.path} was not unpacked, because it is unsafe: {error}."
            raise DataError(message) from error
        except NotImplementedError as error:
            message = f"{self.path} cannot be unpacked ({error}). Unpack it and ingest the folder."
            raise DataError(message) from error
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno:
                raise
            advice = "Download it again"
            if len(self.parts) > 1:
                advice = f"Its last part here is {self.parts[-1].name}"
            raise DataError(f"{self.path} is truncated or damaged ({error}). {advice}.") from error

    def _unzip(self, folder: Path, guard: Guard) -> None:
        if _is_last_part_of_a_zip(self.path):
            raise _split_zip_error(self.path)
        with _open_zip(self.path) as archive:
            members = []
            for member in archive.infolist():
                if member.flag_bits & _ENCRYPTED:
                    raise DataError(
                        f"{self.path} is password-protected. "
                        "Unzip it yourself and ingest the folder."
                    )
                member.filename = member.filename.replace("\\", "/")  # as Windows tools write it
                if guard.admits(member.filename, member.file_size):
                    members.append(member)
            archive.extractall(folder, members)

    def _untar(self, folder: Path, guard: Guard) -> None:
        links = []
        with ExitStack() as stack:
            parts = (stack.enter_context(Path(part.path).open("rb")) for part in self.parts)
            stream = _decompressed(io.BufferedReader(_Joined(parts)))
            with tarfile.open(fileobj=stream, mode="r|", bufsize=tarfile.BLOCKSIZE) as archive:
                for member in archive:
                    if guard.admits(member.name, member.size):
                        archive.extract(member, folder, set_attrs=False, filter="data")
                        if member.issym():
                            links.append(folder / member.name)
            # tarfile takes a cut between two members for the end, and stops before the
            # compression's checksum.
            if not stream.read(2**20):
                raise EOFError("it ends without the closing blocks of a tar")
        for link in links:
            if link.is_symlink() and not link.is_file():  # it adds no file
                link.unlink()


class _Joined(io.RawIOBase):
    """Several files read as one."""

    def __init__(self, files: Iterable[IO[bytes]]) -> None:
        self._files = iter(files)
        self._current = next(self._files, None)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._current:
            data = self._current.read(len(buffer))
            if data:
                buffer[: len(data)] = data
                return len(data)
            self._current = next(self._files, None)
        return 0


def _decompressed(stream: io.BufferedReader) -> Any:
    for magic, open_compressed in _DECOMPRESSORS.items():
        if stream.peek(len(magic)).startswith(magic):
            return open_compressed(stream)
    return stream


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")  # macOS does not flag it as such
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


def _is_last_part_of_a_zip(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2**16, 0))
        _, found, record = file.read().rpartition(_ZIP_END)
    # A zip inside a truncated zip has such a record too, with the number 0. 65,535 means ZIP64.
    number = int.from_bytes(record[:2], "little")
    return bool(found) and (0 < number < 0xFFFF or path.with_suffix(".z01").exists())


def _split_zip_error(path: Path | str) -> DataError:
    return DataError(
        f"{path} is one part of a split zip. Unpack the parts with 7-Zip and ingest the folder, or "
        'join them first: "zip -s 0 NAME.zip --out whole.zip" for NAME.z01 and the like, and '
        '"cat NAME.zip.* > whole.zip" for NAME.zip.001 and the like.'
    )


def refuse_unsupported(files: Iterable[File]) -> None:
    """Stop at the first archive that curate cannot unpack."""
    for file in files:
        if _PART_OF_A_ZIP.fullmatch(file.name):
            raise _split_zip_error(file.path)
        if _OTHER_ARCHIVE.fullmatch(file.name):
            raise DataError(
                f"{file.path} is neither a zip nor a tar. Unpack it yourself and ingest the folder."
            )


def is_archive(name: str) -> bool:
    """Whether this is the name of an archive or of a part, even one that curate cannot unpack."""
    return any(pattern.fullmatch(name) for pattern in (_NAME, _PART_OF_A_ZIP, _OTHER_ARCHIVE))


def with_other_parts(path: Path) -> list[Path]:
    """One part of a tar, such as `AFAD-Full.tar.xzaa`, stands for all."""
    match = _NAME.fullmatch(path.name)
    if not match or not match["part"] or path.is_dir():
        return [path]
    return sorted(part for part in path.parent.iterdir() if part.name[:-2] == path.name[:-2])


def archives_among(files: Iterable[File]) -> list[Archive]:
    """The archives, with their parts gathered. A whole archive stands for its own parts."""
    found: dict[Path, dict[str, File]] = defaultdict(dict)
    for file in files:
        match = _NAME.fullmatch(file.name)
        if match:
            letters = (match["part"] or "").lower()
            found[Path(file.folder, match["whole"])][letters] = file
    archives = []
    for path, parts in sorted(found.items()):
        order = ["".join(pair) for pair in product(ascii_lowercase, repeat=2)][: len(parts)]
        if "" in parts:
            order = [""]
        absent = [letters for letters in order if letters not in parts]
        if absent:
            raise DataError(f"{path}{absent[0]} is missing: the archive needs all its parts.")
        archives.append(Archive(path, tuple(parts[letters] for letters in order)))
    return archives
