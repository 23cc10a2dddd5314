"""Running ONNX files."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from curation.core.errors import DataError, UsageError
from curation.core.formats.modelcard import ModelCard
from curation.core.formats.schema import Kind
from curation.core.images import Pixels

log = logging.getLogger(__name__)

_BATCH = 32


class Network:
    """An ONNX file, or a run's folder that holds one."""

    def __init__(self, model: Path | str) -> None:
        self.path = Path(model) / "model.onnx" if Path(model).is_dir() else Path(model)
        if not self.path.is_file():
            raise UsageError(
                f'{self.path} does not exist. Expected an ONNX file, or a run that "curate train" finished.'
            )
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = (
            1  # these networks are too small to share out well; frames run side by side
        )
        providers = [
            x for x in onnxruntime.get_available_providers() if x.startswith(("CUDA", "CPU"))
        ]
        try:
            self.session = onnxruntime.InferenceSession(self.path, options, providers)
        except Exception as error:  # onnxruntime's errors share no base class
            raise DataError(f"{self.path} is not an ONNX model that can be run: {error}") from error
        self.network_seconds = 0.0

    def run(self, batch: NDArray[Any]) -> list[NDArray[np.float32]]:
        started = time.perf_counter()
        outputs: list[NDArray[np.float32]] = self.session.run(
            None, {self.session.get_inputs()[0].name: batch}
        )
        self.network_seconds += time.perf_counter() - started
        return outputs


class Estimator(Network):
    """An age or gender model from `curate train`, with the preprocessing that it carries."""

    def __init__(self, model: Path | str, kind: Kind) -> None:
        super().__init__(model)
        self.card = ModelCard.from_metadata(
            self.session.get_modelmeta().custom_metadata_map, self.path
        )
        if self.card.kind != kind:
            raise DataError(
                f"{self.path} was trained on {self.card.kind} pictures. Here a {kind} model is needed."
            )
        if not self.card.framed:
            log.warning(
                '%s was trained with "--framing none", and is right only if those faces were tight.',
                self.path,
            )
        self.outputs = [output.name for output in self.session.get_outputs()]

    def __call__(self, pictures: Sequence[Pixels]) -> list[dict[str, float]]:
        """`age`, `female` or both, for each picture that `card.picture` made."""
        estimates = []
        for start in range(0, len(pictures), _BATCH):
            batch = np.stack(pictures[start : start + _BATCH])
            estimates += [
                dict(zip(self.outputs, row, strict=True))
                for row in np.transpose(self.run(batch)).tolist()
            ]
        return estimates
