"""Tracking in footage whose camera moves, or that is cut."""

import cv2
import pytest

from curation.core.vision.boxes import as_boxes
from curation.pipeline.detection.detections import Detection, Part
from curation.pipeline.tracking.appearance import with_looks
from curation.pipeline.tracking.camera_motion import Camera, Move
from curation.pipeline.tracking.tracker import Tracker
from tests.pipeline.drawn import blank, noise

NOBODY = as_boxes([])
RATE = 10


def scene(seed):
    broad = cv2.resize(noise(4, 10, seed), (1000, 360), interpolation=cv2.INTER_CUBIC)
    fine = cv2.resize(noise(36, 100, seed), (1000, 360), interpolation=cv2.INTER_CUBIC)
    return cv2.addWeighted(broad, 0.7, fine, 0.3, 0)


def people_counted(pipeline, shots, score=0.9):
    """Each shot is a scene, and how far the camera has turned. Someone stands in all of them."""
    tracker = Tracker(pipeline(body=None), RATE)
    for frame, (background, turn) in enumerate(shots):
        pixels = background[:, turn : turn + 640].copy()
        left = 400 - turn
        pixels[100:160, left : left + 24] = (200, 30, 30)
        detection = Detection(Part(), Part((left, 100, left + 24, 160), score))
        tracker.update(pixels, with_looks(pixels, [detection]), frame, frame / RATE)
    return sum(track.is_a_person for track in tracker.finish())


def test_the_shift_of_the_background_is_measured():
    camera = Camera()
    assert camera.move_to(scene(0)[:300, :640], NOBODY) == Move()
    move = camera.move_to(scene(0)[10:310, 40:680], NOBODY)
    assert move.shift_xy == pytest.approx((-40, -10), abs=1)
    assert not move.is_cut


def test_someone_who_fills_the_frame_and_moves_is_no_camera():
    camera = Camera()
    for left in (100, 130):
        pixels = scene(0)[:, :640].copy()
        pixels[:, left : left + 400] = scene(1)[:, :400]
        assert camera.move_to(pixels, as_boxes((left, 0, left + 400, 360))) == Move()


def test_a_swaying_camera_splits_nobody_and_makes_no_signpost_walk(pipeline):
    turns = [0] * 10 + [45, 90, 135] + [135] * 10 + [90, 45] + [0] * 10
    shots = [(scene(0), turn) for turn in turns]
    assert people_counted(pipeline, shots) == 1
    assert people_counted(pipeline, shots, score=0.45) == 0


@pytest.mark.parametrize(
    ("later", "people"),
    [
        ([scene(1)] * 10, 2),
        ([blank(360, 1000, 0)] + [scene(1)] * 10, 2),
        ([blank(360, 1000, 255)] + [scene(0)] * 10, 1),
        ([scene(0) // 3] * 10, 1),
    ],
    ids=["a cut", "a cut through black", "a flash", "a light goes out"],
)
def test_after_a_cut_whoever_stands_in_the_same_place_is_someone_else(pipeline, later, people):
    shots = [(background, 0) for background in [scene(0)] * 10 + later]
    assert people_counted(pipeline, shots) == people
