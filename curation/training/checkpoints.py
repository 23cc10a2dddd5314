"""A run's safetensors files: its weights, and all that training needs to go on after a pause."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from curation.core.formats import runs
from curation.core.formats.checksums import BLANK_SEAL
from curation.core.formats.migrations.runs import current_tensors
from curation.training.history import Epoch

Tensors = dict[str, Tensor]


@dataclass
class Progress:
    epoch: int = 0
    step: int = 0  # within the epoch
    loss_sum: float = 0
    seconds: float = 0
    best_epoch: int = 0
    history: list[Epoch] = field(default_factory=list)


@dataclass(frozen=True)
class Checkpoint:
    model: Tensors
    best: Tensors
    """The model's weights after its best epoch so far."""
    optimizer: dict[int, Tensors]
    """The optimiser's state for each parameter, by its number."""
    scaler: dict[str, Any]
    progress: Progress

    def write(self, path: Path) -> None:
        parts = {"model": self.model, "best": self.best}
        parts |= {str(number): state for number, state in self.optimizer.items()}
        tensors = {f"{part}/{name}": parts[part][name] for part in parts for name in parts[part]}
        save_tensors(path, tensors, {"progress": asdict(self.progress), "scaler": self.scaler})

    @classmethod
    def read(cls, path: Path) -> Self:
        tensors, header = load_tensors(path)
        parts: dict[str, Tensors] = {}
        for key, value in tensors.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = value
        return cls(
            model=parts.pop("model"),
            best=parts.pop("best", {}),
            optimizer={int(number): state for number, state in parts.items()},
            scaler=header["scaler"],
            progress=Progress(**header["progress"]),
        )


def save_tensors(path: Path, tensors: Tensors, header: dict[str, Any] | None = None) -> None:
    # All under one key, since safetensors writes several in no fixed order.
    state = json.dumps(runs.RUN_FORMAT.stamp({**(header or {}), "seal": BLANK_SEAL}))
    on_cpu = {name: value.cpu().contiguous() for name, value in tensors.items()}
    with runs.sealed_file(path) as partial:
        partial.write_bytes(save(on_cpu, {"state": state}))


def load_tensors(path: Path) -> tuple[Tensors, dict[str, Any]]:
    """The tensors and the header of a file whose checksum holds."""
    runs.verify(path)
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
            header = json.loads((file.metadata() or {}).get("state", "{}"))
    except (SafetensorError, ValueError) as error:
        raise runs.damaged(path, error) from error
    return current_tensors(tensors), runs.as_current(header, path)
