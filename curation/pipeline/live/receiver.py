"""Taking a live stream's packets off the line as they come, and connecting again after a drop."""

import errno
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

import av

from curation.core.errors import DataError
from curation.pipeline.live.address import Address
from curation.pipeline.live.backlog import Backlog, Feed
from curation.pipeline.live.connection import (
    Connection,
    connect,
    has_timestamps,
    in_background,
    patience,
)
from curation.pipeline.live.timeline import Timeline
from curation.pipeline.video.damage import Gaps
from curation.pipeline.video.reader import Properties, cause_of, packets_of, picture_stream

log = logging.getLogger(__name__)

FIRST_PAUSE = 0.5  # seconds before connecting again; it doubles with each failure
_LONGEST_PAUSE = 30
_STEADY_SECONDS = 10  # after a connection that lasted this long, the pauses start short again
_RETRY_SECONDS = 0.005  # when a camera has no frame yet


class Receiver:
    """A thread that fills the backlog, so that no packets grow old on the line.

    A file of no stated size has the same headers as a camera, and its end looks like a lost
    connection. What tells them apart is that the file then starts over with the same packet.

    Attributes:
        backlog: The packets that have come and have not been taken.
        reconnections: How often the connection has been made again.
        has_ended: Whether it was such a file, and all of it has come.
        is_damaged: Whether the last connection showed a loss.
        failure: An error that ended the thread.
    """

    def __init__(self, address: Address, connection: Connection) -> None:
        self.backlog = Backlog()
        self.reconnections = 0
        self.has_ended = False
        self.is_damaged = False
        self.failure: Exception | None = None
        self._is_connected = True
        self._address = address
        self._file_start: bytes | None = None  # the first packet of what may have been a file
        self._closed = threading.Event()
        self._thread = in_background(lambda: self._run(connection))

    def close(self) -> None:
        self._closed.set()
        self.backlog.close()
        self._thread.join(1)  # on a stalled line, it ends by itself a little later

    def _run(self, connection: Connection | None) -> None:
        pause = FIRST_PAUSE
        try:
            while True:
                started = time.monotonic()
                cause = self._connect_and_receive(connection)
                connection = None
                if self._closed.is_set() or self.has_ended:
                    return
                if self._is_connected and time.monotonic() - started > _STEADY_SECONDS:
                    pause = FIRST_PAUSE
                self._is_connected = False
                log.warning("%s: %s. Trying again in %g s.", self._address.shown, cause, pause)
                if self._closed.wait(pause):
                    return
                pause = min(2 * pause, _LONGEST_PAUSE)
        except Exception as error:  # the reader would otherwise wait for ever
            self.failure = error

    def _connect_and_receive(self, connection: Connection | None) -> str:
        """Receive until the connection fails, and return the cause."""
        try:
            if connection is None:
                connection = connect(self._address)
            return self._receive(connection)
        except DataError as error:
            return str(error)
        except av.FFmpegError as error:
            return f"the connection was lost: {cause_of(error)}"
        finally:
            if connection is not None:
                with suppress(av.FFmpegError):
                    connection.container.close()

    def _receive(self, connection: Connection) -> str:
        container = connection.container
        stream = cast(av.VideoStream, picture_stream(container))
        feed = Feed(stream.codec_context, Properties.of(stream), has_timestamps(container))
        gaps = Gaps(stream, feed.properties.rate)
        first = None
        for packet in self._pictures(connection, stream):
            if first is None:
                first = bytes(packet)
                if first == self._file_start:
                    self.has_ended = True
                    break
                self._note_connected()
            gaps.add(packet)
            self.is_damaged = connection.is_damaged or gaps.show_a_loss
            self.backlog.add(packet, feed)
        if connection.playlist:
            return connection.playlist.failure or "the stream ended"
        if feed.has_timestamps and not self._address.device_format:
            self._file_start = first
        return "the stream ended"

    def _note_connected(self) -> None:
        self._file_start = None
        if not self._is_connected:
            self._is_connected = True
            self.reconnections += 1
            log.info("%s: connected again.", self._address.shown)

    def _pictures(self, connection: Connection, stream: av.VideoStream) -> Iterator[Any]:
        """This stream's packets, each when it is due."""
        # HLS sends a few seconds at once, so its packets are held back.
        schedule = Timeline() if connection.playlist else None
        last_picture = time.monotonic()
        for packet in _packets(connection):
            if self._closed.is_set():
                return
            if packet is None or packet.stream is not stream or not packet.size:
                if time.monotonic() - last_picture > patience(self._address):
                    raise DataError("no picture came in time")
                continue
            if schedule and packet.dts is not None:
                now = time.monotonic()
                due = schedule.place(float(packet.dts * packet.time_base), now)
                self._closed.wait(due - now)
            yield _copied(packet) if self._address.device_format else packet
            last_picture = time.monotonic()


def _packets(connection: Connection) -> Iterator[Any]:
    """Its packets, and None whenever it says to try again, as a Mac's camera does between two."""
    while True:
        try:
            yield from packets_of(connection.container)
            return
        except av.error.BlockingIOError:
            time.sleep(_RETRY_SECONDS)
            yield None
        except av.FFmpegError as error:
            if error.errno == errno.EIO:  # what FFmpeg makes of an end that HTTP did not announce
                return
            raise


def _copied(packet: Any) -> Any:
    """A camera's packet lies in the driver's memory, which is gone once the camera is closed."""
    copy = av.Packet(packet.size)
    copy.update(packet)
    copy.pts = packet.pts
    copy.time_base = packet.time_base
    copy.is_keyframe = packet.is_keyframe
    return copy
