"""Taking a live stream's packets off the line as they come, and connecting again after a drop."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, cast

import av

from curation.core.errors import DataError
from curation.pipeline.live.address import Address
from curation.pipeline.live.connection import (
    Connection,
    connect,
    has_timestamps,
    in_background,
    patience,
)
from curation.pipeline.video.reader import Properties, cause_of, packets_of, picture_stream

log = logging.getLogger(__name__)

LATE_SECONDS = 0.5  # a packet that has waited this long gives way to newer ones
FIRST_PAUSE = 0.5  # seconds before connecting again; it doubles with each failure
_LONGEST_PAUSE = 30
_STEADY_SECONDS = 10  # after a connection that lasted this long, the pauses start short again
_MAX_WAITING = 1000  # packets, for a stream that sends hardly any key frames
_RETRY_SECONDS = 0.005  # when a camera has no frame yet
_MAX_DRIFT = 5  # seconds; timestamps that are further off this machine's clock have jumped


class Timeline:
    """Puts one connection's timestamps on this machine's clock."""

    def __init__(self) -> None:
        self._offset: float | None = None

    def place(self, timestamp: float, now: float) -> float:
        """The moment of a frame that has this timestamp, in seconds, and is seen now."""
        if self._offset is None or abs(timestamp + self._offset - now) > _MAX_DRIFT:
            self._offset = now - timestamp
        return timestamp + self._offset


class Feed(NamedTuple):
    """What it takes to decode the packets of one connection."""

    decoder: av.VideoCodecContext
    properties: Properties
    has_timestamps: bool


class Arrival(NamedTuple):
    packet: Any
    time: float  # by `time.monotonic`
    feed: Feed

    @property
    def is_late(self) -> bool:
        return time.monotonic() - self.time > LATE_SECONDS


class Receiver:
    """A thread that never waits for its reader, so that no backlog builds up on the line.

    Attributes:
        received: The number of packets so far, each of which is a frame.
        reconnections: How often the connection has been made again.
    """

    def __init__(self, address: Address, connection: Connection) -> None:
        self.received = 0
        self.reconnections = 0
        self._is_connected = True
        self._address = address
        self._waiting: deque[Arrival] = deque()
        self._needs_key_frame = False
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._failure: Exception | None = None
        self._thread = in_background(lambda: self._run(connection))

    @property
    def has_more(self) -> bool:
        return bool(self._waiting)

    def take(self, timeout: float) -> Arrival | None:
        """The oldest packet that waits, or None if none comes within so many seconds."""
        if self._failure:
            raise self._failure
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, timeout):
                return None
            return self._waiting.popleft()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)  # on a stalled line, it ends by itself a little later

    def _run(self, connection: Connection | None) -> None:
        pause = FIRST_PAUSE
        try:
            while True:
                started = time.monotonic()
                cause = self._connect_and_receive(connection)
                connection = None
                if self._closed.is_set():
                    return
                if self._is_connected and time.monotonic() - started > _STEADY_SECONDS:
                    pause = FIRST_PAUSE
                self._is_connected = False
                log.warning("%s: %s. Trying again in %g s.", self._address.shown, cause, pause)
                if self._closed.wait(pause):
                    return
                pause = min(2 * pause, _LONGEST_PAUSE)
        except Exception as error:  # the reader would otherwise wait for ever
            self._failure = error

    def _connect_and_receive(self, connection: Connection | None) -> str:
        """Receive until the connection fails, and return the cause."""
        try:
            if connection is None:
                connection = connect(self._address)
                self.reconnections += 1
                self._is_connected = True
                log.info("%s: connected again.", self._address.shown)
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
        # HLS sends a few seconds at once, so its packets are held back until they are due.
        schedule = Timeline() if connection.playlist else None
        last_picture = time.monotonic()
        for packet in _packets(connection):
            if self._closed.is_set():
                break
            if packet is None or packet.stream is not stream or not packet.size:
                if time.monotonic() - last_picture > patience(self._address):
                    return "no picture came in time"
                continue
            if schedule and packet.dts is not None:
                now = time.monotonic()
                due = schedule.place(float(packet.dts * packet.time_base), now)
                self._closed.wait(due - now)
            if self._address.device_format:
                packet = _copied(packet)
            last_picture = time.monotonic()
            self._add(Arrival(packet, last_picture, feed))
        return (connection.playlist and connection.playlist.failure) or "the stream ended"

    def _add(self, arrival: Arrival) -> None:
        """Decoding can only go on from a key frame, so packets are dropped up to one."""
        with self._changed:
            self.received += 1
            if arrival.packet.is_keyframe:
                self._needs_key_frame = False
                if self._waiting and self._waiting[0].is_late:
                    self._waiting.clear()
            elif len(self._waiting) >= _MAX_WAITING:
                self._needs_key_frame = True
            if not self._needs_key_frame:
                self._waiting.append(arrival)
                self._changed.notify()


def _packets(connection: Connection) -> Iterator[Any]:
    """Its packets, and None whenever it says to try again, as a Mac's camera does between two."""
    yield from connection.read_ahead
    connection.read_ahead.clear()
    while True:
        try:
            yield from packets_of(connection.container)
            return
        except av.error.BlockingIOError:
            time.sleep(_RETRY_SECONDS)
            yield None


def _copied(packet: Any) -> Any:
    """A camera's packet lies in the driver's memory, which is gone once the camera is closed."""
    copy = av.Packet(packet.size)
    copy.update(packet)
    copy.pts = packet.pts
    copy.time_base = packet.time_base
    copy.is_keyframe = packet.is_keyframe
    return copy
