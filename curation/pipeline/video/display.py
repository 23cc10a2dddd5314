"""From a decoded frame to the pixels that a player would show."""

from fractions import Fraction
from typing import Any, cast

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from curation.core.images import Pixels

UNTAGGED = 2  # FFmpeg's code for a colour matrix, curve or set of primaries that is not stated
_HD = 720  # pixels high


class Screen:
    """Makes RGB of decoded frames, with square pixels, turned and mirrored as the file asks."""

    def __init__(self, pixel_shape: Fraction) -> None:
        self._pixel_shape = pixel_shape
        self._reformatter = VideoReformatter()
        self._rotation: int | None = None
        self._matrix = np.identity(2)

    def show(self, frame: av.VideoFrame) -> Pixels:
        # Players take a video of 720 lines or more for BT.709, unless it says otherwise.
        is_untagged_hd = frame.colorspace == UNTAGGED and frame.height >= _HD
        rgb = self._reformatter.reformat(
            frame,
            width=round(frame.width * self._pixel_shape),
            height=frame.height,
            format="rgb24",
            src_colorspace=Colorspace.ITU709 if is_untagged_hd else None,
            src_color_range=frame.color_range,
        )
        # Reading a frame's side data keeps the frame in memory for long, so it is seldom done.
        if frame.rotation != self._rotation:
            self._rotation = frame.rotation
            self._matrix = _display_matrix(frame)
        pixels = _displayed(cast(Pixels, rgb.to_ndarray()), self._matrix)
        return np.require(pixels, requirements=["C", "W"])


def _display_matrix(frame: av.VideoFrame) -> Any:
    """The matrix that takes a stored pixel's (x, y) to where it is shown."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return np.identity(2)
    return np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2].astype(float)


def _displayed(pixels: Pixels, matrix: Any) -> Pixels:
    """The picture after the quarter turns and mirrorings that come nearest to the matrix."""
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels = pixels.transpose(1, 0, 2)
        matrix = matrix[::-1]
    if matrix[0, 0] < 0:
        pixels = pixels[:, ::-1]
    if matrix[1, 1] < 0:
        pixels = pixels[::-1]
    return pixels
