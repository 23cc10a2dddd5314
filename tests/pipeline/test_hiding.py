"""A head stays hidden in the frames in which the detectors do not find it."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from curation.core.vision.boxes import as_boxes
from curation.pipeline import predict
from curation.pipeline.output.blurring import Hider
from curation.pipeline.tracking.optical_flow import View
from curation.pipeline.video.reader import Frame
from tests.pipeline.drawn import blank, film, noise, shows_disc, watch, with_disc, with_face

HEAD = cv2.resize(noise(12, 12), (48, 48), interpolation=cv2.INTER_CUBIC)


def hidden_frames(lefts, found, rate=10, post=None, gone_at=None):
    """The numbers of the frames in which no pixels of a head at these places are left.

    From the frame `gone_at` on, something else is in its place.
    """
    hider = Hider()
    given = []
    patches = [HEAD] * (gone_at or len(lefts)) + [HEAD // 4 + 190] * len(lefts)
    for number, left in enumerate(lefts):
        pixels = blank(200, 512)
        pixels[60:108, left : left + 48] = patches[number]
        if post:
            pixels[:, post : post + 24] = noise(200, 24)
        heads = as_boxes([(left, 60, left + 48, 108)] if number in found else [])
        given += hider.add(Frame(pixels, number / Fraction(rate)), [], View.of(pixels), heads)
    shown = [frame.pixels for frame, _ in given + hider.finish()]
    return [
        number
        for number, (pixels, left) in enumerate(zip(shown, lefts, strict=True))
        if (pixels[60:108, left : left + 48] == patches[number]).all(axis=2).mean() < 0.01
    ]


def test_a_head_is_hidden_from_shortly_before_it_is_found_until_shortly_after_it_is_gone():
    assert hidden_frames([20] * 40, found=[10], gone_at=11) == list(range(5, 26))
    assert hidden_frames([20] * 70, found=[10], gone_at=41) == list(range(5, 56))


@pytest.mark.parametrize("step", [0, 10])
def test_a_lost_head_is_hidden_while_it_is_still_there(step):
    lefts = [20 + step * number for number in range(40)]
    assert hidden_frames(lefts, found=[10]) == list(range(5, 40))


@pytest.mark.parametrize("speed", [0, 6], ids=["stands", "passes"])
def test_a_lost_head_stays_hidden_whatever_is_in_front_of_a_part_of_it(speed):
    hider = Hider()
    frames = [blank(200, 512) for _ in range(60)]
    for number, pixels in enumerate(frames):
        pixels[60:108, 20:68] = HEAD
        if number:
            left = 38 + speed * (number - 1)
            pixels[:, left : left + 12] = noise(200, 12)
        heads = as_boxes([] if number else [(20, 60, 68, 108)])
        hider.add(Frame(pixels, Fraction(number, 10)), [], View.of(pixels), heads)
    hider.finish()
    assert not any(np.array_equal(pixels[60:108, 20:36], HEAD[:, :16]) for pixels in frames)


def test_what_was_once_mistaken_for_a_head_is_not_hidden_for_ever():
    assert hidden_frames([20] * 40, found=[0], rate=1) == list(range(31))


def test_a_head_that_passes_behind_a_post_is_hidden_all_the_way():
    lefts = range(20, 420, 10)
    found = [number for number, left in enumerate(lefts) if not 150 < left < 240]
    assert hidden_frames(lefts, found, post=200) == list(range(40))


def test_in_a_time_lapse_the_frames_on_either_side_are_hidden():
    assert hidden_frames([20] * 5, found=[2], rate=Fraction(1, 5), gone_at=3) == [1, 2, 3]


@pytest.mark.parametrize(("rate", "most"), [(10, 5), (10_000, 120)])
def test_few_frames_wait_whatever_the_timestamps(rate, most):
    hider = Hider()
    view = View.of(blank(32, 32))
    frames = (Frame(blank(32, 32), Fraction(number, rate)) for number in range(300))
    given = sum(len(hider.add(frame, [], view, as_boxes([]))) for frame in frames)
    assert 300 - given == len(hider.finish()) == most


def test_a_lost_head_keeps_its_place_when_the_frames_change_their_size():
    hider = Hider()
    small, large = noise(100, 100), noise(200, 200)
    hider.add(Frame(small, Fraction(0)), [], View.of(small), as_boxes([(60, 60, 80, 80)]))
    hider.add(Frame(large, Fraction(1, 10)), [], View.of(large), as_boxes([]))
    hider.finish()
    assert large[120:160, 120:160].std() < 15
    assert np.array_equal(large[:100], noise(200, 200)[:100])


@pytest.mark.parametrize("track", [False, True])
def test_blur_hides_a_face_in_the_frames_that_lack_it(here, pipeline, track):
    lost, found = with_disc(blank(), 200, 200), with_face(blank(), 200, 200, 100)
    video = film("in.mp4", [lost, lost, found, lost, lost, found, lost])
    for blur in (False, True):
        predict(video, "out", pipeline(coco=True), blur=blur, track=track)
        shown = [shows_disc(pixels, 200, 200) for _, pixels in watch("out/in.mp4")]
        assert shown == [not blur] * 7
