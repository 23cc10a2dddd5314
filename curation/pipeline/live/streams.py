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
from curation.pipeline.live.backlog import Arrival
from curation.pipeline.live.connection import (
    Connection,
    bytes_at,
    connect,
    has_an_end,
    in_background,
    interruptibly,
    patience,
)
from curation.pipeline.live.receiver import Receiver
from curation.pipeline.live.timeline import Timeline
from curation.pipeline.video.damage import is_mp4
from curation.pipeline.video.display import Screen
from curation.pipeline.video.reader import Frame, Properties, Video, picture_stream

_TICK = Fraction(1, 1000)  # seconds; a live stream's times are multiples of it
_MAX_CATCHING_UP = 1  # seconds of decoding; then a frame is given although newer ones wait
_READ_AHEAD = 4  # frames of a video with an end


class LiveStream:
    """A stream of no stated end. Its times count from its first frame, and run through a drop."""

    length = None

    def __init__(self, address: Address, connection: Connection) -> None:
        stream = cast(av.VideoStream, picture_stream(connection.container))
        self.properties = replace(Properties.of(stream), time_base=_TICK)
        self.has_ended = False
        self._receiver = Receiver(address, connection)
        self._backlog = self._receiver.backlog
        self._last: Arrival | None = None
        self._screen = Screen(self.properties.pixel_shape)
        self._timeline = Timeline()
        self._decoded: deque[tuple[av.VideoFrame, Arrival]] = deque()
        self._start: float | None = None  # by the backlog's clock
        self._last_time = -_TICK
        self._given = 0

    @property
    def dropped(self) -> int:
        """How many frames were received and not given."""
        return self._backlog.received - self._given

    @property
    def fault(self) -> str | None:
        """Only of one that turns out to be a file. A camera is expected to lose frames."""
        if self.has_ended and (self.dropped or self._receiver.is_damaged):
            return f"frames were lost or dropped; the other {self._given:,} were used"
        return None

    @property
    def reconnections(self) -> int:
        return self._receiver.reconnections

    @property
    def now(self) -> float:
        """The time that a frame would have if it came now."""
        if self._start is None:
            return 0
        return max(self._backlog.now - self._start, float(self._last_time))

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
                if not (may_skip and self._backlog.is_late(arrival)):
                    return self._give(decoded, moment)
            time_left = started + timeout - time.monotonic()
            is_overdue = time_left < -_MAX_CATCHING_UP  # packets come, and none can be decoded
            if self._receiver.failure:
                raise self._receiver.failure
            if is_overdue or not self._decode_next(max(time_left, 0)):
                return None

    def close(self) -> None:
        self._receiver.close()

    def _decode_next(self, timeout: float) -> bool:
        """False if there was nothing to decode within so many seconds."""
        has_all_come = self._receiver.has_ended
        arrival = self._backlog.take(timeout)
        if arrival:
            if self._last is None or arrival.feed is not self._last.feed:
                self._screen = Screen(arrival.feed.properties.pixel_shape)
                self._timeline = Timeline(self._timeline.last)
            self._last = arrival
            self._decode(arrival)
        elif has_all_come and self._last:
            self._decode(self._last._replace(packet=None))  # the frames that the decoder holds
            self._last = None
        else:
            self.has_ended = has_all_come
            return False
        return True

    def _decode(self, arrival: Arrival) -> None:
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

    def __init__(self, address: Address, connection: Connection) -> None:
        self._address = address
        self._is_mp4 = is_mp4(connection.container)
        self._playlist = connection.playlist
        self._video = Video(connection.container, connection.is_damaged)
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
    connection = interruptibly(lambda: connect(address))
    if not address.device_format and has_an_end(connection.container):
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
