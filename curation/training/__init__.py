"""Reading shards, and training and scoring models on them. It needs the `train` extra."""

from curation.core.errors import require_extra, require_opencv

require_opencv()
require_extra("train", "torch", "timm", "safetensors", "onnx", "onnxruntime")

from curation.training.reader import ShardDataset  # noqa: E402

__all__ = ["ShardDataset"]
