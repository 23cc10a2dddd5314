"""The frames of a camera or a URL: the newest of a live stream, and all of a video with an end."""

import queue
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import cast

import av

from curation.core.errors import DataError
from curation.core.images import MAX_PIXELS
from curation.pipeline.live.address import Address
from curation.pipeline.live.connection import (
    Connection,
    bytes_at,
    connect,
    has_an_end,
    in_background,
    interruptibly,
    outruns_the_clock,
    patience,
)
from curation.pipeline.live.receiver import Arrival, Feed, Receiver, Timeline
from curation.pipeline.video.damage import is_mp4
from curation.pipeline.video.display import Screen
from curation.pipeline.video.reader import Frame, Properties, Video, picture_stream

_TICK = Fraction(1, 1000)  # seconds; a live stream's times are multiples of it
_MAX_CATCHING_UP = 1  # seconds of decoding; then a frame is given although newer ones wait
_READ_AHEAD = 4  # frames of a video with an end


class LiveStream:
    """A stream without an end. Its times count from its first frame, and run on through a drop."""

    length = None
    fault = None
    has_ended = False

    def __init__(self, address: Address, connection: Connection) -> None:
        stream = cast(av.VideoStream, picture_stream(connection.container))
        self.properties = replace(Properties.of(stream), time_base=_TICK)
        self._receiver = Receiver(address, connection)
        self._feed: Feed | None = None
        self._screen = Screen(self.properties.pixel_shape)
        self._timeline = Timeline()
        self._decoded: deque[tuple[av.VideoFrame, Arrival]] = deque()
        self._start: float | None = None  # by `time.monotonic`
        self._last_time = -_TICK
        self._given = 0

    @property
    def dropped(self) -> int:
        """How many frames were received and not given."""
        return self._receiver.received - self._given

    @property
    def reconnections(self) -> int:
        return self._receiver.reconnections

    @property
    def now(self) -> float:
        """The time that a frame would have if it came now."""
        return 0 if self._start is None else time.monotonic() - self._start

    def clock_of(self, frame: Frame) -> str | None:
        """When the frame was taken, by this machine's clock."""
        taken = datetime.now(UTC) - timedelta(seconds=self.now - float(frame.time))
        return taken.isoformat(timespec="milliseconds")

    def next_frame(self, timeout: float) -> Frame | None:
        """The oldest frame that is not late, or None if none comes within so many seconds."""
        started = time.monotonic()
        while True:
            while self._decoded:
                decoded, arrival = self._decoded.popleft()
                moment = self._moment_of(decoded, arrival)
                may_skip = time.monotonic() - started < _MAX_CATCHING_UP
                if not (arrival.is_late and self._receiver.has_more and may_skip):
                    return self._give(decoded, moment)
            time_left = started + timeout - time.monotonic()
            is_overdue = time_left < -_MAX_CATCHING_UP  # packets come, and none can be decoded
            next_arrival = None if is_overdue else self._receiver.take(max(time_left, 0))
            if next_arrival is None:
                return None
            self._decode(next_arrival)

    def close(self) -> None:
        self._receiver.close()

    def _decode(self, arrival: Arrival) -> None:
        if arrival.feed is not self._feed:
            self._feed = arrival.feed
            self._screen = Screen(arrival.feed.properties.pixel_shape)
            self._timeline = Timeline()
        with suppress(av.FFmpegError):  # damage on the line; the frame counts as dropped
            for decoded in arrival.feed.decoder.decode(arrival.packet):
                if decoded.width * decoded.height > MAX_PIXELS:
                    raise DataError(f"its frames have more than {MAX_PIXELS:,} pixels")
                self._decoded.append((decoded, arrival))

    def _moment_of(self, decoded: av.VideoFrame, arrival: Arrival) -> float:
        if decoded.pts is None or not arrival.feed.has_timestamps:
            return arrival.time
        timestamp = float(decoded.pts * arrival.feed.properties.time_base)
        return self._timeline.place(timestamp, arrival.time)

    def _give(self, decoded: av.VideoFrame, moment: float) -> Frame:
        if self._start is None:
            self._start = moment
        ticks = round((moment - self._start) / _TICK)
        self._last_time = max(ticks * _TICK, self._last_time + _TICK)
        self._given += 1
        return Frame(self._screen.show(decoded), self._last_time)


class RemoteVideo:
    """A video with an end. A thread reads it, so that a slow server keeps no Ctrl-C waiting."""

    dropped = 0
    reconnections = 0

    def __init__(self, address: Address, connection: Connection) -> None:
        self._address = address
        self._is_mp4 = is_mp4(connection.container)
        self._playlist = connection.playlist
        self._video = Video(connection.container, connection.read_ahead, connection.is_damaged)
        self.properties = self._video.properties
        self.length = self._video.length
        self.fault: str | None = None
        self.has_ended = False
        self.now = 0.0
        self._frames: queue.Queue[Frame | Exception | None] = queue.Queue(_READ_AHEAD)
        self._closed = threading.Event()
        self._thread = in_background(self._run)

    def clock_of(self, frame: Frame) -> str | None:
        return None

    def next_frame(self, timeout: float) -> Frame | None:
        """The next frame, or None if it does not come within so many seconds or there is none."""
        try:
            frame = self._frames.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(frame, Exception):
            raise frame
        if frame is None:
            self.has_ended = True
            self.fault = self._video.fault
            if self._playlist and self._playlist.failure:
                self.fault = f"a part of it is missing: {self._playlist.failure}"
        else:
            self.now = float(frame.time)
        return frame

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)

    def _run(self) -> None:
        try:
            for frame in self._read():
                if not self._put(frame):
                    return
            self._put(None)
        except Exception as error:
            self._put(error)

    def _read(self) -> Iterator[Frame]:
        is_empty = True
        for frame in self._video:
            is_empty = False
            yield frame
        # Most MP4 files have their index at the end, and not every server can go back from there.
        if is_empty and self._is_mp4:
            yield from self._read_downloaded()

    def _read_downloaded(self) -> Iterator[Frame]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "video.mp4")
            with path.open("wb") as file:
                for piece in bytes_at(self._address):
                    if self._closed.is_set():
                        return
                    file.write(piece)
            self._video = Video(path)
            yield from self._video

    def _put(self, frame: Frame | Exception | None) -> bool:
        """False if nobody reads any more."""
        while not self._closed.is_set():
            with suppress(queue.Full):
                self._frames.put(frame, timeout=0.1)
                return True
        return False


Stream = LiveStream | RemoteVideo


@contextmanager
def open_stream(address: Address) -> Iterator[tuple[Stream, Frame]]:
    """Yield the stream and its first frame. If the first connection fails, no other is tried."""
    with ExitStack() as opened:
        try:
            stream = _stream_at(address)
            opened.callback(stream.close)
            first = _first_frame(stream, 2 * patience(address))
        except DataError as error:
            raise DataError(f"{address.shown} cannot be read: {error}.") from None
        yield stream, first


def _stream_at(address: Address) -> Stream:
    asked_at = time.monotonic()
    connection = interruptibly(lambda: connect(address))
    if address.device_format:
        return LiveStream(address, connection)
    if has_an_end(connection.container):
        return RemoteVideo(address, connection)
    if interruptibly(lambda: outruns_the_clock(connection, asked_at)):
        return RemoteVideo(address, connection)
    return LiveStream(address, connection)


def _first_frame(stream: Stream, seconds: float) -> Frame:
    """A live stream may take a while to its first key frame. A video's own reading times out."""
    deadline = time.monotonic() + seconds
    while not stream.has_ended and (isinstance(stream, RemoteVideo) or time.monotonic() < deadline):
        frame = stream.next_frame(0.2)
        if frame:
            return frame
    raise DataError(stream.fault or "it sends no frame that can be decoded")
