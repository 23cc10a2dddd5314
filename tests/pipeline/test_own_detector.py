"""A `Detector` of the user's own."""

import numpy as np
import pytest

from curation.core.errors import UsageError
from curation.pipeline import Pipeline, predict
from tests.pipeline.drawn import blank, film, records, with_face

BODY = (20, 20, 120, 200)
HEAD = (40, 20, 100, 80)


class BrightThings:
    """Takes whatever is white for one person."""

    finds_heads = False

    def __call__(self, pixels, min_score, side):
        rows, columns = np.nonzero(pixels.min(axis=2) > 200)
        if not len(rows):
            return {"person": ([], [])}
        return {"person": ([(columns.min(), rows.min(), columns.max(), rows.max())], [0.9])}


class Always:
    finds_heads = True

    def __init__(self, answer):
        self.answer = answer

    def __call__(self, pixels, min_score, side):
        return self.answer


def test_people_whom_it_finds_are_tracked_and_estimated(here, yunet, estimator):
    frames = [blank(208, 416) for _ in range(14)]
    for number, pixels in enumerate(frames[2:]):
        pixels[40:160, 50 + 4 * number : 90 + 4 * number] = 255
    models = Pipeline(BrightThings(), body=estimator("body", ["female"]), search_interval=0)
    done = predict(film("in.mp4", frames), "out", models, track=True)
    lefts = [record["body_xyxy"][0] for record in records()]
    assert lefts == pytest.approx(range(50, 98, 4), abs=1)
    assert [person["gender"] for person in records("people")] == ["female"]
    assert done.search_cost is None


def test_it_gives_the_same_people_as_a_model_that_finds_the_same_boxes(pipeline, estimator):
    own = Always({"person": ([BODY], [0.9]), "head": ([HEAD], [0.9])})
    models = Pipeline(own, head=estimator("face"), body=estimator("body", ["female"]))
    picture = with_face(blank(), 70, 50, 40)
    (person,) = models(picture)
    assert [person] == pipeline([BODY], [HEAD])(picture)
    assert person.age is not None


def test_its_boxes_are_clipped_and_the_faint_ones_dropped():
    boxes = [(-30, 20, 120, 900), (200, 20, 300, 200), (500, 20, 600, 200)]
    own = Always({"person": (boxes, [0.9, 0.1, 0.9]), "head": ([], [])})
    assert [person.body_xyxy for person in Pipeline(own)(blank())] == [(0, 20, 120, 416)]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, r'must return \{"person"'),
        ([[BODY], [0.9]], r'must return \{"person"'),
        ({"person": ([BODY], [0.9])}, r'must return \{"head"'),
        ({"person": ([BODY, BODY], [0.9])}, r"got \(2, 4\) and \(1,\)"),
        ({"person": ([BODY], [90])}, "scores from 0 to 1"),
        ({"person": ([(200, 20, 100, 180)], [0.9])}, "left, top, right, bottom"),
        ({"person": ([(np.nan, 20, 100, 180)], [0.9])}, "left, top, right, bottom"),
    ],
)
def test_an_answer_of_another_form_is_refused(answer, cause):
    with pytest.raises(UsageError, match=cause):
        Pipeline(Always(answer))(blank())


@pytest.mark.parametrize("given", [BrightThings, len], ids=["its class", "a function"])
def test_what_is_no_detector_is_refused(given):
    with pytest.raises(UsageError, match="no path, and no Detector"):
        Pipeline(given)
