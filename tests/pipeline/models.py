"""ONNX files whose answers are known. scripts/check-wheel uses them too."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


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


def save_detector(path, bodies=(), heads=(), columns=7):
    """A two-class YOLOX that always finds these boxes, in the pixels of its 416x416 canvas."""
    output = np.zeros((1, 3549, columns), np.float32)
    labelled = [(0, box) for box in bodies] + [(1, box) for box in heads]
    for cell, (label, box) in enumerate(labelled):
        top_left, bottom_right = np.reshape(box, (2, 2)) / 8  # in cells of the finest grid
        output[0, cell, :2] = (top_left + bottom_right) / 2 - (cell, 0)
        output[0, cell, 2:4] = np.log(bottom_right - top_left)
        output[0, cell, [4, 5 + label]] = (1, 0.9)
    nodes = [helper.make_node("Identity", ["boxes"], ["output"])]
    image = (TensorProto.FLOAT, [1, 3, 416, 416])
    return save_model(path, nodes, image, ["output"], {"boxes": output})


def save_any_size_detector(path):
    """A one-class YOLOX that finds a person of 2 by 4 cells in each white cell of its grids.

    Like the makers' file, it states one size of input, and its layers take any.
    """
    weights = np.zeros((6, 3, 1, 1), np.float32)
    weights[4] = 1 / (3 * 255)
    constants = {
        "weights": weights,
        "bias": np.float32([0.5, 0.5, np.log(2), np.log(4), 0, 0.9]),
        "rows": [1, 6, -1],
    }
    nodes = []
    for stride in (8, 16, 32):
        cell = [stride, stride]
        nodes += [
            helper.make_node(
                "AveragePool", ["image"], [f"mean {stride}"], kernel_shape=cell, strides=cell
            ),
            helper.make_node("ThresholdedRelu", [f"mean {stride}"], [f"lit {stride}"], alpha=200.0),
            helper.make_node("Conv", [f"lit {stride}", "weights", "bias"], [f"map {stride}"]),
            helper.make_node("Reshape", [f"map {stride}", "rows"], [f"grid {stride}"]),
        ]
    nodes.append(helper.make_node("Concat", ["grid 8", "grid 16", "grid 32"], ["all"], axis=2))
    nodes.append(helper.make_node("Transpose", ["all"], ["output"], perm=[0, 2, 1]))
    image = (TensorProto.FLOAT, [1, 3, 416, 416])
    return save_model(path, nodes, image, ["output"], constants)
