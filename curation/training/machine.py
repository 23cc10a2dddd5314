"""Where a run trains: its device, and its place among the processes that `torchrun` started."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import nn

from curation.core.errors import CurateError, UsageError

_WAIT_FOR_VALIDATION = timedelta(hours=2)  # rank 0 does it alone
_WIDEST_VECTOR = 16  # floats, with AVX-512


@dataclass(frozen=True)
class Machine:
    device: torch.device
    rank: int = 0
    world_size: int = 1

    def __str__(self) -> str:
        text = str(self.device)
        if self.device.type == "cuda":
            text += f" ({torch.cuda.get_device_name(self.device)})"
        if self.device.type == "cpu":
            text += f" (threads: {torch.get_num_threads()})"
        if self.world_size > 1:
            text += f", in each of {self.world_size} processes,"
        return text


def choose_device(name: str | None) -> torch.device:
    """The one named, else this process's GPU, else the CPU."""
    if not name:
        name = _fastest_device()
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f'The device "{name}" cannot be used: {cause}') from error


def _fastest_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    is_alone = int(os.environ.get("WORLD_SIZE", 1)) == 1  # processes cannot share a model on MPS
    return "mps" if is_alone and torch.backends.mps.is_available() else "cpu"


@contextmanager
def machine(device: str | None = None) -> Iterator[Machine]:
    """Join `torchrun`'s other processes, if there are any, for the length of the block."""
    chosen = choose_device(device)
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Machine(chosen)
        return
    backend = "nccl" if chosen.type == "cuda" else "gloo"
    with _stdout_to_stderr():  # Gloo greets there in torch 2.9 and 2.10, ahead of any --json
        torch.distributed.init_process_group(backend, timeout=_WAIT_FOR_VALIDATION)
    try:
        yield Machine(chosen, *rank_and_world_size())
    finally:
        torch.distributed.destroy_process_group()


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """By their descriptors, so that it holds for C++ too."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def rank_and_world_size() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


def from_first_rank(function: Callable[[], Any]) -> Any:
    """Call the function on rank 0 alone, and give its result or its error to every rank."""
    rank, world_size = rank_and_world_size()
    if world_size == 1:
        return function()
    outcome: list[Any] = [None]
    if rank == 0:
        try:
            outcome[0] = function()
        except CurateError as error:
            outcome[0] = error
    torch.distributed.broadcast_object_list(outcome)
    if isinstance(outcome[0], CurateError):
        raise outcome[0]
    return outcome[0]


def memory_format(model: nn.Module, device: torch.device) -> torch.memory_format:
    """Channels last, which is faster, wherever torch is right with it.

    On Apple's MPS, the gradient of a batch norm is then wrong in versions of torch that we allow.
    On a CPU, that of a strided 1x1 convolution writes out of bounds if there are fewer input
    channels than a vector holds. MobileOne begins with such a layer.
    """
    if device.type not in ("cpu", "cuda"):
        return torch.contiguous_format
    convolutions = (layer for layer in model.modules() if isinstance(layer, nn.Conv2d))
    for layer in convolutions:
        is_strided_1x1 = layer.kernel_size == (1, 1) and layer.stride != (1, 1)
        if is_strided_1x1 and layer.in_channels < _WIDEST_VECTOR:
            return torch.contiguous_format
    return torch.channels_last
