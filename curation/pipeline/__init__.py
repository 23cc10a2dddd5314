"""PAGE (pedestrian age and gender estimation): the people in a picture, with their age and gender.

It needs the `predict` extra, and no torch.
"""

from curation.core.errors import require_extra, require_opencv

require_opencv()
require_extra("predict", "av", "onnx")

from curation.pipeline.detection.detector import Detector  # noqa: E402
from curation.pipeline.estimation.person import Person  # noqa: E402
from curation.pipeline.output.summary import Predicted  # noqa: E402
from curation.pipeline.pipeline import Pipeline  # noqa: E402
from curation.pipeline.predicting import predict  # noqa: E402

__all__ = ["Detector", "Person", "Pipeline", "Predicted", "predict"]
