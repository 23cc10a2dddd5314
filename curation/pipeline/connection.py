"""Opening a camera or a URL with FFmpeg, and telling a live stream from a video with an end."""

import atexit
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast
from weakref import WeakSet

import av
import av.logging

from curation.core.errors import DataError
from curation.core.images import MAX_PIXELS
from curation.pipeline.address import SCHEMES, Address
from curation.pipeline.video import ANY_TITLE, FORMATS, cause_of, picture_stream

Connection = av.container.InputContainer
Result = TypeVar("Result")

STALL_SECONDS = 10.0  # without a picture; then the connection is given up

_PLAYLIST_PATIENCE = 3  # times as long, since HLS sends a few seconds at once
_OPTIONS = {
    # A server's playlist cannot name a file on this machine.
    "protocol_whitelist": ",".join([*SCHEMES, "tls", "rtp", "crypto", "httpproxy"]),
    "format_whitelist": ",".join([FORMATS, "hls", "rtsp", "aac", "webvtt", "jpeg_pipe"]),
    "rtsp_flags": "prefer_tcp",  # UDP loses packets whenever the machine is busy
    "allowed_media_types": "video",
    # By default, FFmpeg studies several seconds of a stream before it gives the first frame.
    "analyzeduration": str(av.time_base // 2),
    "fpsprobesize": "0",
    "max_pixels": str(MAX_PIXELS),
}
_CAMERA_OPTIONS = {"avfoundation": {"framerate": "30"}}  # no Mac's camera has its default, 29.97
_NO_TIMESTAMPS = 0x80  # FFmpeg's flag for a format that has none

_DOWNLOAD_PACE = 4  # times as fast as it plays
_LONGEST_BURST = 30  # seconds of video; a live server may begin with its last few at once
_LONGEST_STEP = 5  # seconds between two timestamps; over more, they have jumped
_BUFFER_SECONDS = 0.1  # to take the packets that came while the connection was opened

_threads: WeakSet[threading.Thread] = WeakSet()


def connect(address: Address) -> Connection:
    """A connection that has a stream of pictures."""
    options = _OPTIONS
    if address.device_format:
        options = _CAMERA_OPTIONS.get(address.device_format, {})
    connection = _open(address, address.device_format, options)
    if picture_stream(connection) is None:
        connection.close()
        raise DataError("it has no picture")
    return connection


def bytes_at(address: Address) -> Iterator[bytes]:
    """The file behind a URL, piece by piece, as far as it comes."""
    options = _OPTIONS | {"format_whitelist": "data"}
    with _open(address, "data", options) as connection, suppress(av.FFmpegError):
        yield from map(bytes, connection.demux())


def patience(address: Address) -> float:
    """How many seconds without a picture are a stall."""
    is_playlist = ".m3u8" in address.target
    return STALL_SECONDS * _PLAYLIST_PATIENCE if is_playlist else STALL_SECONDS


def has_an_end(connection: Connection) -> bool:
    """Whether the server says how long its video is."""
    format = connection.format.name
    if format in ("hls", "rtsp"):
        return bool(connection.duration)
    if format == "mpjpeg":  # some cameras state a made-up size
        return False
    if (connection.size or 0) > 0:
        return True
    if is_mp4(connection):  # a live one has the duration of its first fragments
        return any(stream.frames for stream in connection.streams.video)
    return bool(connection.duration)


def has_timestamps(connection: Connection) -> bool:
    """FFmpeg makes some up for Motion JPEG and raw streams, at 25 frames a second."""
    is_raw = connection.format.flags & _NO_TIMESTAMPS
    return not is_raw and connection.format.name not in ("mpjpeg", "jpeg_pipe")


class Opening(NamedTuple):
    """A connection's first packets, and what their pace says."""

    packets: list[Any]
    is_download: bool


def read_opening(connection: Connection, asked_at: float) -> Opening:
    """Where the server states no length, a file still comes much faster than it plays.

    Args:
        connection: One from which no packet has been read.
        asked_at: When the server was asked, by `time.monotonic`.
    """
    packets: list[Any] = []
    if connection.format.name in ("hls", "rtsp") or not has_timestamps(connection):
        return Opening(packets, is_download=False)
    stream = picture_stream(connection)
    buffer_read_at = time.monotonic() + _BUFFER_SECONDS
    played = 0.0  # seconds
    last_stamp = None

    def is_fast() -> bool:
        return played > _DOWNLOAD_PACE * (time.monotonic() - asked_at)

    with suppress(av.FFmpegError):  # the next reader meets it again
        for packet in connection.demux():
            if packet.size:
                packets.append(packet)
            if packet.stream is stream and packet.dts is not None:
                stamp = float(packet.dts * packet.time_base)
                if last_stamp is not None and 0 < stamp - last_stamp <= _LONGEST_STEP:
                    played += stamp - last_stamp
                last_stamp = stamp
            if played > _LONGEST_BURST or (time.monotonic() > buffer_read_at and not is_fast()):
                break
    return Opening(packets, is_download=is_fast())


def is_mp4(connection: Connection) -> bool:
    return "mp4" in connection.format.name.split(",")


def in_background(work: Callable[[], None]) -> threading.Thread:
    """Start a thread that may wait inside FFmpeg."""
    thread = threading.Thread(target=work, daemon=True)
    _threads.add(thread)
    thread.start()
    return thread


@atexit.register
def _wait_for_background() -> None:
    """A wait inside FFmpeg cannot be cut short, and it crashes once Python has been shut down."""
    for thread in list(_threads):
        thread.join(_PLAYLIST_PATIENCE * STALL_SECONDS + 1)


def interruptibly(call: Callable[[], Result]) -> Result:
    """The call's result. Python answers no Ctrl-C while its main thread waits inside FFmpeg."""
    result: Future[Result] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    in_background(run)
    while not result.done():
        wait([result], timeout=0.2)  # Windows lets no Ctrl-C into a wait without an end
    return result.result()


def _open(address: Address, format: str | None, options: dict[str, str]) -> Connection:
    av.logging.set_level(None)  # FFmpeg's messages hold the URL
    try:
        opened = av.open(
            address.target, "r", format, options, timeout=patience(address), **ANY_TITLE
        )
        return cast(Connection, opened)
    except av.FFmpegError as error:
        cause = _in_words(error, address)
    raise DataError(cause)  # out here, it is not chained to FFmpeg's error, which holds the URL


def _in_words(error: av.FFmpegError, address: Address) -> str:
    if address.device_format and isinstance(error, FileNotFoundError):
        return "there is no such camera, and no file or folder with its number as the name"
    if isinstance(error, av.error.HTTPUnauthorizedError | av.error.HTTPForbiddenError):
        return "the server refuses the user or the password"
    if isinstance(error, av.error.InvalidDataError | av.error.ArgumentError):
        return f"it sends no video that curate reads ({error.strerror})"
    return cause_of(error)
