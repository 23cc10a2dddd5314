"""The training loop, for any model that maps a batch to its loss."""

import ctypes
import json
import logging
import math
import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.utils.data import DataLoader

from curation.core.errors import CurateError, DataError, UsageError
from curation.core.files import replacing
from curation.core.seeds import draw
from curation.core.workers import progress
from curation.training.reader import ShardDataset
from curation.training.settings import TrainSettings

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 120
_WAIT_FOR_VALIDATION = timedelta(hours=2)  # rank 0 does it alone
_WARM_UP = 0.08  # of all steps
_MAX_GRADIENT_NORM = 10


@dataclass(frozen=True)
class Machine:
    """This process's place among those that `torchrun` started, if it did."""

    device: torch.device
    rank: int = 0
    world_size: int = 1


def choose_device(name: str | None) -> torch.device:
    """The one named, else this process's GPU, else the CPU."""
    device = name or ("cuda" if torch.cuda.is_available() else "cpu")
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device == "cuda" else device
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise UsageError(
            f'The device "{device}" cannot be used: {str(error).splitlines()[0]}'
        ) from error


@contextmanager
def machine(device: str | None = None) -> Iterator[Machine]:
    chosen = choose_device(device)
    if chosen.type == "cpu":
        _keep_freed_memory()
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Machine(chosen)
        return
    torch.distributed.init_process_group(
        "nccl" if chosen.type == "cuda" else "gloo", timeout=_WAIT_FOR_VALIDATION
    )
    try:
        yield Machine(chosen, torch.distributed.get_rank(), torch.distributed.get_world_size())
    finally:
        torch.distributed.destroy_process_group()


def _keep_freed_memory() -> None:
    """glibc gives each large tensor back to the system, and every step then pays to fault its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        for trim_or_mmap_threshold in (-1, -3):
            ctypes.CDLL(None).mallopt(trim_or_mmap_threshold, 2**30)


def from_first_rank(function: Callable[[], Any]) -> Any:
    """Call the function on rank 0 alone, and give its result to every rank."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return function()
    try:
        result = [function() if torch.distributed.get_rank() == 0 else None]
    except CurateError as error:
        result = [error]
    torch.distributed.broadcast_object_list(result)
    if isinstance(result[0], CurateError):
        raise result[0]
    return result[0]


@dataclass
class Progress:
    epoch: int = 0
    step: int = 0  # within the epoch
    loss_sum: float = 0
    seconds: float = 0
    best_epoch: int = 0
    history: list[dict[str, float]] = field(default_factory=list)


@dataclass
class Trainer:
    """`validate` scores the model as it stands; the lower its `score`, the better."""

    model: nn.Module
    data: ShardDataset
    validate: Callable[[], dict[str, float]]
    settings: TrainSettings
    checkpoint: Path
    machine: Machine
    workers: int = 0

    def __post_init__(self) -> None:
        device = self.machine.device
        self.model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = _optimizer(self.model, self.settings)
        half = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
        self.precision = torch.float16 if half else torch.bfloat16
        self.scaler = torch.amp.GradScaler(device.type, enabled=half)
        self.progress, self.best = Progress(), dict[str, Tensor]()

    def fit(self) -> Progress:
        """Train, from the checkpoint if there is one, and leave the model with its best epoch's weights."""
        if saved := from_first_rank(self._read_checkpoint):
            self._restore(*saved)
        network = self.model
        if self.machine.world_size > 1:
            network = nn.parallel.DistributedDataParallel(self.model)
        state, settings = self.progress, self.settings
        while state.epoch < settings.epochs and state.epoch - state.best_epoch < settings.patience:
            self._train_epoch(network)
            self.model.eval()
            scores = from_first_rank(self.validate)
            state.epoch += 1
            state.history.append(
                {"epoch": state.epoch, "loss": state.loss_sum / len(self.data), **scores}
            )
            state.step, state.loss_sum = 0, 0
            if scores["score"] <= min(entry["score"] for entry in state.history):
                state.best_epoch = state.epoch
                self.best = {name: value.clone() for name, value in self.model.state_dict().items()}
            if self.machine.rank == 0:
                log.info(
                    ", ".join(f"{name} {value:.4g}" for name, value in state.history[-1].items())
                )
            self._save()
        self.model.load_state_dict(self.best)
        return state

    def _train_epoch(self, network: nn.Module) -> None:
        state, device, steps = self.progress, self.machine.device, len(self.data)
        self.data.set_epoch(state.epoch, state.step)
        batches = DataLoader(
            self.data, batch_size=None, num_workers=self.workers, pin_memory=device.type == "cuda"
        )
        network.train()
        saved = last = time.monotonic()
        with progress(
            f"Epoch {state.epoch + 1}/{self.settings.epochs}",
            0 if self.machine.rank else steps,
            "step",
        ) as bar:
            bar.update(state.step)
            for batch in batches:
                # Dropout then depends on the step alone, so a resumed run needs no generator's state.
                torch.manual_seed(
                    draw(self.settings.seed, state.epoch, state.step, self.machine.rank)
                )
                for group in self.optimizer.param_groups:
                    group["lr"] = _learning_rate(
                        self.settings, (state.epoch + (state.step + 0.5) / steps)
                    )
                on_device = {
                    k: v.to(device, non_blocking=True) if isinstance(v, Tensor) else v
                    for k, v in batch.items()
                }
                try:
                    state.loss_sum += self._step(network, on_device)
                except torch.OutOfMemoryError as error:
                    raise UsageError(
                        f"{device} ran out of memory. Try a smaller --batch-size."
                    ) from error
                state.step += 1
                bar.update()
                now = time.monotonic()
                state.seconds, last = state.seconds + now - last, now
                if now - saved > CHECKPOINT_SECONDS:
                    self._save()
                    saved = now

    def _step(self, network: nn.Module, batch: dict[str, Any]) -> float:
        device = self.machine.device.type
        with torch.autocast(device, self.precision, enabled=device == "cuda"):
            loss = network(batch)
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), _MAX_GRADIENT_NORM)
        if not (loss.isfinite() and (norm.isfinite() or self.scaler.is_enabled())):
            raise DataError(
                f"The loss diverged at step {self.progress.step + 1} of epoch {self.progress.epoch + 1}. "
                f"Try a --learning-rate below {self.settings.learning_rate:g}."
            )
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return float(loss.detach())

    def _save(self) -> None:
        if self.machine.rank == 0:
            parts = {"model": self.model.state_dict(), "best": self.best}
            parts |= {
                str(number): state for number, state in self.optimizer.state_dict()["state"].items()
            }
            tensors = {
                f"{part}/{name}": value
                for part, values in parts.items()
                for name, value in values.items()
            }
            about = {"progress": asdict(self.progress), "scaler": self.scaler.state_dict()}
            save_tensors(self.checkpoint, tensors, {"state": json.dumps(about)})

    def _read_checkpoint(self) -> tuple[dict[str, Tensor], dict[str, str]] | None:
        return load_tensors(self.checkpoint) if self.checkpoint.exists() else None

    def _restore(self, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = value
        self.model.load_state_dict(parts.pop("model"))
        self.best = parts.pop("best", {})
        parameters = [
            parameter for group in self.optimizer.param_groups for parameter in group["params"]
        ]
        for number, values in parts.items():
            like = parameters[
                int(number)
            ]  # the fused optimiser needs its state laid out as the parameter is
            self.optimizer.state[like] = {
                name: torch.empty_like(like).copy_(value) if value.ndim else value.to(like.device)
                for name, value in values.items()
            }
        about = json.loads(metadata["state"])
        self.progress = Progress(**about["progress"])
        if about["scaler"]:
            self.scaler.load_state_dict(about["scaler"])
        log.info("Resuming at step %d of epoch %d", self.progress.step + 1, self.progress.epoch + 1)


def _optimizer(model: nn.Module, settings: TrainSettings) -> torch.optim.Optimizer:
    learnt = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {
            "params": [parameter for parameter in learnt if parameter.ndim > 1],
            "weight_decay": settings.weight_decay,
        },
        {"params": [parameter for parameter in learnt if parameter.ndim <= 1], "weight_decay": 0},
    ]
    return (
        torch.optim.AdamW(groups, fused=True)
        if settings.optimizer == "adamw"
        else torch.optim.SGD(groups, momentum=0.9)
    )


def _learning_rate(settings: TrainSettings, epochs_done: float) -> float:
    if settings.schedule == "constant":
        return settings.learning_rate
    done = epochs_done / settings.epochs
    return settings.learning_rate * min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)


def save_tensors(
    path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    with replacing(path) as partial:
        partial.write_bytes(
            save({name: value.cpu().contiguous() for name, value in tensors.items()}, metadata)
        )


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            return {
                name: file.get_tensor(name) for name in file.offset_keys()
            }, file.metadata() or {}
    except (SafetensorError, FileNotFoundError) as error:
        raise DataError(
            f"{path} is missing or damaged ({error}). Train the run again, with --restart."
        ) from error
