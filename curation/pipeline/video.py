"""Reading and writing video a frame at a time, upright and with its own timestamps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np

from curation.core.errors import DataError
from curation.core.files import replacing
from curation.core.images import MAX_PIXELS, Pixels
from curation.core.vision.framing import resize

# A playlist or a script can name other files and hosts; these containers cannot.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,h264,hevc",
}


class Frame(NamedTuple):
    pixels: Pixels
    pts: int  # in the video's time base


class Video:
    """Iterate over it for its frames. If it is damaged they end early, and `fault` says where."""

    def __init__(self, path: Path) -> None:
        try:
            self._container = av.open(
                f"file:{path.absolute()}", options=_OPTIONS, metadata_errors="replace"
            )
        except av.FFmpegError as error:
            raise DataError(f"not a video that can be read ({error.strerror})") from error
        streams = [stream for stream in self._container.streams.video if stream.codec_context]
        if not streams or streams[0].width * streams[0].height > MAX_PIXELS:
            self._container.close()
            raise DataError(
                f"its frames have more than {MAX_PIXELS:,} pixels"
                if streams
                else "it has no picture"
            )
        self._stream = streams[0]
        self.rate = self._stream.average_rate or self._stream.guessed_rate or Fraction(25)
        self.time_base = self._stream.time_base or 1 / self.rate
        self.length = self._stream.frames or None
        self.pixel_shape = self._stream.sample_aspect_ratio or Fraction(1)
        self.fault: str | None = None

    def __iter__(self) -> Iterator[Frame]:
        step, done, packets, last, offset = (
            max(round(1 / self.rate / self.time_base), 1),
            0,
            0,
            None,
            0,
        )
        reached = 0.0  # seconds, by any stream: the sound may outlast the picture
        with self._container:
            try:
                for packet in self._container.demux():
                    if packet.time_base and (stamp := packet.pts or packet.dts):
                        reached = max(
                            reached, float((stamp + (packet.duration or 0)) * packet.time_base)
                        )
                    packets += packet.stream is self._stream and packet.size > 0
                    for frame in (
                        self._stream.decode(packet) if packet.stream is self._stream else ()
                    ):
                        pts = (
                            frame.pts + offset
                            if frame.pts is not None
                            else 0
                            if last is None
                            else last + step
                        )
                        if (
                            last is not None and pts < last - 1 / self.time_base
                        ):  # recordings joined end to end
                            offset, pts = offset + last + step - pts, last + step
                        last = pts if last is None or pts > last else last + 1
                        yield Frame(self._upright(frame), last)
                        done += 1
                cause = self._shortfall(reached, packets)
            except av.FFmpegError as error:
                cause = error.strerror
        if cause:
            seconds = float((last or 0) * self.time_base)
            self.fault = (
                f"it is damaged, and stops after {done:,} frames, at {seconds:.1f} s ({cause})"
            )

    def _shortfall(self, reached: float, packets: int) -> str | None:
        """FFmpeg takes the place where a file was cut off for its end, so the header's length is the only sign."""
        promised = (self._container.duration or 0) / av.time_base
        if (
            self._container.format.name == "avi"
        ):  # there the duration is worked out from the file's size
            promised = max(promised, float((self.length or 0) / self.rate))
        if packets and (
            packets == self.length or reached >= promised - max(1, float(3 / self.rate))
        ):
            return None
        return f"its header promises {promised:.1f} s"

    def _upright(self, frame: av.VideoFrame) -> Pixels:
        width = round(frame.width * self.pixel_shape)
        pixels = np.rot90(
            frame.to_ndarray(format="rgb24", width=width, height=frame.height),
            round(frame.rotation / 90),
        )
        return cast(Pixels, np.require(pixels, requirements=["C", "W"]))


@contextmanager
def recording(path: Path, like: Video) -> Iterator[Callable[[Frame], None]]:
    """Yield a function that appends a frame to an H.264 file."""
    with replacing(path) as partial, av.open(f"file:{partial.absolute()}", "w", "mp4") as container:
        stream = container.add_stream("libx264", like.rate, {"preset": "ultrafast", "crf": "23"})
        stream.time_base = stream.codec_context.time_base = like.time_base
        size: list[int] = []

        def append(frame: Frame) -> None:
            if not size:
                size.extend(frame.pixels.shape[:2])
                stream.height, stream.width = size
                stream.pix_fmt = (
                    "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
                )  # 4:2:0 needs even sides
            picture = av.VideoFrame.from_ndarray(resize(frame.pixels, *size), "rgb24")
            picture.pts, picture.time_base = frame.pts, like.time_base
            container.mux(stream.encode(picture))

        yield append
        if not size:
            raise DataError(like.fault or "it has no frames")
        container.mux(stream.encode(None))
