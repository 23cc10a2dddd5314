"""Heads that are too near for a detector that has learnt from wide scenes."""

from collections.abc import Sequence

import numpy as np

from curation.core.vision.boxes import areas, clip, intersections, overlaps
from curation.core.vision.faces import Face
from curation.pipeline.detection.faces import head_around
from curation.pipeline.detection.yolox import Detections

_SAME_HEAD = 0.5  # the least intersection over union
_PART_INSIDE = 0.5  # the share of a box that lies on a larger head, of which it is a part


def heads_of(faces: Sequence[Face], height: int, width: int) -> Detections:
    """The head around each face in a frame of this size."""
    scores = np.array([face.score for face in faces], np.float32)
    return Detections(clip(head_around(faces), width, height), scores)


def with_close_ups(detected: Detections, of_faces: Detections) -> Detections:
    """Add the heads that the detector missed, and drop the eyes and curls that it took for some."""
    is_same = overlaps(detected.xyxy, of_faces.xyxy) >= _SAME_HEAD
    shared = intersections(detected.xyxy, of_faces.xyxy)
    is_part = (shared > _PART_INSIDE * areas(detected.xyxy)[:, None]).any(axis=1)
    kept = detected.where(np.asarray(is_same.any(axis=1) | ~is_part))
    missed = of_faces.where(np.asarray(~is_same.any(axis=0)))
    return Detections(np.vstack([kept.xyxy, missed.xyxy]), np.hstack([kept.scores, missed.scores]))
