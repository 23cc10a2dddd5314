"""Opening a camera or a URL with FFmpeg, and telling a live stream from a video with an end."""

import atexit
import errno
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar, cast
from weakref import WeakSet

import av
import av.logging

from curation.core.errors import DataError
from curation.core.images import MAX_PIXELS
from curation.pipeline.live.address import SCHEMES, Address
from curation.pipeline.live.hls import REFUSED, Playlist
from curation.pipeline.video.damage import complaints, is_mp4, skipped_while_opening
from curation.pipeline.video.reader import (
    ANY_TITLE,
    FORMATS,
    cause_of,
    picture_stream,
)

Container = av.container.InputContainer
Result = TypeVar("Result")

STALL_SECONDS = 10.0  # without a picture; then the connection is given up

_PLAYLIST_PATIENCE = 3  # times as long, since HLS sends a few seconds at once
_OPTIONS = {
    # A server cannot name a file on this machine.
    "protocol_whitelist": ",".join([*SCHEMES, "tls", "rtp", "crypto", "httpproxy"]),
    "format_whitelist": ",".join([FORMATS, "rtsp", "jpeg_pipe"]),
    "rtsp_flags": "prefer_tcp",  # UDP loses packets whenever the machine is busy
    "allowed_media_types": "video",
    # By default, FFmpeg studies several seconds of a stream before it gives the first frame.
    "analyzeduration": str(av.time_base // 2),
    "fpsprobesize": "0",
    "max_pixels": str(MAX_PIXELS),
}
_PLAYLIST_OPTIONS = {
    "format_whitelist": ",".join([FORMATS, "hls", "aac"]),
    # Both take FFmpeg's own connections.
    "http_persistent": "0",
    "http_multiple": "0",
}
_CAMERA_OPTIONS = {"avfoundation": {"framerate": "30"}}  # no Mac's camera has its default, 29.97
_NO_TIMESTAMPS = 0x80  # FFmpeg's flag for a format that has none

_threads: WeakSet[threading.Thread] = WeakSet()


@dataclass
class Connection:
    """An open stream.

    Attributes:
        container: FFmpeg's, with a stream of pictures.
        playlist: What fetches its segments, if it has any.
        is_damaged: Whether FFmpeg skipped damage as it opened it.
    """

    container: Container
    playlist: Playlist | None = None
    is_damaged: bool = False


class _NoVideoError(DataError):
    """What the server sends is in none of the formats that were allowed."""


def connect(address: Address) -> Connection:
    av.logging.set_level(None)  # FFmpeg's messages hold the URL
    if address.device_format:
        options = _CAMERA_OPTIONS.get(address.device_format, {})
        return Connection(_open(address, address.device_format, options))
    # Where the name tells of a playlist, FFmpeg is not asked first: a URL may work only once.
    if _names_a_playlist(address) and (connection := _connect_to_playlist(address)):
        return connection
    try:
        with complaints() as complainers:
            container = _open(address, None, _OPTIONS | address.trust.ffmpeg_options())
        return Connection(container, is_damaged=skipped_while_opening(container, complainers))
    except _NoVideoError:  # FFmpeg is not allowed to follow a playlist by itself
        if connection := _connect_to_playlist(address):
            return connection
        raise


def _connect_to_playlist(address: Address) -> Connection | None:
    """To the best variant that has a picture. None if this is no playlist."""
    if not address.target.startswith("http"):
        return None
    playlist = Playlist(address.trust, STALL_SECONDS)
    options = _OPTIONS | _PLAYLIST_OPTIONS
    causes = []
    for variant in playlist.variants(address.target):
        playlist.failure = None
        try:
            listed = replace(address, target=playlist.located(variant))
            return Connection(_open(listed, "hls", options, playlist), playlist)
        except DataError as error:
            causes.append(playlist.failure or str(error))
    if causes:
        raise DataError(causes[0])
    return None


def _names_a_playlist(address: Address) -> bool:
    return ".m3u8" in address.target


def bytes_at(address: Address) -> Iterator[bytes]:
    """The file behind a URL, piece by piece, as far as it comes."""
    options = _OPTIONS | address.trust.ffmpeg_options() | {"format_whitelist": "data"}
    with _open(address, "data", options) as container, suppress(av.FFmpegError):
        yield from map(bytes, container.demux())


def patience(address: Address) -> float:
    """How many seconds without a picture are a stall."""
    return STALL_SECONDS * _PLAYLIST_PATIENCE if _names_a_playlist(address) else STALL_SECONDS


def has_an_end(container: Container) -> bool:
    """Whether the server says how long its video is."""
    format = container.format.name
    if format in ("hls", "rtsp"):
        return bool(container.duration)
    if format == "mpjpeg":  # some cameras state a made-up size
        return False
    if (container.size or 0) > 0:
        return True
    if is_mp4(container):  # a live one has the duration of its first fragments
        return any(stream.frames for stream in container.streams.video)
    return bool(container.duration)


def has_timestamps(container: Container) -> bool:
    """FFmpeg makes some up for Motion JPEG and raw streams, at 25 frames a second."""
    is_raw = container.format.flags & _NO_TIMESTAMPS
    return not is_raw and container.format.name not in ("mpjpeg", "jpeg_pipe")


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


def _open(
    address: Address, format: str | None, options: dict[str, str], playlist: Playlist | None = None
) -> Container:
    settings = {"timeout": patience(address), **ANY_TITLE}
    if playlist:
        settings["io_open"] = playlist.open
    try:
        container = cast(Container, av.open(address.target, "r", format, options, **settings))
    except av.FFmpegError as error:
        refusal = _in_words(error, address)
    else:
        if format == "data" or picture_stream(container):
            return container
        container.close()
        refusal = DataError("it has no picture")
    raise refusal  # out here, it is not chained to FFmpeg's error, which holds the URL


def _in_words(error: av.FFmpegError, address: Address) -> DataError:
    if address.device_format and isinstance(error, FileNotFoundError):
        return DataError(
            "there is no such camera, and no file or folder with its number as the name"
        )
    if isinstance(error, av.error.HTTPUnauthorizedError | av.error.HTTPForbiddenError):
        return DataError(REFUSED)
    if isinstance(error, av.error.InvalidDataError | av.error.ArgumentError):
        return _NoVideoError(f"it sends no video that curate reads ({error.strerror})")
    objection = None
    if error.errno == errno.EIO:
        objection = address.trust.objection_to(address.shown, STALL_SECONDS)
    return DataError(objection or cause_of(error))
