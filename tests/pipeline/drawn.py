"""Drawn faces, a network that finds them with YuNet's outputs and its flaws, and drawn videos."""

import json
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np

from curation.core.vision.boxes import STRIDES
from curation.core.vision.framing import UTKFACE_LANDMARKS

SKIN = (255, 0, 0)
BROW = (255, 255, 0)


def blank(height=416, width=416, level=51):
    return np.full((height, width, 3), level, np.uint8)


def noise(height=208, width=416, seed=0):
    return np.random.default_rng(seed).integers(200, size=(height, width, 3), dtype=np.uint8)


def with_face(pixels, x, y, side, brow_at=270, narrow=1):
    """A red disc with a yellow brow, which is at the top by default. Without one it is hair."""
    axes = (round(side / 2 * narrow), round(side / 2))
    cv2.ellipse(pixels, (x, y), axes, 0, 0, 360, SKIN, cv2.FILLED)
    if brow_at is not None:
        cv2.ellipse(pixels, (x, y), axes, 0, brow_at - 50, brow_at + 50, BROW, cv2.FILLED)
    return pixels


def with_disc(pixels, x, y, side=100):
    """A face in a colour in which the network finds none."""
    return cv2.circle(pixels, (x, y), side // 2, (255, 0, 120), cv2.FILLED)


def shows_disc(pixels, x, y, side=100):
    """Whether a drawn face's outline is sharp: red just inside it, and none just outside."""
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)

    def red_at(radius):
        rows = (y + radius * np.sin(angles)).round().astype(int)
        columns = (x + radius * np.cos(angles)).round().astype(int)
        return pixels[rows, columns, 0].astype(int)

    return bool((red_at(side / 2 - 3) - red_at(side / 2 + 3) > 120).mean() > 0.4)


class DrawnFaceNetwork:
    """Stands in for YuNet's session. As YuNet does, it

    - sees faces of 10 to 300 pixels, and takes a part of a larger one for a face;
    - gives a turned face upright landmarks and a lower score, and hair a lower score still.
    """

    def get_inputs(self):
        return [SimpleNamespace(name="input")]

    def run(self, names, inputs):
        blue, green, red = inputs["input"][0]
        assert not any(side % 32 for side in red.shape)
        outputs = {}
        for stride in STRIDES:
            for name, columns in {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}.items():
                shape = (1, red.size // stride**2, columns)
                outputs[f"{name}_{stride}"] = np.zeros(shape, np.float32)
        is_skin = (red > 210) & (blue < 45)
        for corner, size, score in _faces(is_skin, is_skin & (green > 128)):
            centre = (corner + size / 2) / 8
            cell = centre.astype(int)
            row = cell[1] * (red.shape[1] // 8) + cell[0]
            outputs["cls_8"][0, row] = outputs["obj_8"][0, row] = score
            outputs["bbox_8"][0, row] = (*(centre - cell), *np.log(size / 8))
            outputs["kps_8"][0, row] = ((corner + UTKFACE_LANDMARKS * size) / 8 - cell).ravel()
        return [outputs[name] for name in names]


def _faces(is_skin, is_brow):
    _, _, shapes, _ = cv2.connectedComponentsWithStats(is_skin.astype(np.uint8))
    for left, top, width, height, _ in shapes[1:]:
        corner = np.array([left, top])
        size = np.array([width, height])
        if height > 300:
            yield corner + size / 2, size / 8, 0.75
        elif height >= 10:
            brow_rows, _ = np.nonzero(is_brow[top : top + height, left : left + width])
            if not len(brow_rows):
                yield corner, size, 0.65
            elif brow_rows.mean() < 0.35 * height:
                yield corner, size, 0.92
            else:
                yield corner, size, 0.85


def film(name, frames, times=None, codec="libx264", rate=10, prepare=None, **options):
    """Write a video. `times` are in milliseconds, and `prepare` is called with the stream."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with av.open(name, "w", options=options) as container:
        settings = {"preset": "ultrafast", "g": "5"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate, settings)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = times[number] if times else 100 * number
            frame.time_base = Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return name


def watch(path):
    """Each frame's time and pixels."""
    with av.open(path) as container:
        frames = container.decode(video=0)
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in frames]


def records(name="predictions"):
    return [json.loads(line) for line in Path(f"out/{name}.jsonl").read_text().splitlines()]
