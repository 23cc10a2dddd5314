"""Release 0.1.0's detector was the library's own module, with two classes on one branch."""

import torch
from yolox.models import YoloPafpn, YoloxHead, YoloxModule

from curation.pipeline.detection import yolox
from curation.training.detection.yolox import Detector
from tests.training.scenes import scene_settings


def test_its_weights_give_the_same_boxes_and_scores():
    torch.manual_seed(0)
    neck = YoloPafpn(0.33, 0.25, depthwise=True)
    released = YoloxModule(neck, YoloxHead(2, 0.25, depthwise=True))
    released.head.decode_in_inference = False
    images = torch.rand(2, 3, 64, 96) * 255
    for module in released.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eps = 1e-3
            module.momentum = 1
    model = Detector(scene_settings(), load=False)
    with torch.no_grad():
        released.backbone(images)  # for statistics that let the picture through to the output
        wanted = released.eval()(images)[0].numpy()
        model.load_state_dict(released.state_dict(prefix="network."))
        got = model.eval()(images)[0][0].numpy()
    for label in range(2):
        torch.testing.assert_close(
            tuple(yolox.decode(got, (64, 96), label, 0.01)),
            tuple(yolox.decode(wanted, (64, 96), label, 0.01)),
        )
