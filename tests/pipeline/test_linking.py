"""The tracker on painted people, whose boxes and scores are given."""

import weakref
from fractions import Fraction

import pytest

from curation.pipeline.analysis import Analysis, Job
from curation.pipeline.detection.detections import Detection, Part
from curation.pipeline.output.summary import Predicted
from curation.pipeline.tracking.appearance import with_looks
from curation.pipeline.tracking.tracker import Tracker
from curation.pipeline.video.reader import Frame
from tests.pipeline.drawn import blank

RATE = 10
RED = (200, 30, 30)
SHADED_RED = (130, 20, 20)
BLUE = (30, 30, 200)


@pytest.fixture
def tracker(pipeline):
    return Tracker(pipeline(body=None), RATE)


def show(tracker, frame, *people):
    """The track of each person, who is a left edge, a colour and perhaps a score."""
    pixels = blank(240, 640)
    detections = []
    for left, colour, *given in people:
        score = given[0] if given else 0.9
        pixels[60:160, left : left + 40] = colour
        body = Part((left, 60, left + 40, 160), score)
        detections.append(Detection(Part(), body, is_doubtful=score < 0.35))
    found = tracker.update(pixels, with_looks(pixels, detections), frame, frame / RATE)
    return [person.track for person in found]


def counted(tracker):
    return sorted(track.number for track in tracker.finish() if track.is_a_person)


def test_a_doubtful_box_continues_a_track_and_starts_none(tracker):
    for frame in range(6):
        show(tracker, frame, (100, RED))
    for frame in range(6, 20):
        assert show(tracker, frame, (100, RED, 0.25), (400, BLUE, 0.25)) == [1]


def test_doubtful_boxes_reach_the_tracker_and_no_other_record(pipeline):
    models = pipeline([(20, 20, 120, 200)], min_score=0.95)
    for track, doubtful in ((True, [True]), (False, [])):
        analysis = Analysis(Job(models, Predicted("out"), track, False, []), RATE, [], write=print)
        search = analysis.prepare(analysis.plan(Frame(blank(), Fraction(0))))
        assert [each.is_doubtful for each in search.detections] == doubtful


def test_two_who_meet_unseen_and_turn_back_are_told_apart_by_their_clothes(tracker):
    for frame in range(10):
        show(tracker, frame, (200 + 6 * frame, RED), (400 - 6 * frame, BLUE))
    assert show(tracker, 24, (254, RED), (346, BLUE)) == [1, 2]


def test_two_in_the_same_clothes_are_told_apart_by_their_motion(tracker):
    for frame in range(10):
        show(tracker, frame, (200 + 6 * frame, RED), (400 - 6 * frame, RED))
    assert show(tracker, 24, (256, RED), (344, RED)) == [2, 1]


@pytest.mark.parametrize(
    ("left", "back_at", "colour", "people"),
    [(300, 300, RED, [1]), (300, 300, BLUE, [1, 2]), (300, 80, RED, [1, 2]), (0, 0, RED, [1, 2])],
    ids=["stood behind a sign", "other clothes", "elsewhere", "left the frame"],
)
def test_after_eight_seconds_only_someone_hidden_is_the_same(
    tracker, left, back_at, colour, people
):
    for frame in range(10):
        show(tracker, frame, (left, RED))
    for frame in range(10, 90, 5):
        show(tracker, frame)
    for frame in range(90, 100):
        show(tracker, frame, (back_at, colour))
    assert counted(tracker) == people


@pytest.mark.parametrize("unseen_frames", [3, 6, 12, 25])
@pytest.mark.parametrize(("colour", "people"), [(RED, [1]), (SHADED_RED, [1]), (BLUE, [1, 2])])
def test_a_stranger_in_a_doorway_does_not_take_the_track(tracker, unseen_frames, colour, people):
    for frame in range(10):
        show(tracker, frame, (300, RED))
    for frame in range(10 + unseen_frames, 50):
        show(tracker, frame, (300, colour))
    assert counted(tracker) == people


def test_a_change_of_light_on_someone_in_view_ends_no_track(tracker):
    for frame in range(20):
        show(tracker, frame, (300, RED if frame < 10 else BLUE))
    assert counted(tracker) == [1]


def test_a_faint_thing_is_counted_only_if_it_walks(tracker):
    for frame in range(30):
        tracks = show(tracker, frame, (50, RED, 0.45), (200 + 8 * frame, BLUE, 0.45))
    assert tracks == [None, 1]
    assert counted(tracker) == [1]


def test_a_faint_person_whose_body_is_missed_for_a_while_is_counted_once(tracker):
    for frame in range(40):
        body = Part() if 10 <= frame < 25 else Part((20, 20, 120, 200), 0.4)
        detection = Detection(Part((40, 20, 100, 80), 0.4), body)
        tracker.update(blank(), with_looks(blank(), [detection]), frame, frame / RATE)
    assert [track.frames for track in tracker.finish()] == [37]


def test_a_stream_that_delivers_fewer_frames_than_it_states_is_followed(tracker):
    for frame in range(0, 60, 6):
        show(tracker, frame, (8 * frame, RED))
    assert counted(tracker) == [1]


def test_finished_tracks_are_handed_over_once_and_forgotten(tracker):
    for frame in range(10):
        show(tracker, frame, (300, RED))
    assert tracker.finished() == []
    track = weakref.ref(tracker.finished(time=60)[0])
    assert tracker.finish() == []
    assert track() is None
    assert tracker._matcher.tracks == []
