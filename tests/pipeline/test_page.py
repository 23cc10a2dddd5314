import subprocess
import sys

import numpy as np
import pytest

from curation.core.ages import AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.vision.boxes import as_boxes
from curation.pipeline import Person, Pipeline
from curation.pipeline.association import associate

BODY, HEAD = (20, 20, 120, 400), (40, 20, 100, 80)


def frame(level=51):
    return np.full((416, 416, 3), level, np.uint8)


def test_the_head_model_sees_the_face_not_the_head_box_and_both_genders_are_kept(pipeline):
    pixels = frame(51)
    pixels[33:67, 53:87] = 240
    (person,) = pipeline([BODY], [HEAD])(pixels)
    assert (person.body_xyxy, person.head_xyxy) == (BODY, HEAD)
    assert (person.age, person.age_range) == (60, "18+")
    assert (person.head_gender, person.body_gender, person.gender) == ("female", "male", "female")
    assert 0.5 < person.gender_score < person.head_gender_score


def test_a_lone_head_a_lone_body_and_nobody_are_ordinary_results(pipeline):
    body, head = pipeline([BODY], [(200, 20, 260, 80)])(frame())
    assert (body.head_xyxy, body.age, body.gender, body.gender_score) == (None, None, "male", 0.8)
    assert (head.body_xyxy, head.age, head.body_gender) == (None, 12.8, None)
    assert pipeline()(frame()) == []


@pytest.mark.parametrize(
    "head", [(40, 20, 70, 50), (320, 20, 380, 80)], ids=["too small", "turned away"]
)
def test_a_face_that_cannot_be_judged_has_no_age(pipeline, head):
    (person,) = pipeline([], [head])(frame())
    assert (person.head_xyxy, person.age, person.age_range, person.gender) == (
        head,
        None,
        None,
        None,
    )


def test_the_head_and_body_models_are_each_optional_and_age_and_gender_may_be_two(
    pipeline, estimator
):
    (bare,) = pipeline([BODY], [HEAD], head=(), body=None)(frame())
    (two,) = pipeline(
        [BODY], [HEAD], head=[estimator("face", ["age"]), estimator("face", ["female"])], body=None
    )(frame())
    assert (bare.age, bare.gender, two.age, two.gender) == (None, None, 12.8, "male")


def test_boxes_come_back_in_the_pictures_own_pixels_and_inside_it(pipeline):
    (person,) = pipeline([BODY])(np.zeros((600, 832, 3), np.uint8))
    assert person.body_xyxy == (40, 40, 240, 600)


def test_in_a_crowd_each_body_gets_one_head_unless_the_thesiss_way_is_asked_for():
    bodies, heads = (
        as_boxes([(0, 0, 200, 400), (100, 40, 190, 300)]),
        as_boxes([(130, 40, 160, 70), (80, 0, 120, 40), (500, 0, 520, 20)]),
    )
    assert associate(heads, bodies) == [(0, 1), (1, 0)]
    assert associate(heads, bodies, "thesis") == [(0, 0), (1, 0)]


@pytest.mark.parametrize(
    ("age", "held_by", "tallest"),
    [(9, "0-9", "10-14"), (15, "15-24", "10-14"), (66, "65+", "55-64")],
)
def test_the_range_is_the_one_that_holds_the_age_not_the_tallest_gaussian(age, held_by, tallest):
    person = Person()
    person.conclude(age, None, AgeRanges.parse())
    assert (person.age_range, max(person.age_range_scores, key=person.age_range_scores.get)) == (
        held_by,
        tallest,
    )


def test_a_model_of_the_wrong_shape_is_refused_by_name(detector, estimator, tmp_path):
    (tmp_path / "page.onnx").write_text("<html>")
    for options, cause in (
        ({"detector": detector(columns=9)}, r"detector\.onnx is not a YOLOX.*\[1, 3549, 9\]"),
        ({"detector": estimator("face")}, r"face-age-female\.onnx is not a YOLOX"),
        ({"detector": tmp_path / "page.onnx"}, r"page\.onnx is not an ONNX model"),
        ({"head": estimator("body")}, "trained on body pictures"),
        ({"body": tmp_path / "detector.onnx"}, "does not carry its preprocessing"),
    ):
        with pytest.raises(DataError, match=cause):
            Pipeline(**options)
    with pytest.raises(DataError, match=r"page\.onnx is not a YuNet"):
        Pipeline(detector(), tmp_path / "page.onnx")
    with pytest.raises(UsageError, match="does not exist"):
        Pipeline(head=tmp_path / "no-run")


def test_the_pipeline_needs_neither_torch_nor_polars():
    code = "import sys, curation.pipeline.video; sys.exit(bool({'torch', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
