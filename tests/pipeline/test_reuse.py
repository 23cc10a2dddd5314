"""Which faces and bodies of a video are estimated anew."""

import numpy as np
import pytest

from curation.pipeline.detection.detections import Detection, Part
from curation.pipeline.tracking.appearance import with_looks
from curation.pipeline.tracking.estimate_cache import OF_FACES, EstimateCache, RecentEstimates
from curation.pipeline.tracking.search_schedule import SearchSchedule
from tests.pipeline.drawn import blank, with_face

RATE = 10
RED = (200, 30, 30)
BLUE = (30, 30, 200)


@pytest.fixture
def estimated_in(pipeline):
    """The frames whose body gets a new estimate. Each is its left edge and colour, or None."""

    def run(frames):
        cache = EstimateCache(pipeline())
        estimates = {}
        for frame, person in enumerate(frames):
            pixels = blank(240, 640)
            detections = []
            if person:
                left, colour = person
                pixels[60:160, left : left + 40] = colour
                detections = [Detection(Part(), Part((left, 60, left + 40, 160), 0.9))]
            cache.people(pixels, with_looks(pixels, detections), frame / RATE)
            for detection in detections:
                assert "female" in detection.body.estimate
                estimates.setdefault(id(detection.body.estimate), (frame, detection))
        return [frame for frame, _ in estimates.values()]

    return run


def test_a_walking_body_is_estimated_every_three_seconds(estimated_in):
    assert estimated_in([(100 + 8 * frame, RED) for frame in range(35)]) == [0, 30]


def test_a_body_that_the_detector_missed_for_a_moment_keeps_its_estimate(estimated_in):
    assert estimated_in([(100, RED), None, None, (105, RED)]) == [0]


@pytest.mark.parametrize("other", [(100, BLUE), (130, RED)])
def test_someone_in_other_clothes_or_another_place_gets_an_estimate(estimated_in, other):
    assert estimated_in([(100, RED), (100, RED), other]) == [0, 2]


def test_a_face_that_looks_the_same_is_estimated_anew_as_it_comes_nearer():
    faces = RecentEstimates(OF_FACES)
    look = np.zeros((8, 8, 3), np.uint8)
    sides = [40, 44, 47, 50, 54]
    anew = [side for side in sides if faces.reuse([Part((0, 0, side, side), look=look)], time=0)]
    assert anew == [40, 50]


def test_an_unchanged_face_is_estimated_once_a_second_and_a_changed_one_at_once(pipeline):
    models = pipeline([(20, 20, 120, 200)], [(40, 20, 100, 80)])
    cache = EstimateCache(models)
    estimates = {}
    for frame, level in enumerate([51] * 13 + [190] * 2):
        pixels = with_face(blank(level=level), 70, 50, 40)
        detections = SearchSchedule(models).detect(pixels)
        (person,) = cache.people(pixels, detections, frame / RATE)
        assert [person] == models(pixels)
        assert person.face
        estimates.setdefault(id(detections[0].head.estimate), (frame, detections))
    assert [frame for frame, _ in estimates.values()] == [0, 10, 13]
