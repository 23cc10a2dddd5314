"""Framing by the face detector, beside OpenCV's FaceDetectorYN with the same network.

Usage: framing.py COUNT FOLDER...

It takes COUNT pictures from each folder, at any depth. Times are CPU time on one core, without
decoding. The last column says how far the crop moves, as a share of its side, when the picture is
mirrored and saved again at JPEG quality 70.
"""

import random
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from curation.core.downloads import YUNET, model_path
from curation.core.images import Pixels, decode, encode, is_image_name
from curation.core.vision.faces import FaceDetector
from curation.core.vision.framing import Crop, resize

Framer = Callable[[Pixels], Crop | None]


def ours() -> Framer:
    detector = FaceDetector(model_path(YUNET))

    def frame(pixels: Pixels) -> Crop | None:
        face = detector.main_face(pixels)
        return face.crop if face else None

    return frame


def opencvs() -> Framer:
    network = cv2.FaceDetectorYN.create(str(model_path(YUNET)), "", (64, 64), 0.6)
    margin = 32

    def search(pixels: Pixels, side: int) -> Crop | None:
        scale = side / max(pixels.shape[:2])
        height, width = (max(round(length * scale), 1) for length in pixels.shape[:2])
        bgr = cv2.cvtColor(resize(pixels, height, width), cv2.COLOR_RGB2BGR)
        bgr = cv2.copyMakeBorder(bgr, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
        network.setInputSize(bgr.shape[1::-1])
        _, faces = network.detect(bgr)
        if faces is None:
            return None
        centres = (faces[:, :2] + faces[:, 2:4] / 2 - margin) / (width, height)
        off_centre = np.linalg.norm(centres - 0.5, axis=1)
        prominence = faces[:, 2] * faces[:, 14] * np.exp(-((off_centre / 0.3) ** 2))
        landmarks = faces[prominence.argmax(), 4:14].reshape(5, 2)
        return Crop.from_landmarks((landmarks - margin) / scale)

    return lambda pixels: search(pixels, 192) or search(pixels, 576)


def compare(paths: list[Path], framers: list[Framer]) -> str:
    """A row of the table. The framers take turns, so that a busy machine slows both alike."""
    seconds = np.zeros(len(framers))
    missed = np.zeros(len(framers), int)
    moves: list[list[float]] = [[] for _ in framers]
    for path in paths:
        pixels = decode(path.read_bytes())
        mirrored = decode(encode(cv2.flip(pixels, 1), quality=70))
        for index, frame in enumerate(framers):
            started = time.process_time()
            crop = frame(pixels)
            other = frame(mirrored)
            seconds[index] += time.process_time() - started
            missed[index] += crop is None
            if crop and other:
                back = (pixels.shape[1] - other.x, other.y, other.width)
                moves[index].append(np.abs(np.subtract(crop[:3], back)).max() / crop.width)
    cells = [
        ", ".join(f"{1000 * each / (2 * len(paths)):.1f}" for each in seconds),
        f"{seconds[1] / seconds[0]:.1f}x",
        ", ".join(map(str, missed)),
        ", ".join(f"{np.mean(each):.1%}" for each in moves),
    ]
    return " | ".join(cells)


def main(count: int, folders: list[Path]) -> None:
    cv2.setNumThreads(1)
    framers = [ours(), opencvs()]
    print("Each pair is ours, then OpenCV's.")
    print("| folder | pictures | ms a picture | speed-up | missed | crop moves |")
    for folder in folders:
        paths = sorted(path for path in folder.rglob("*") if is_image_name(path.name))
        paths = random.Random(0).sample(paths, min(count, len(paths)))
        print(f"| {folder.name} | {len(paths):,} | {compare(paths, framers)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), [Path(folder) for folder in sys.argv[2:]])
