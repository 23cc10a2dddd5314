"""Reading a video a frame at a time, as a player would show it."""

import statistics
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import av

from curation.core.errors import DataError
from curation.core.images import MAX_PIXELS, Pixels
from curation.pipeline.video.damage import (
    AviFrames,
    Gaps,
    complaints,
    has_broken_structure,
    skipped_while_opening,
    stated_frames,
)
from curation.pipeline.video.display import Screen

# A playlist or a script can name other files and hosts; these containers cannot.
FORMATS = (
    "apng,asf,avi,dhav,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,"
    "mpjpeg,mxf,nut,obu,ogg,rm,wtv,yuv4mpegpipe"
)
# These have no header, so damage near the start hides what they are. Their ending still tells.
RAW_STREAMS = {".h264": "h264", ".264": "h264", ".h265": "hevc", ".265": "hevc", ".hevc": "hevc"}
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": FORMATS, "flv_full_metadata": "1"}
# av < 19 refuses a file whose title is not UTF-8 unless it is told otherwise.
ANY_TITLE: dict[str, Any] = {}
if int(av.__version__.split(".")[0]) < 19:
    ANY_TITLE["metadata_errors"] = "replace"

_DEFAULT_RATE = Fraction(25)
_MAX_STATED_RATE = 240  # a header that says more is giving its clock's rate
_PACKETS_FOR_RATE = 32
_MAX_FAILED_READS = 100  # in a row


class Frame(NamedTuple):
    pixels: Pixels
    time: Fraction  # seconds from the start of the file; it always rises


def holds_video(path: Path) -> bool:
    """Whether this file is a video, whatever its name says."""
    try:
        with _open(path) as container:
            return picture_stream(container) is not None
    except DataError:
        return False


def _is_lost_connection(error: av.FFmpegError) -> bool:
    return isinstance(error, OSError | av.error.ExitError)


def cause_of(error: av.FFmpegError) -> str:
    """FFmpeg's words for an error. The error's own text also has the URL, with its password."""
    if isinstance(error, av.error.ExitError):
        return "no data came in time"
    return str(error.strerror)


@dataclass(frozen=True)
class Properties:
    """A video's pace, colours and shape of pixels."""

    rate: Fraction  # frames a second
    time_base: Fraction
    primaries: int
    transfer_curve: int
    pixel_shape: Fraction

    @classmethod
    def of(cls, stream: av.VideoStream, measured_rate: Fraction | None = None) -> Self:
        if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
            raise DataError(f"its frames have more than {MAX_PIXELS:,} pixels")
        rate = measured_rate or _stated_rate(stream)
        return cls(
            rate=rate,
            time_base=_fraction(stream.time_base) or 1 / rate,
            primaries=stream.codec_context.color_primaries,
            transfer_curve=stream.codec_context.color_trc,
            pixel_shape=_fraction(stream.sample_aspect_ratio) or Fraction(1),
        )


class Video:
    """Iterate over it for its frames. Damaged ones are left out, and `fault` then says where.

    Args:
        source: A file, or an open connection, which the iteration closes.
        is_damaged: Whether FFmpeg skipped damage as it opened that connection.
    """

    def __init__(
        self, source: Path | av.container.InputContainer, is_damaged: bool = False
    ) -> None:
        self._source = source
        self.fault: str | None = None
        self._is_damaged = is_damaged
        self._first_damage: Fraction | None = None  # where its time is known
        self._early_end: str | None = None  # its cause
        is_file = isinstance(source, Path)
        with _open(source) if isinstance(source, Path) else nullcontext(source) as container:
            stream = picture_stream(container)
            if stream is None:
                raise DataError("it has no picture")
            self._index = stream.index
            self.length = stated_frames(stream) or None
            # Measuring uses up the first packets, and only a file can be opened again.
            rate = _measured_rate(container, stream) if is_file else None
            self.properties = Properties.of(stream, rate)
            start = Fraction(container.start_time or 0, av.time_base)
        self._clock = _Clock(start, self.properties.rate, self.properties.time_base)

    def __iter__(self) -> Iterator[Frame]:
        screen = Screen(self.properties.pixel_shape)
        frames = 0
        source = self._source
        with complaints() as complainers:
            container = _open(source) if isinstance(source, Path) else source
        with container:
            self._is_damaged |= skipped_while_opening(container, complainers)
            if isinstance(source, Path):
                self._is_damaged |= has_broken_structure(source, container)
            for frame in self._decoded(container):
                time = self._clock.time_of(frame.pts)
                if frame.is_corrupt:
                    self._note_damage()
                yield Frame(screen.show(frame), time)
                frames += 1
        if self._early_end:
            self.fault = (
                f"it is damaged, and stops after {frames:,} frames, "
                f"at {float(self._clock.now):.1f} s ({self._early_end})"
            )
        elif self._is_damaged:
            where = ""
            if self._first_damage is not None:
                where = f", first at about {float(self._first_damage):.1f} s"
            self.fault = (
                f"it is damaged{where}; the {frames:,} frames that could be decoded were used"
            )

    def _decoded(self, container: av.container.InputContainer) -> Iterator[av.VideoFrame]:
        stream = cast(av.VideoStream, container.streams[self._index])
        avi = AviFrames(stream) if container.format.name == "avi" else None
        gaps = Gaps(stream, self.properties.rate)
        packets = 0
        reached = 0.0  # seconds, by any stream: the sound may outlast the picture
        for packet in self._packets(container):
            is_frame = packet.stream is stream and packet.size
            if is_frame and avi and avi.place(packet):
                self._note_damage()
            gaps.add(packet)
            stamp = packet.pts or packet.dts
            if stamp and packet.time_base:
                end = (stamp + (packet.duration or 0)) * float(packet.time_base)
                reached = max(reached, end)
            if is_frame:
                packets += 1
                yield from self._decode(stream, packet)
        yield from self._decode(stream, None)  # the frames that the decoder still holds
        if gaps.show_a_loss or (avi and avi.are_too_few):
            self._is_damaged = True
        self._early_end = self._early_end or self._shortfall(container, reached, packets)

    def _packets(self, container: av.container.InputContainer) -> Iterator[Any]:
        failed_reads = 0
        while True:
            try:
                packets = packets_of(container)
                while True:
                    with complaints() as complainers:
                        packet = next(packets, None)
                    if container.format.name in complainers:
                        self._note_damage()
                    if packet is None:
                        return
                    failed_reads = 0
                    yield packet
            except av.FFmpegError as error:
                if not isinstance(self._source, Path) and _is_lost_connection(error):
                    # Where the server gave no size, only the header tells a drop from the end.
                    if container.size and container.size > 0:
                        self._early_end = f"the connection was lost: {cause_of(error)}"
                    return
                self._note_damage()
                failed_reads += 1
                if failed_reads == _MAX_FAILED_READS:
                    self._early_end = error.strerror
                    return

    def _decode(self, stream: av.VideoStream, packet: Any) -> list[av.VideoFrame]:
        try:
            return stream.codec_context.decode(packet)
        except av.FFmpegError:
            self._note_damage()
            return []

    def _note_damage(self) -> None:
        if not self._is_damaged:
            self._is_damaged = True
            self._first_damage = self._clock.now

    def _shortfall(
        self, container: av.container.InputContainer, reached: float, packets: int
    ) -> str | None:
        """FFmpeg takes the place where a file was cut off for its end. Only the header tells."""
        promised = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # its duration is worked out from the file's size
            promised = float((self.length or 0) * self.properties.time_base)
        tolerance = max(1, float(3 / self.properties.rate))
        if packets and (packets == self.length or reached >= promised - tolerance):
            return None
        return f"its header promises {promised:.1f} s"


class _Clock:
    """Makes rising times of a file's timestamps, which may be missing, repeat or start again."""

    def __init__(self, start: Fraction, rate: Fraction, time_base: Fraction) -> None:
        self._time_base = time_base
        self._step = max(round(1 / rate / time_base), 1)
        self._offset = -round(start / time_base)
        self._last: int | None = None  # like the two above, in units of the time base

    @property
    def now(self) -> Fraction:
        return (self._last or 0) * self._time_base

    def time_of(self, stamp: int | None) -> Fraction:
        """The time of the next frame, which has this timestamp."""
        if self._last is None:
            self._last = 0 if stamp is None else max(stamp + self._offset, 0)
        elif stamp is None:
            self._last += self._step
        else:
            seconds_back = (self._last - stamp - self._offset) * self._time_base
            if seconds_back > 1:  # recordings were joined end to end
                self._offset = self._last + self._step - stamp
            self._last = max(stamp + self._offset, self._last + 1)
        return self.now


def _open(path: Path, format: str | None = None) -> av.container.InputContainer:
    try:
        container = av.open(f"file:{path.absolute()}", "r", format, _OPTIONS, **ANY_TITLE)
    except av.FFmpegError as error:
        if format is None and path.suffix.lower() in RAW_STREAMS:
            return _open(path, RAW_STREAMS[path.suffix.lower()])
        raise DataError(f"not a video that can be read ({error.strerror})") from error
    return cast(av.container.InputContainer, container)


def packets_of(container: av.container.InputContainer) -> Iterator[Any]:
    """After the last one, av fails on a stream that appeared midway, as damage can make one."""
    with suppress(IndexError):
        yield from container.demux()


def picture_stream(container: av.container.InputContainer) -> av.VideoStream | None:
    """The first stream of pictures that can be decoded and is no cover art."""
    for stream in container.streams.video:
        is_cover = stream.disposition & av.stream.Disposition.attached_pic
        if stream.codec_context and not is_cover:
            return stream
    return None


def _measured_rate(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Fraction | None:
    """Frames a second, by the first timestamps. A browser's recording claims 1,000."""
    stamps = set()
    with suppress(av.FFmpegError, IndexError):  # the reading of the frames reports it
        for packet in islice(container.demux(stream), _PACKETS_FOR_RATE):
            if packet.pts is not None:
                stamps.add(packet.pts)
    steps = [later - earlier for earlier, later in pairwise(sorted(stamps))]
    time_base = _fraction(stream.time_base)
    if not steps or not time_base:
        return None
    return 1 / (statistics.median_low(steps) * time_base)


def _stated_rate(stream: av.VideoStream) -> Fraction:
    for stated in (stream.guessed_rate, stream.average_rate):
        rate = _fraction(stated)
        if 0 < rate <= _MAX_STATED_RATE:
            return rate
    return _DEFAULT_RATE


def _fraction(ratio: Any) -> Fraction:
    """One of av's ratios, whose type depends on its version; 0 if the file does not state it."""
    if not ratio or not ratio.denominator:
        return Fraction(0)
    return Fraction(ratio.numerator, ratio.denominator)
