import numpy as np
import pytest
from onnx import TensorProto, helper

from curation.core.errors import UsageError
from curation.core.formats.modelcard import ModelCard
from curation.core.vision.framing import Preprocessing
from curation.pipeline import Person, predict
from curation.pipeline.estimation.ages import Age, MeanAge
from curation.pipeline.output.drawing import _label_text
from tests.pipeline.drawn import blank, film, records, with_face
from tests.pipeline.models import save_model

BODY = (20, 20, 120, 200)
HEAD = (40, 20, 100, 80)


@pytest.fixture
def doubting(tmp_path):
    """A model that gives every face 30 years, from 17 to 41, with a quarter's chance of 17."""
    distribution = np.zeros((1, 101), np.float32)
    distribution[0, [17, 30, 100]] = (0.25, 0.7, 0.05)
    constants = {
        "axes": [1, 2, 3],
        "last": [1],
        "nothing": np.float32(0),
        "years": np.float32(30),
        "bounds": np.float32([[17, 41]]),
        "chances": distribution,
    }
    nodes = [
        helper.make_node("Cast", ["image"], ["levels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["levels", "axes"], ["mean"], keepdims=0),
        helper.make_node("Mul", ["mean", "nothing"], ["zeros"]),
        helper.make_node("Unsqueeze", ["zeros", "last"], ["column"]),
        helper.make_node("Add", ["zeros", "years"], ["age"]),
        helper.make_node("Add", ["column", "bounds"], ["age_interval"]),
        helper.make_node("Add", ["column", "chances"], ["age_distribution"]),
    ]
    card = ModelCard("face", Preprocessing(16, 16, "stretch"), "0-17,18+").to_metadata()
    image = (TensorProto.UINT8, ["batch", 16, 16, 3])
    outputs = ["age", "age_interval", "age_distribution"]
    return save_model(tmp_path / "doubting.onnx", nodes, image, outputs, constants, card)


def portrait():
    return with_face(blank(208, 416), 70, 50, 40)


def test_the_interval_and_the_range_scores_are_the_models_own(pipeline, doubting):
    (person,) = pipeline([BODY], [HEAD], head=doubting)(portrait())
    assert (person.age, person.age_interval) == (30, (17, 41))
    assert person.age_range_scores == {"0-17": 0.25, "18+": 0.75}


def test_the_gaussian_is_an_option_and_serves_a_model_without_a_distribution(pipeline, doubting):
    (person,) = pipeline([BODY], [HEAD], head=doubting, range_scores="thesis")(portrait())
    assert person.age_range_scores == {"0-17": 0.202, "18+": 0.798}
    (person,) = pipeline([BODY], [HEAD])(portrait())
    assert person.age_interval is None
    assert sum(person.age_range_scores.values()) == pytest.approx(1)
    with pytest.raises(UsageError, match="'model' or 'thesis'"):
        pipeline(range_scores="gaussian")


def test_a_long_track_is_no_surer_than_its_frames(here, pipeline, doubting):
    models = pipeline([BODY], [HEAD], head=doubting)
    predict(film("in.mp4", [portrait()] * 20), "out", models, track=True)
    (person,) = records("people")
    assert person["age_interval"] == [17, 41]
    assert person["age_range_scores"] == {"0-17": 0.25, "18+": 0.75}
    assert all(record["age_interval"] == [17, 41] for record in records())


def test_one_clear_frame_outweighs_many_that_show_little():
    mean = MeanAge()
    for _ in range(10):
        mean.add(Age(56, (10, 75)), clearness=0.1)
    mean.add(Age(8, (6, 10)), clearness=1)
    assert mean.value.years == pytest.approx(10, abs=0.5)


def test_sure_frames_that_disagree_widen_the_interval():
    mean = MeanAge()
    mean.add(Age(20, (17, 23)), clearness=1)
    mean.add(Age(50, (44, 56)), clearness=1)
    low, high = mean.value.interval
    assert low < 20 and high > 50


@pytest.mark.parametrize(
    ("interval", "label"),
    [((27, 34), "male 30"), ((21.6, 44), "male 22-44"), ((8, 66), "male"), (None, "male 30")],
)
def test_the_label_says_no_more_than_the_interval(interval, label):
    assert _label_text(Person(age=30.2, age_interval=interval, gender="male")) == label
