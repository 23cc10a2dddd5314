"""The packets that wait to be analysed, and the rule for dropping them.

A frame is dropped once it has waited half a second, but never while the frames come twice as fast
as they play. Those have been recorded before, so there is no present to catch up with.
"""

import threading
import time
from collections import deque
from typing import Any, NamedTuple

import av

from curation.pipeline.live.timeline import MAX_STEP
from curation.pipeline.video.reader import Properties

_LATE_SECONDS = 0.5
_DOWNLOAD_PACE = 2
_MAX_WAITING = 1000  # packets


class Feed(NamedTuple):
    """What it takes to decode the packets of one connection."""

    decoder: av.VideoCodecContext
    properties: Properties
    has_timestamps: bool


class Arrival(NamedTuple):
    packet: Any
    feed: Feed
    time: float  # by `Backlog.now`
    played: float  # the seconds of video up to it


class Backlog:
    """One thread adds to it, and another takes from it.

    Attributes:
        received: The number of packets so far, each of which is a frame.
    """

    def __init__(self) -> None:
        self.received = 0
        self._waiting: deque[Arrival] = deque()
        self._changed = threading.Condition()
        self._needs_key_frame = False
        self._is_closed = False
        self._held = 0.0  # seconds for which the line was not read
        self._played = 0.0
        self._last_stamp = 0.0  # seconds

    @property
    def now(self) -> float:
        """`time.monotonic`, without the time for which a download was held up."""
        return time.monotonic() - self._held

    def is_late(self, arrival: Arrival) -> bool:
        """Whether it should give way to the newer ones."""
        with self._changed:
            has_waited = self.now - arrival.time > _LATE_SECONDS
            return has_waited and bool(self._waiting) and not self._came_fast_since(arrival)

    def add(self, packet: Any, feed: Feed) -> None:
        """Decoding can only go on from a key frame, so packets are dropped up to one."""
        with self._changed:
            self.received += 1
            self._count_played(packet, feed)
            self._hold_up_a_download()
            if packet.is_keyframe:
                self._needs_key_frame = False
                if self._waiting and self.is_late(self._waiting[0]):
                    self._waiting.clear()
            elif len(self._waiting) >= _MAX_WAITING:
                self._needs_key_frame = True
            if not self._needs_key_frame:
                self._waiting.append(Arrival(packet, feed, self.now, self._played))
                self._changed.notify()

    def take(self, timeout: float) -> Arrival | None:
        """The oldest packet, or None if none comes within so many seconds."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, timeout):
                return None
            self._changed.notify()
            return self._waiting.popleft()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _count_played(self, packet: Any, feed: Feed) -> None:
        stamp = packet.pts if packet.dts is None else packet.dts
        if feed.has_timestamps and stamp is not None:
            seconds = float(stamp * feed.properties.time_base)
            self._played += min(max(seconds - self._last_stamp, -MAX_STEP), MAX_STEP)
            self._last_stamp = seconds

    def _came_fast_since(self, arrival: Arrival) -> bool:
        newest = self._waiting[-1]
        return newest.played - arrival.played > _DOWNLOAD_PACE * (newest.time - arrival.time)

    def _hold_up_a_download(self) -> None:
        if len(self._waiting) >= _MAX_WAITING and self._came_fast_since(self._waiting[0]):
            started = time.monotonic()
            self._changed.wait_for(lambda: len(self._waiting) < _MAX_WAITING or self._is_closed)
            self._held += time.monotonic() - started
