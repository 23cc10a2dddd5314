"""Signs that a video has lost frames. FFmpeg's readers skip what is damaged, and raise no error."""

import os
import re
import struct
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, Any

import av
import av.logging

_ASF_FILE_PROPERTIES = uuid.UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_ASF_LAYOUT = struct.Struct("<56xQ24xII")  # in those: the number of packets, flags, a packet's size
_ASF_BROADCAST = 1  # a flag; the number was not known when the header was written
_ASF_DATA_HEADER = 50  # bytes
_ASF_LONGEST_HEADER = 1 << 20  # bytes
_ASF_ERROR_CORRECTION = b"\x82\0\0"
_ASF_ENDINGS = (  # what may follow the last packet
    uuid.UUID("33000890-e5b1-11cf-89f4-00a0c90349cb").bytes_le,  # a simple index
    uuid.UUID("d6e229d3-35da-11d1-9034-00a0c90349be").bytes_le,  # an index
    b"$E",  # the end of a stream
)
_ASF_LOSS = "freeing incomplete packet"  # FFmpeg logs this one as a mere warning
_AVI_CHUNK_HEADER = 8  # bytes
_AVI_UNKNOWN_SIZE = b"\xff" * 4
_AVI_UNKNOWN_LENGTH = 1 << 30  # frames; FFmpeg states it where it cannot go back to the header
_MATROSKA_SEGMENT = 0x8538067  # the element that holds all but the header
_TS_SYNC = b"G"  # each packet's first byte
_TS_PACKET = 188  # bytes
_TS_STRIDES = (188, 192, 204)  # from one packet to the next; some add a time or a checksum
_TS_PACKETS_A_READ = 4096
_LONGEST_STEP = 1.5  # frames, between two timestamps without a gap


@contextmanager
def complaints() -> Iterator[set[str]]:
    """A set that gets the names of FFmpeg's parts that logged an error in the block."""
    names: set[str] = set()
    level = av.logging.get_level()
    skips_repeated = av.logging.get_skip_repeated()
    # The outer capture keeps what other threads log meanwhile from being printed.
    with av.logging.Capture(local=False), av.logging.Capture() as logs:
        av.logging.set_level(av.logging.WARNING)
        av.logging.set_skip_repeated(False)
        try:
            yield names
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skips_repeated)
    for severity, name, message in logs:
        if severity <= av.logging.ERROR or message.startswith(_ASF_LOSS):
            names.add(name)


def skipped_while_opening(container: av.container.InputContainer, complainers: set[str]) -> bool:
    """FFmpeg reads the first seconds as it opens a file. Of an MP4, it reads the tags instead."""
    return container.format.name in complainers and not is_mp4(container)


def is_mp4(container: av.container.InputContainer) -> bool:
    return "mp4" in container.format.name.split(",")


def stated_frames(stream: av.VideoStream) -> int:
    """How many the header promises, or 0 if it does not say."""
    return 0 if stream.frames == _AVI_UNKNOWN_LENGTH else stream.frames


def has_broken_structure(path: Path, container: av.container.InputContainer) -> bool:
    """Whether a file holds less than its header says, or its pieces do not join up to its end."""
    format = container.format.name
    if format == "flv":
        stated = container.metadata.get("filesize", "")
        return stated.isdecimal() and path.stat().st_size < int(stated)
    with path.open("rb") as file:
        if format == "avi":
            return _has_broken_chunk(file)
        if format == "mpegts":
            return _has_broken_ts_packet(file)
        if format.startswith("matroska"):
            return _has_broken_element(file)
        return format == "asf" and _lacks_asf_packets(file)


def _has_broken_chunk(file: IO[bytes]) -> bool:
    """Each has a name and states its size, but for the lists of an AVI that went to a pipe."""
    end = file.seek(0, os.SEEK_END)
    file.seek(0)
    while header := file.read(_AVI_CHUNK_HEADER):
        name, stated = header[:4], header[4:]
        size = len(b"movi") if stated == _AVI_UNKNOWN_SIZE else int.from_bytes(stated, "little")
        if not re.fullmatch(rb"[\w ]{4}", name) or len(stated) < 4 or file.tell() + size > end:
            return True
        if name == b"RIFF" and stated != _AVI_UNKNOWN_SIZE:
            break
        file.seek(size + size % 2, os.SEEK_CUR)
    return False


def _has_broken_ts_packet(file: IO[bytes]) -> bool:
    """A recording may begin anywhere. From its first packets on, each must follow the last."""
    head = file.read(_TS_PACKET * _TS_PACKETS_A_READ)
    for stride in _TS_STRIDES:
        first = re.search(b"(%b.{%d}){4}" % (_TS_SYNC, stride - 1), head, re.DOTALL)
        if first:
            rest = (file.seek(0, os.SEEK_END) - first.start()) % stride
            file.seek(first.start())
            pieces = iter(partial(file.read, stride * _TS_PACKETS_A_READ), b"")
            is_out_of_step = any(piece[::stride].strip(_TS_SYNC) for piece in pieces)
            return is_out_of_step or 0 < rest < _TS_PACKET
    return False


def _has_broken_element(file: IO[bytes]) -> bool:
    """Each element states its size, but for those that hold others and were written live."""
    end = file.seek(0, os.SEEK_END)
    file.seek(0)
    while file.tell() < end:
        try:
            name = _matroska_number(file)
            size = _matroska_number(file)
        except ValueError:
            return True
        if size is not None and file.tell() + size > end:
            return True
        if size is not None and name == _MATROSKA_SEGMENT:
            break
        file.seek(size or 0, os.SEEK_CUR)
    return False


def _matroska_number(file: IO[bytes]) -> int | None:
    """Its leading zeros count its further bytes. All ones mean that it is not known."""
    first = file.read(1)
    length = 9 - int.from_bytes(first).bit_length()
    stored = first + file.read(length - 1)
    if length > 8 or len(stored) < length:
        raise ValueError("no number")
    all_ones = (1 << 7 * length) - 1
    number = int.from_bytes(stored) & all_ones
    return None if number == all_ones else number


def _lacks_asf_packets(file: IO[bytes]) -> bool:
    """Its packets have one size. None begins with zeros, and all or none with error correction."""
    header = file.read(_ASF_LONGEST_HEADER)
    start = header.find(_ASF_FILE_PROPERTIES)
    if not 0 <= start <= len(header) - _ASF_LAYOUT.size:
        return False
    packets, flags, size = _ASF_LAYOUT.unpack_from(header, start)
    is_streamed = flags & _ASF_BROADCAST
    header_size = int.from_bytes(header[16:24], "little")
    file.seek(min(header_size + _ASF_DATA_HEADER, file.seek(0, os.SEEK_END)))
    beginnings = set()
    for _ in count() if is_streamed else range(packets):
        packet = file.read(size)
        if is_streamed and (not packet or packet.startswith(_ASF_ENDINGS)):
            break
        beginnings.add(packet.startswith(_ASF_ERROR_CORRECTION))
        if len(packet) < size or not any(packet[:2]) or len(beginnings) > 1:
            return True
    return False


class Gaps:
    """MPEG-TS marks a packet that does not follow on from the last, also where files were joined.

    A camera may pause, so a gap in the timestamps is no loss either. The two together are one.
    """

    def __init__(self, stream: av.VideoStream, rate: Fraction) -> None:
        self._stream = stream
        self._longest_step = _LONGEST_STEP / rate
        self._last_time: float | None = None
        self._has_mark = False
        self._has_gap = False

    def add(self, packet: Any) -> None:
        self._has_mark |= packet.is_corrupt
        if packet.stream is self._stream and packet.dts is not None:
            time = float(packet.dts * packet.time_base)
            if self._last_time is not None:
                self._has_gap |= time - self._last_time > self._longest_step
            self._last_time = time

    @property
    def show_a_loss(self) -> bool:
        return self._has_mark and self._has_gap


class AviFrames:
    """AVI has no timestamps. FFmpeg counts the frames that it finds, so a loss leaves no gap."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._index = stream.index_entries
        self._listed = len(self._index)  # FFmpeg adds to it as it reads
        self._stated = stated_frames(stream)  # with the empty ones, which only let time pass
        self._next_entry = 0
        self._found = 0
        self._last_stamp = 0
        self._longest_step = 0

    def place(self, packet: Any) -> bool:
        """Give the next packet its time by the index. True if frames before it are lost."""
        self._found += 1
        start = (packet.pos or 0) - _AVI_CHUNK_HEADER
        expected = self._next_entry
        while self._next_entry < self._listed and self._index[self._next_entry].pos <= start:
            entry = self._index[self._next_entry]
            self._next_entry += 1
            if entry.pos == start and packet.dts is not None:
                if packet.pts is not None:
                    packet.pts += entry.timestamp - packet.dts
                packet.dts = entry.timestamp
        stamp = packet.dts or 0
        self._longest_step = max(self._longest_step, stamp - self._last_stamp)
        self._last_stamp = stamp
        return self._next_entry > expected + 1

    @property
    def are_too_few(self) -> bool:
        """Once all are read: by the index, or by the header, since the index may be gone too."""
        lacks_its_end = 0 < 2 * self._longest_step < self._stated - self._last_stamp
        return self._found < self._listed or lacks_its_end
