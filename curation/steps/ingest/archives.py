"""Unpacking zip and tar archives, whole or in parts, without trusting them."""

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
from curation.core.files import replacing_folder, restore_folder
from curation.core.seeds import draw
from curation.core.workers import progress
from curation.sources.base import File
from curation.steps.ingest.listing import is_litter

MAX_UNPACKED_BYTES = 64 * 2**30
MAX_MEMBERS = 5_000_000

_NAME = re.compile(
    r"(?P<whole>.+\.(?:tar\.(?:gz|xz|bz2)|tar|tgz|zip))(?:(?<!zip)\.?(?P<part>[a-z]{2}))?", re.I
)
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh": bz2.open,
}
_STAMP = ".unpacked-from"


@dataclass(frozen=True)
class Archive:
    path: Path  # without the letters of a part
    parts: tuple[File, ...]

    def is_unpacked_among(self, files: set[tuple[str, int]]) -> bool:
        """Whether these names and sizes show that the user has unzipped it, as they must where it has a password."""
        if not zipfile.is_zipfile(self.path):
            return False
        try:
            with zipfile.ZipFile(self.path) as archive:
                members = [
                    (each.filename.split("/"), each.file_size)
                    for each in archive.infolist()
                    if not each.is_dir()
                ]
        except zipfile.BadZipFile:
            return False
        # Unzip tools disagree on names that are not ASCII.
        wanted = {
            (path[-1], size)
            for path, size in members
            if path[-1].isascii() and not any(map(is_litter, path))
        }
        return bool(wanted) and wanted <= files

    def unpack(self, folder: Path) -> None:
        """Fill `folder`, unless it holds this very archive already."""
        stamp = str(draw(*((part.name, part.size, part.changed) for part in self.parts)))
        restore_folder(folder)
        if (folder / _STAMP).is_file() and (folder / _STAMP).read_text() == stamp:
            return
        try:
            with (
                replacing_folder(folder) as partial,
                progress(f"Unpacking {self.path.name}", None, "file") as bar,
            ):
                admit = _Guard(self.path, bar).admit
                if self.path.suffix.lower() == ".zip":
                    self._unzip(partial, admit)
                else:
                    self._untar(partial, admit)
                (partial / _STAMP).write_text(stamp)
        except tarfile.FilterError as error:
            raise DataError(
                f"{self.path} was not unpacked, because it is unsafe: {error}."
            ) from error
        except NotImplementedError as error:
            raise DataError(
                f"{self.path} cannot be unpacked ({error}). Unpack it and ingest the folder."
            ) from error
        except (
            OSError,
            EOFError,
            KeyError,
            zlib.error,
            lzma.LZMAError,
            tarfile.TarError,
            zipfile.BadZipFile,
        ) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            what = (
                "Download it again"
                if len(self.parts) == 1
                else f"Its last part here is {self.parts[-1].name}"
            )
            raise DataError(f"{self.path} is truncated or damaged ({error}). {what}.") from error

    def _unzip(self, folder: Path, admit: Callable[[str, int], None]) -> None:
        with zipfile.ZipFile(self.parts[0].path) as archive:
            for member in archive.infolist():
                if member.flag_bits & 1:
                    raise DataError(
                        f"{self.path} is password-protected. Unzip it yourself and ingest the folder."
                    )
                member.filename = member.filename.replace(
                    "\\", "/"
                )  # as some Windows tools write it
                admit(member.filename, member.file_size)
            archive.extractall(folder, archive.infolist())

    def _untar(self, folder: Path, admit: Callable[[str, int], None]) -> None:
        with ExitStack() as stack:
            joined = io.BufferedReader(
                _Joined(stack.enter_context(Path(part.path).open("rb")) for part in self.parts)
            )
            opener = next(
                (
                    open
                    for magic, open in _DECOMPRESSORS.items()
                    if joined.peek(6).startswith(magic)
                ),
                None,
            )
            stream = opener(joined) if opener else joined
            with tarfile.open(fileobj=stream, mode="r|", bufsize=tarfile.BLOCKSIZE) as archive:
                for member in archive:
                    admit(member.name, member.size)
                    archive.extract(member, folder, set_attrs=False, filter="data")
            # tarfile takes a cut between two members for the end, and stops before the compression's checksum.
            if not stream.read(2**20):
                raise EOFError("it ends without the closing blocks of a tar")


class _Guard:
    def __init__(self, archive: Path, bar: Any) -> None:
        self._archive, self._bar, self._bytes, self._members = archive, bar, 0, 0

    def admit(self, name: str, size: int) -> None:
        path = PureWindowsPath(name)  # knows both kinds of slash, and drives
        if path.anchor or ".." in path.parts:
            raise DataError(
                f'{self._archive} was not unpacked: its member "{name}" points outside its folder.'
            )
        self._bytes, self._members = self._bytes + size, self._members + 1
        if self._bytes > MAX_UNPACKED_BYTES or self._members > MAX_MEMBERS:
            raise DataError(
                f"{self._archive} holds more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB or {MAX_MEMBERS:,} files."
                " If you trust it, unpack it yourself and ingest the folder."
            )
        self._bar.update()


class _Joined(io.RawIOBase):
    """Several files read as one."""

    def __init__(self, files: Iterable[IO[bytes]]) -> None:
        self._files = iter(files)
        self._current = next(self._files, None)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._current:
            if data := self._current.read(len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            self._current = next(self._files, None)
        return 0


def was_unpacked(folder: Path) -> bool:
    return (folder / _STAMP).is_file()


def is_archive(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def archives_among(files: Iterable[File]) -> list[Archive]:
    """The archives, with parts such as `AFAD-Full.tar.xzaa` gathered. A whole archive stands for its own parts."""
    found: dict[Path, dict[str, File]] = defaultdict(dict)
    for file in files:
        if match := _NAME.fullmatch(file.name):
            found[Path(file.path).with_name(match["whole"])][(match["part"] or "").lower()] = file
    archives = []
    for path, parts in sorted(found.items()):
        order = (
            [""]
            if "" in parts
            else list(map("".join, product(ascii_lowercase, repeat=2)))[: len(parts)]
        )
        if absent := [letters for letters in order if letters not in parts]:
            raise DataError(f"{path}{absent[0]} is missing: the archive needs all its parts.")
        archives.append(Archive(path, tuple(parts[letters] for letters in order)))
    return archives
