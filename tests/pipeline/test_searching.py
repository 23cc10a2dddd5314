"""Which frames of a video are searched, and the boxes that are carried through the others."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from curation.core.errors import UsageError
from curation.core.vision.faces import Face
from curation.core.vision.framing import UTKFACE_LANDMARKS
from curation.pipeline import predict
from curation.pipeline.analysis import Analysis, Job
from curation.pipeline.detection.detections import Detection, Part
from curation.pipeline.output.summary import Predicted
from curation.pipeline.tracking.optical_flow import View, carried
from curation.pipeline.tracking.search_schedule import SearchSchedule
from curation.pipeline.video.reader import Frame
from tests.pipeline.drawn import blank, film, noise, records


def scene(*lefts, seed=0):
    """People of 60 by 160 pixels in patterned clothes, who may stand partly outside the frame."""
    pixels = blank(416, 616)
    for left in lefts:
        pixels[40:200, 100 + left : 160 + left] = cv2.resize(noise(20, 8, seed), (60, 160))
    return pixels[:, 100:516].copy()


def detection(left):
    xyxy = np.float32([left + 15, 40, left + 45, 70])
    face = Face(xyxy, np.float32(xyxy[:2] + 30 * UTKFACE_LANDMARKS), 0.9)
    return Detection(Part(tuple(xyxy), 0.8), Part((left, 40, left + 60, 200), 0.9), face)


def carry(detections, before, now):
    return carried(detections, View.of(before), View.of(now))


def test_each_one_moves_with_their_own_pixels():
    first, second = carry([detection(50), detection(300)], scene(50, 300), scene(58, 295))
    assert first.body.xyxy == pytest.approx((58, 40, 118, 200), abs=0.5)
    assert first.head.xyxy == pytest.approx((73, 40, 103, 70), abs=0.5)
    assert first.face.landmarks_xy == pytest.approx(detection(58).face.landmarks_xy, abs=0.5)
    assert second.body.xyxy == pytest.approx((295, 40, 355, 200), abs=0.5)
    assert (first.body.score, first.head.score) == (0.9, 0.8)


def test_a_box_that_is_carried_over_the_edge_is_cut_off_there():
    [leaving] = carry([detection(354)], scene(354), scene(360))
    assert leaving.body.xyxy == pytest.approx((360, 40, 416, 200), abs=0.5)


def test_the_box_of_someone_who_comes_in_stays_at_the_edge():
    half = Detection(Part(), Part((0, 40, 30, 200), 0.9))
    [coming] = carry([half], scene(-30), scene(-24))
    assert coming.body.xyxy == pytest.approx((0, 40, 36, 200), abs=0.5)


@pytest.mark.parametrize(
    "now",
    [scene(), scene(50, 300), scene(250), noise(416, 416), scene(50)[:300]],
    ids=["gone", "a newcomer", "a jump", "a cut", "another size"],
)
def test_what_cannot_be_carried_takes_a_search(now):
    assert carry([detection(50)], scene(50), now) is None


def test_an_empty_scene_needs_no_search_until_someone_comes():
    assert carry([], scene(), scene()) == []
    assert carry([], scene(), scene(50)) is None


def searched_frames(models, pictures, rate):
    schedule = SearchSchedule(models)
    searched = []
    for number, pixels in enumerate(pictures):
        search = schedule.plan(Frame(pixels, Fraction(number) / rate))
        schedule.prepare(search, must_search=False)
        assert schedule.finish(search) == []
        if not search.is_carried:
            searched.append(number)
    return searched


@pytest.mark.parametrize(
    ("rate", "interval", "every"),
    [(7, 0.2, 1), (10, 0.2, 2), (25, 0.2, 5), (Fraction(30000, 1001), 0.2, 6), (1000, 0, 1)],
)
def test_searches_are_no_further_apart_than_the_interval(pipeline, rate, interval, every):
    models = pipeline(search_interval=interval)
    assert searched_frames(models, [scene()] * 13, rate) == list(range(0, 13, every))


def test_searching_in_advance_changes_no_result(pipeline):
    pictures = [noise(20, 20, seed).repeat(20, 0).repeat(20, 1) for seed in range(10)]
    assert searched_frames(pipeline(), pictures + pictures[-1:] * 6, 25) == [*range(11), 15]


@pytest.mark.parametrize(("interval", "lefts"), [(0.2, [50, 54, 50, 54]), (0, [50] * 4)])
def test_a_carried_frame_has_its_records_and_keeps_the_estimate(here, pipeline, interval, lefts):
    models = pipeline([(50, 40, 110, 200)], search_interval=interval)  # it finds only this box
    predict(film("in.mp4", [scene(50), scene(54)] * 2), "out", models)
    assert [record["body_xyxy"][0] for record in records()] == pytest.approx(lefts, abs=0.5)
    assert len({record["body_gender_score"] for record in records()}) == 1


def test_blur_searches_every_frame_for_what_to_hide(pipeline):
    job = Job(pipeline([(50, 40, 110, 200)]), Predicted("out"), False, blur=True, shot_folders=[])
    analysis = Analysis(job, 10, [], write=print)
    analysis.plan(Frame(scene(50), Fraction(0)))
    planned = analysis.plan(Frame(scene(50), Fraction(1, 10)))
    assert not planned.is_due
    assert analysis.prepare(planned).heads_to_hide.tolist() == [[50, 40, 110, 72]]


@pytest.mark.parametrize("interval", [-0.1, 5, float("nan")])
def test_an_interval_that_cannot_be_meant_is_refused(pipeline, interval):
    with pytest.raises(UsageError, match="search_interval cannot be"):
        pipeline(search_interval=interval)
