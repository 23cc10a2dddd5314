"""Reading shards, and training models on them, which needs the `train` extra.

Opening a run (`run`) and scoring it (`evaluate`) need no torch.
"""

from typing import TYPE_CHECKING, Any

from curation.core.errors import require_extra, require_opencv

if TYPE_CHECKING:
    from curation.training.reader import ShardDataset

__all__ = ["ShardDataset"]


def require_torch() -> None:
    require_opencv()
    require_extra("train", "torch", "timm", "safetensors", "onnx", "onnxruntime")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    require_torch()
    from curation.training.reader import ShardDataset

    return ShardDataset
