"""Finding faces and their five landmarks with YuNet."""

import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from curation.core.errors import DataError
from curation.core.images import Pixels
from curation.core.vision.framing import Crop, resize


@dataclass(frozen=True)
class Face:
    xyxy: NDArray[np.float32]
    landmarks_xy: NDArray[np.float32]  # eyes, nose, mouth corners: 5 x 2
    score: float

    @property
    def crop(self) -> Crop:
        return Crop.from_landmarks(self.landmarks_xy)


class FaceDetector:
    """YuNet through OpenCV. One instance serves one thread."""

    def __init__(self, model: Path, min_score: float = 0.6) -> None:
        cv2.utils.logging.setLogLevel(
            cv2.utils.logging.LOG_LEVEL_ERROR
        )  # OpenCV 5 warns on every model it loads
        self.network_seconds = 0.0
        try:
            self._network = cv2.FaceDetectorYN.create(str(model), "", (64, 64), min_score)
            self._network.detect(np.zeros((64, 64, 3), np.uint8))
        except cv2.error as error:
            raise DataError(
                f"{model} is not a YuNet face detector: OpenCV cannot run it as one."
            ) from error

    def detect(self, pixels: Pixels, side: int, margin: int = 0) -> list[Face]:
        """Search the picture scaled to `side` pixels along its longer side, inside a black margin."""
        height, width = (
            max(round(length * side / max(pixels.shape[:2])), 1) for length in pixels.shape[:2]
        )
        bgr = cv2.cvtColor(resize(pixels, height, width), cv2.COLOR_RGB2BGR)
        bgr = cv2.copyMakeBorder(bgr, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
        self._network.setInputSize((bgr.shape[1], bgr.shape[0]))
        started = time.perf_counter()
        found = self._network.detect(bgr)[1]
        self.network_seconds += time.perf_counter() - started
        faces = []
        for row in [] if found is None else found:
            points = row[:14].reshape(7, 2)
            points[1] += points[0]
            points = (points - margin) * np.array(
                [pixels.shape[1] / width, pixels.shape[0] / height], np.float32
            )
            faces.append(Face(points[:2].ravel(), points[2:], float(row[14])))
        return faces

    def main_face(self, pixels: Pixels) -> Face | None:
        """The face that a labelled photo is of: large, and near the middle."""
        # The margin lets YuNet see a face that fills the picture; the larger sizes find a small one.
        faces = self.detect(pixels, 192, margin=32) or self.detect(pixels, 576, margin=32)
        size = np.array(pixels.shape[1::-1])

        def prominence(face: Face) -> float:
            off_centre = np.linalg.norm((face.xyxy[:2] + face.xyxy[2:]) / 2 / size - 0.5)
            return float(
                (face.xyxy[2] - face.xyxy[0]) * face.score * np.exp(-((off_centre / 0.3) ** 2))
            )

        return max(faces, key=prominence, default=None)
