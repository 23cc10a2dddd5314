import numpy as np
import pytest

from curation.core.errors import UsageError
from curation.core.vision.boxes import as_boxes
from curation.pipeline import Pipeline
from curation.pipeline.detection.association import associate
from curation.pipeline.detection.detector import ScoredBoxes
from curation.pipeline.detection.yolox import Yolox, _by_size, decode
from tests.pipeline.drawn import blank
from tests.pipeline.models import save_any_size_detector


@pytest.fixture
def any_size(tmp_path, yunet):
    return save_any_size_detector(tmp_path / "any-size.onnx")


def street():
    pixels = blank(1080, 1920)
    pixels[640:656, 1600:1616] = 255
    return pixels


def test_a_small_person_in_a_large_frame_is_found_unless_a_small_size_is_asked_for(any_size):
    (person,) = Pipeline(any_size)(street(), thorough=False)
    assert person.body_xyxy == (1592, 616, 1624, 680)
    assert Pipeline(any_size, detector_size=416)(street(), thorough=False) == []


def test_the_cost_is_told(any_size, detector):
    cost = Pipeline(any_size).search_cost(1080, 1920)
    assert "at 960x544" in cost and "64 pixels tall" in cost and "0.63 megapixels" in cost
    assert "at 1920x1088" in Pipeline(any_size).search_cost(1080, 1920, thorough=True)
    assert "at 416x416" in Pipeline(detector()).search_cost(1080, 1920)


def test_an_input_that_is_high_enough_for_a_close_up_gets_the_coarse_search_too(any_size):
    detector = Yolox(any_size)
    assert detector.input_sizes(400, 300, 512) == [(512, 384), (416, 320)]
    assert detector.input_sizes(720, 1280, 640) == [(384, 640)]


def test_a_size_that_cannot_be_used_is_refused(any_size, detector):
    with pytest.raises(UsageError, match=r"detector_size cannot be 0: .* 128"):
        Pipeline(any_size, detector_size=0)
    with pytest.raises(UsageError, match="takes one size"):
        Pipeline(detector(), detector_size=640)


def test_large_people_come_from_the_coarse_search_and_nobody_twice():
    small = (0, 0, 20, 50)
    middling = (100, 0, 200, 450)
    large = (300, 0, 700, 1000)
    half_of_large = (300, 0, 700, 490)
    fine = ScoredBoxes(as_boxes([small, middling, half_of_large]), np.float32([0.9, 0.8, 0.7]))
    coarse = ScoredBoxes(as_boxes([middling, large]), np.float32([0.6, 0.5]))
    assert list(map(tuple, _by_size(fine, coarse, 480).xyxy)) == [small, middling, large]


def test_a_detector_with_a_box_for_each_class_is_decoded():
    output = np.zeros((21, 12), np.float32)
    output[0] = (1, 1, 0, np.log(2), 1, 0.9, 1, 0.5, 0, 0, 1, 0.8)
    assert decode(output, (32, 32), 0, 0.5).xyxy.tolist() == [[4, 0, 12, 16]]
    assert decode(output, (32, 32), 1, 0.5).xyxy.tolist() == [[4, 0, 12, 8]]


def test_a_faint_box_across_two_people_takes_the_head_of_neither():
    bodies = as_boxes([(132, 102, 216, 447), (166, 100, 250, 464), (173, 93, 320, 474)])
    heads = as_boxes([(178, 104, 216, 152), (216, 96, 257, 148)])
    assert associate(heads, bodies, body_scores=[0.74, 0.37, 0.88]) == [(0, 0), (1, 2)]


def test_a_near_body_does_not_take_the_head_of_someone_far_behind():
    assert associate(as_boxes((90, 5, 110, 28)), as_boxes((0, 0, 150, 400))) == []


def test_a_turned_head_keeps_its_body_from_a_smaller_head_that_is_nearer_the_middle():
    heads = as_boxes([(364, 122, 393, 159), (318, 116, 354, 163)])
    assert associate(heads, as_boxes((299, 108, 428, 470))) == [(1, 0)]
