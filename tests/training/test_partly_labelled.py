"""A class that a picture does not label is neither taught nor scored there."""

import numpy as np
import pytest
import torch

from curation.core.formats.shards import Shards
from curation.core.vision.boxes import grid_cells
from curation.core.vision.framing import Preprocessing
from curation.pipeline import yolox
from curation.training.detection.precision import average_precision
from curation.training.detection.scenes import SceneDataset
from curation.training.detection.yolox import Detector
from curation.training.settings import resolve

SETTINGS = resolve(
    "scene", Preprocessing(160, 160), set(), {"pretrained": False, "input_size": "128x160"}
)
PERSON, HEAD = range(2)


@pytest.fixture
def data(shards):
    """The train scenes, in order, of which every second labels only heads."""
    data = SceneDataset(Shards.open(shards / "scene"), "train", SETTINGS, training=False)
    data.labelled[::2, PERSON] = False
    data.all_boxes = data.boxes
    data.boxes = lambda row: [
        box for box in data.all_boxes(row) if data.labelled[row, PERSON] or box["label"] == "head"
    ]
    return data


def test_an_unlabelled_body_is_not_taught_as_background(data):
    data.keep(np.arange(len(data.rows)) < 2)
    data.boxes = lambda _: []
    model = Detector(SETTINGS, load=False).train()
    gradients = {}
    for name in ("obj_preds", "cls_preds"):
        getattr(model.network.head, name)[0].register_full_backward_hook(
            lambda _, __, output, name=name: gradients.update({name: output[0]})
        )
    model(next(iter(data))).backward()
    heads_only, both = range(2)
    assert not gradients["obj_preds"][heads_only].any()
    assert not gradients["cls_preds"][heads_only, PERSON].any()
    assert (gradients["cls_preds"][heads_only, HEAD] > 0).all(), "it is still taught as no head"
    assert (gradients["obj_preds"][both] > 0).all()


def test_a_class_that_no_picture_labels_is_never_found(data):
    data.labelled[:, PERSON] = False
    data.keep(np.arange(len(data.rows)) < 2)
    batch = next(iter(data))
    model = Detector(SETTINGS, load=False).train()
    model(batch)
    with torch.no_grad():
        output = model.eval()(batch["image"])[0]
    assert output[..., 5 + PERSON].max() < 1e-6 < output[..., 5 + HEAD].min()


def test_a_mosaic_joins_only_pictures_that_label_the_same_classes(data):
    joined = []
    scene_of = data._scene
    data._scene = lambda row: joined.append(row) or scene_of(row)
    for seed in range(12):
        data._augmented(scene_of(0), 0, np.random.default_rng(seed))
    assert len(joined) > 6
    assert not data.labelled[joined, PERSON].any()


def test_finding_an_unlabelled_body_costs_no_precision(data):
    class Oracle(torch.nn.Linear):
        """Finds every body and head, labelled or not."""

        def forward(self, images):
            grid = grid_cells(*data.size)
            outputs = np.zeros((len(images), len(grid), 7), np.float32)
            for output in outputs:
                boxes = [box for box in data.all_boxes(next(rows)) if not box["ignore"]]
                for cell, box in enumerate(boxes):
                    corners = np.reshape(box["xyxy"], (2, 2)) / grid[cell, 2]
                    output[cell, :2] = corners.mean(axis=0) - grid[cell, :2]
                    output[cell, 2:4] = np.log(corners[1] - corners[0])
                    output[cell, [4, 5 + yolox.CLASSES.index(box["label"])]] = 1
            return (torch.from_numpy(outputs),)

    count = len(data.rows)
    rows = iter(range(count))
    scores = average_precision(Oracle(1, 1), data)
    assert scores["scored"] == {"person": count // 2, "head": count}
    assert scores["classes"]["person"]["ap50"] > 0.98
