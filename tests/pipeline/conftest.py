import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from curation.core.formats.modelcard import ModelCard
from curation.core.vision.faces import Face
from curation.core.vision.framing import UTKFACE_LANDMARKS, Preprocessing
from curation.pipeline import Pipeline, page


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
        for cell, (label, box) in enumerate(
            [*((0, box) for box in bodies), *((1, box) for box in heads)]
        ):
            near, far = np.reshape(box, (2, 2))
            output[0, cell, [0, 1, 2, 3, 4, 5 + label]] = (
                *((near + far) / 16 - (cell, 0)),
                *np.log((far - near) / 8),
                1,
                0.9,
            )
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
    """A model whose age is its input's mean level over 4, and whose chance of female is that level over 255."""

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
def pipeline(detector, estimator, tmp_path, monkeypatch):
    """In place of YuNet, a face fills the middle half of every head. Right of x = 300 it is seen from the side."""

    class Faces:
        network_seconds = 0

        def __init__(self, model): ...

        def in_heads(self, pixels, heads):
            marks = (UTKFACE_LANDMARKS - 0.5) / 2
            return [
                Face(
                    x,
                    (x[:2] + x[2:]) / 2 + marks * (x[2:] - x[:2]) * (0.3 if x[0] > 300 else 1, 1),
                    0.9,
                )
                for x in heads
            ]

    monkeypatch.setattr(page, "FaceFinder", Faces)
    monkeypatch.setattr(page, "model_path", lambda *_: tmp_path)

    def pipeline(bodies=(), heads=(), **options):
        return Pipeline(
            detector(bodies, heads),
            **{"head": estimator("face"), "body": estimator("body", ["female"]), **options},
        )

    return pipeline
