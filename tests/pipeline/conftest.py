import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from curation.core.downloads import YUNET
from curation.core.formats.modelcard import ModelCard
from curation.core.vision.framing import Preprocessing
from curation.pipeline import Pipeline
from tests.pipeline.drawn import DrawnFaceNetwork


def save_model(path, nodes, image, outputs, constants, metadata=None):
    values = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph(
        nodes, "made by a test", [helper.make_tensor_value_info("image", *image)], results, values
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


@pytest.fixture
def detector(tmp_path):
    """A two-class YOLOX that always finds these boxes, in the pixels of its 416x416 canvas."""

    def detector(bodies=(), heads=(), columns=7):
        output = np.zeros((1, 3549, columns), np.float32)
        labelled = [(0, box) for box in bodies] + [(1, box) for box in heads]
        for cell, (label, box) in enumerate(labelled):
            top_left, bottom_right = np.reshape(box, (2, 2)) / 8  # in cells of the finest grid
            output[0, cell, :2] = (top_left + bottom_right) / 2 - (cell, 0)
            output[0, cell, 2:4] = np.log(bottom_right - top_left)
            output[0, cell, [4, 5 + label]] = (1, 0.9)
        nodes = [helper.make_node("Identity", ["boxes"], ["output"])]
        return save_model(
            tmp_path / "detector.onnx",
            nodes,
            (TensorProto.FLOAT, [1, 3, 416, 416]),
            ["output"],
            {"boxes": output},
        )

    return detector


@pytest.fixture
def estimator(tmp_path):
    """A model that divides its input's mean level by 4 for the age, and by 255 for female."""

    def estimator(kind, outputs=("age", "female")):
        nodes = [
            helper.make_node("Cast", ["image"], ["levels"], to=TensorProto.FLOAT),
            helper.make_node("ReduceMean", ["levels", "axes"], ["mean"], keepdims=0),
            *(helper.make_node("Div", ["mean", f"per {name}"], [name]) for name in outputs),
        ]
        constants = {"axes": [1, 2, 3], "per age": np.float32(4), "per female": np.float32(255)}
        card = ModelCard(kind, Preprocessing(16, 16, "stretch"), "0-17,18+").to_metadata()
        path = tmp_path / f"{kind}-{'-'.join(outputs)}.onnx"
        return save_model(
            path, nodes, (TensorProto.UINT8, ["batch", 16, 16, 3]), outputs, constants, card
        )

    return estimator


@pytest.fixture
def yunet(tmp_path, monkeypatch):
    """The path of a face model that finds drawn faces. Only the network's session is replaced."""
    path = tmp_path / "models" / YUNET.name
    path.parent.mkdir()
    path.touch()
    real_session = onnxruntime.InferenceSession

    def session(model, *settings):
        return DrawnFaceNetwork() if model == path else real_session(model, *settings)

    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setenv("CURATE_MODELS", str(path.parent))
    return path


@pytest.fixture
def pipeline(detector, estimator, yunet):
    """With `coco`, its detector finds no heads, as the makers' does not."""

    def pipeline(bodies=(), heads=(), coco=False, **options):
        models = {"head": estimator("face"), "body": estimator("body", ["female"])}
        return Pipeline(detector(bodies, heads, 85 if coco else 7), **models | options)

    return pipeline
