"""The detector's loss is the library's, without its reads from the device."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from yolox.models import YoloxHead

from curation.core.formats.shards import Shards
from curation.core.vision.boxes import grid_cells
from curation.training.detection.loss import Truth, detection_loss
from curation.training.detection.scenes import SceneDataset
from curation.training.detection.yolox import Detector
from tests.training.scenes import scene_settings

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # the library's torch.cuda.amp

SIZE = (96, 128)
CELLS = torch.from_numpy(grid_cells(*SIZE))


def crowds(counts, seed):
    """Overlapping boxes, and logits that predict the nearest of them roughly."""
    random = np.random.default_rng(seed)
    xyxy = np.zeros((len(counts), max(*counts, 1), 4), np.float32)
    logits = random.normal(0, 1, (len(counts), len(CELLS), 6)).astype(np.float32)
    places = CELLS[:, :2].numpy()
    strides = CELLS[:, 2:].numpy()
    for boxes, output, count in zip(xyxy, logits, counts, strict=True):
        centres = random.uniform(0, SIZE[::-1], (count, 2))
        sizes = random.uniform(4, 60, (count, 2))
        boxes[:count] = np.hstack([centres - sizes / 2, centres + sizes / 2])
        if count:
            nearest = np.abs((places * strides)[:, None] - centres).sum(axis=2).argmin(axis=1)
            output[:, :4] *= 0.2
            output[:, :2] += centres[nearest] / strides - places
            output[:, 2:4] += np.log(sizes[nearest] / strides)
    return torch.from_numpy(logits).requires_grad_(), torch.from_numpy(xyxy)


def ours(logits, xyxy):
    return detection_loss(logits, CELLS, Truth(xyxy, torch.zeros(logits.shape[:2], dtype=bool)))


def the_librarys(logits, xyxy):
    strides = CELLS[:, 2:]
    centres = (logits[..., :2] + CELLS[:, :2]) * strides
    decoded = torch.cat([centres, logits[..., 2:4].exp() * strides, logits[..., 4:]], dim=2)
    sizes = xyxy[..., 2:] - xyxy[..., :2]
    labels = torch.cat([torch.zeros_like(sizes[..., :1]), xyxy[..., :2] + sizes / 2, sizes], dim=2)
    grid = [[column[None]] for column in CELLS.T]
    return YoloxHead(1, width=0.01).get_losses(None, *grid, labels, decoded, [], torch.float32)[0]


@pytest.mark.parametrize("counts", [(1, 3), (40, 0, 7), (150, 20), (0, 0)])
@pytest.mark.parametrize("seed", range(3))
def test_the_loss_and_its_gradient_are_the_librarys(counts, seed):
    logits, xyxy = crowds(counts, seed)
    got = ours(logits, xyxy)
    wanted = the_librarys(logits, xyxy)
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(
        torch.autograd.grad(got, logits), torch.autograd.grad(wanted, logits)
    )


class ReadBacks(TorchDispatchMode):
    """Counts the operations for which the host needs a tensor's values."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(function.tags):
            self.counts[str(function)] += 1
        return function(*arguments, **(keywords or {}))


def test_a_training_step_reads_nothing_back_and_empties_no_cache(shards, monkeypatch):
    emptied = []
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: emptied.append(True))
    with ReadBacks() as theirs:
        the_librarys(*crowds((40, 7), seed=0))
    assert theirs.counts.total() > 47, "the counter sees a read for each box"
    assert len(emptied) == 2

    emptied.clear()
    settings = scene_settings()
    batch = next(iter(SceneDataset(Shards.open(shards / "scene"), "train", settings)))
    model = Detector(settings, load=False).train()
    with ReadBacks() as step:
        model(batch).backward()
    assert not step.counts
    assert not emptied

    # A tensor without values refuses every read, also by `tolist` or `numpy`.
    hollow = {name: value.to("meta") for name, value in batch.items() if torch.is_tensor(value)}
    truth = Truth(hollow["head_xyxy"], hollow["head_unknown"])
    logits = torch.empty(*truth.unknown.shape, 6, device="meta")
    assert detection_loss(logits, hollow["cells"], truth).is_meta
