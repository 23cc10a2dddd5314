"""Which faces and bodies of a video are estimated anew."""

import numpy as np
import pytest

from curation.pipeline.detection.detections import Part, Sighting
from curation.pipeline.tracking import estimate_cache as recent
from curation.pipeline.tracking.watching import Seen, Watcher
from tests.pipeline.drawn import blank, with_face

RATE = 10
RED = (200, 30, 30)
BLUE = (30, 30, 200)


@pytest.fixture
def estimated_in(pipeline):
    """The frames whose body gets a new estimate. Each is its left edge and colour, or None."""

    def run(frames):
        watcher = Watcher(pipeline())
        estimates = {}
        for frame, person in enumerate(frames):
            pixels = blank(240, 640)
            sightings = []
            if person:
                left, colour = person
                pixels[60:160, left : left + 40] = colour
                sightings = [Sighting(Part(), Part((left, 60, left + 40, 160), 0.9))]
            watcher.estimate(Seen.of(pixels, sightings), frame / RATE)
            for sighting in sightings:
                assert "female" in sighting.body.estimate
                estimates.setdefault(id(sighting.body.estimate), (frame, sighting))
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
    faces = recent.RecentEstimates(recent.OF_FACES)
    look = np.zeros((8, 8, 3), np.uint8)
    sides = [40, 44, 47, 50, 54]
    anew = [side for side in sides if faces.reuse([Part((0, 0, side, side), look=look)], time=0)]
    assert anew == [40, 50]


def test_an_unchanged_face_is_estimated_once_a_second_and_a_changed_one_at_once(pipeline):
    models = pipeline([(20, 20, 120, 200)], [(40, 20, 100, 80)])
    watcher = Watcher(models)
    estimates = {}
    for frame, level in enumerate([51] * 13 + [190] * 2):
        pixels = with_face(blank(level=level), 70, 50, 40)
        seen = watcher.detect(pixels)
        (person,) = watcher.update(seen, frame, frame / RATE)
        assert [person] == models(pixels)
        assert person.face
        estimates.setdefault(id(seen.sightings[0].head.estimate), (frame, seen))
    assert [frame for frame, _ in estimates.values()] == [0, 10, 13]
