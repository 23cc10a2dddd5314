"""A class that a picture does not label is neither taught nor scored there."""

import json
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import torch

from curation.core.errors import UsageError
from curation.core.formats.shards import Shards
from curation.core.scenes import CLASSES, LABELLED_CLASSES
from curation.core.vision.boxes import grid_cells
from curation.pipeline.detection import yolox
from curation.scoring.detection import average_precision
from curation.training.detection.recipe import recipe
from curation.training.detection.scenes import SceneDataset
from curation.training.detection.yolox import Detector
from tests.training.scenes import scene_settings

SETTINGS = scene_settings()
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
    for name, branch in model.branches.items():
        branch.head.obj_preds[0].register_full_backward_hook(
            lambda _, __, output, name=name: gradients.update({name: output[0]})
        )
    model(next(iter(data))).backward()
    heads_only, both = range(2)
    assert not gradients["person"][heads_only].any()
    assert (gradients["head"][heads_only] > 0).all(), "it is still taught as no head"
    assert (gradients["person"][both] > 0).all()


def test_without_starting_weights_a_class_that_no_picture_labels_is_never_found(data):
    images = data.plain(np.arange(1))
    with torch.no_grad():
        (of_heads,) = Detector(scene_settings(classes=("head",)), load=False).eval()(images)
        (of_people,) = Detector(scene_settings(classes=("person",)), load=False).eval()(images)
    assert not len(yolox.decode(of_heads[0].numpy(), data.size, PERSON, 1e-9).xyxy)
    assert len(yolox.decode(of_heads[0].numpy(), data.size, HEAD, 1e-9).xyxy)
    assert of_people.shape[2] == 6, "so the pipeline finds heads by their faces"


def test_learning_heads_changes_no_box_or_score_of_people(shards):
    suited = recipe(labelling(head=100), {}, ("person",))
    settings = scene_settings(pretrained=True, batch_size=2, **suited)
    data = SceneDataset(Shards.open(shards / "scene"), "train", settings)
    images = data.plain(np.arange(2))
    model = Detector(settings, load=False)
    with torch.no_grad():
        (before,) = model.eval()(images)
    optimizer = torch.optim.AdamW(model.parameters())
    model.train()(next(iter(data))).backward()
    optimizer.step()
    with torch.no_grad():
        (after,) = model.eval()(images)
    assert torch.equal(after[..., :6], before[..., :6])
    assert not torch.allclose(after[..., 6:], before[..., 6:])


def labelling(person=0, head=0, both=0):
    """Shards with so many train scenes that label each."""
    attributes = [None] * both
    for name, count in (("person", person), ("head", head)):
        attributes += [json.dumps({"labelled_classes": name})] * count
    return SimpleNamespace(labels=lambda *_: pa.table({"attributes": attributes}))


@pytest.mark.parametrize(
    ("pictures", "learnt", "kept", "backbone_learns"),
    [
        ({"head": 3000}, ("head",), ("person",), False),
        ({"head": 3000, "both": 5}, ("head",), ("person",), False),
        ({"head": 3000, "person": 100}, ("person", "head"), (), False),
        ({"head": 3000, "both": 15_000}, ("person", "head"), (), True),
        ({"person": 20}, ("person",), (), True),
    ],
)
def test_the_recipe_learns_what_is_labelled_and_keeps_the_rest(
    pictures, learnt, kept, backbone_learns
):
    settings = scene_settings(pretrained=True, **recipe(labelling(**pictures), {}, ("person",)))
    assert settings.classes == learnt
    assert settings.kept_classes == kept
    assert (settings.freeze == 0) == backbone_learns


def test_a_backbone_that_would_forget_people_is_refused():
    with pytest.raises(UsageError, match="do not label the class person"):
        recipe(labelling(head=100), {"freeze": 8}, ("person",))


def test_a_small_set_gets_more_epochs():
    epochs = [
        recipe(labelling(both=rows), {}, ("person",))["epochs"] for rows in (40, 1000, 15_000)
    ]
    assert epochs == [100, 35, 10]


def test_a_mosaic_joins_only_pictures_that_label_the_same_classes(data):
    joined = []
    scene_of = data._scene
    data._scene = lambda row: joined.append(row) or scene_of(row)
    for seed in range(12):
        data._augmented(scene_of(0), 0, np.random.default_rng(seed))
    assert len(joined) > 6
    assert not data.labelled[joined, PERSON].any()


def test_finding_an_unlabelled_body_costs_no_precision(data):
    def oracle(images):
        """Finds every body and head, labelled or not."""
        grid = grid_cells(*data.size)
        output = np.zeros((len(grid), 7), np.float32)
        boxes = [box for box in data.all_boxes(next(rows)) if not box["ignore"]]
        for cell, box in enumerate(boxes):
            corners = np.reshape(box["xyxy"], (2, 2)) / grid[cell, 2]
            output[cell, :2] = corners.mean(axis=0) - grid[cell, :2]
            output[cell, 2:4] = np.log(corners[1] - corners[0])
            output[cell, [4, 5 + CLASSES.index(box["label"])]] = 1
        return output[None]

    count = len(data.rows)
    rows = iter(range(count))
    pictures = map(data.rows.picture, range(count))
    heads_only = json.dumps({LABELLED_CLASSES: "head"})
    attributes = [None if data.labelled[row, PERSON] else heads_only for row in range(count)]
    labels = pa.table({"attributes": attributes, "boxes": list(map(data.boxes, range(count)))})
    scores = average_precision(oracle, labels, pictures, data.size)
    assert scores["scored"] == {"person": count // 2, "head": count}
    assert scores["classes"]["person"]["ap50"] > 0.98
