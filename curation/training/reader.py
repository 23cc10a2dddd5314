"""A PyTorch dataset of ready batches over shards."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import IterableDataset, get_worker_info

from curation.core.errors import DataError, UsageError
from curation.core.formats.schema import SPLITS, Split
from curation.core.formats.shards import Shards
from curation.core.seeds import draw, draws
from curation.training.augment import PRESETS, Keys, Preset, mix
from curation.training.rows import DECODE_ONCE_UP_TO, SplitRows

Batch = dict[str, Any]


class ShardDataset(IterableDataset[Batch]):
    """One split's batches. Iterate over it, or wrap it in `DataLoader(dataset, batch_size=None, num_workers=...)`.

    A batch has `image` (uint8, batch x height x width x RGB), `sample_id`, `row`, and `age`, `age_min`, `age_max` and
    `female` as floats with NaN where there is no label. Each row comes exactly once an epoch, over all workers and
    ranks. Its place and its augmentation depend on the seed, the epoch and its id alone.

    In training, which is the default for the train split, every rank takes the same number of steps, and batches are
    evened out to within one row. Otherwise rows come in order, and a rank may get one batch less than another.
    """

    def __init__(
        self,
        shards: Shards | Path | str,
        split: Split = "train",
        batch_size: int = 64,
        *,
        augment: Preset = "none",
        training: bool | None = None,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        decode_up_to: int = DECODE_ONCE_UP_TO,
    ) -> None:
        if split not in SPLITS or augment not in PRESETS or batch_size < 1:
            raise UsageError(
                f"Expected a split of {SPLITS}, an augment of {tuple(PRESETS)}, and a batch of 1 or more."
            )
        self.rows = SplitRows(
            shards if isinstance(shards, Shards) else Shards.open(shards), split, decode_up_to
        )
        self.batch_size, self.augment, self.seed = batch_size, augment, seed
        self.training = split == "train" if training is None else training
        joined = torch.distributed.is_available() and torch.distributed.is_initialized()
        self.rank = rank if rank is not None else torch.distributed.get_rank() if joined else 0
        self.world_size = world_size or (torch.distributed.get_world_size() if joined else 1)
        self._ids = self.rows.labels["sample_id"]
        self._keys = draws(0, "reader", self._ids.to_pylist()).astype(np.uint64)
        self._labels = {name: self.rows.years(name) for name in ("age", "age_min", "age_max")}
        self._labels["female"] = self.rows.female
        self._chosen = np.arange(len(self.rows))
        self._position = torch.zeros(
            2, dtype=torch.int64
        ).share_memory_()  # so that persistent workers see it change

    def set_epoch(self, epoch: int, first_step: int = 0) -> None:
        """Call this before each epoch. `first_step` skips the steps that were taken before a pause."""
        self._position.copy_(torch.tensor([epoch, first_step]))

    def keep(self, wanted: NDArray[np.bool_]) -> None:
        """Serve only these rows."""
        self._chosen = np.flatnonzero(wanted)

    def __len__(self) -> int:
        """This rank's steps in a whole epoch."""
        return len(range(self.rank, self._batch_count(), self.world_size))

    def __iter__(self) -> Iterator[Batch]:
        epoch, first_step = self._position.tolist()
        keys = mix(self._keys ^ np.uint64(draw(self.seed, epoch)))
        if self.training:
            order = self._chosen[np.argsort(keys[self._chosen], kind="stable")]
            batches = np.array_split(order, self._batch_count()) if len(order) else []
        else:
            batches = [
                self._chosen[at : at + self.batch_size]
                for at in range(0, len(self._chosen), self.batch_size)
            ]
        worker = get_worker_info()
        mine = batches[self.rank :: self.world_size][first_step:]
        for rows in mine[worker.id :: worker.num_workers] if worker else mine:
            yield {
                "row": torch.from_numpy(rows),
                "sample_id": self._ids.take(rows).to_pylist(),
                **self.load(rows, keys[rows]),
            }

    def load(self, rows: NDArray[np.intp], keys: Keys) -> Batch:
        if self.rows.shards.kind == "scene":
            raise UsageError(
                "These shards hold scenes. Read them with curation.training.detection.scenes.SceneDataset."
            )
        images = self.rows.pictures(rows)
        if augmentation := PRESETS[self.augment]:
            augmentation(images, keys)
        labels = {name: torch.from_numpy(values[rows]) for name, values in self._labels.items()}
        return {"image": torch.from_numpy(images), **labels}

    def plain(self, rows: NDArray[np.intp]) -> torch.Tensor:
        """These rows' pictures as a model takes them, with no augmentation."""
        return torch.from_numpy(self.rows.pictures(rows))

    def _batch_count(self) -> int:
        rows = len(self._chosen)
        if not self.training:
            return -(-rows // self.batch_size)
        if 0 < rows < self.world_size:
            raise DataError(
                f"{self.rows.shards.folder} has {rows} rows to train on, too few for {self.world_size} ranks."
            )
        # Batch norm cannot learn from a batch of one, so no step is added that would leave one.
        most = max(rows // (self.world_size * min(self.batch_size, 2)), min(rows, 1))
        return min(-(-rows // (self.batch_size * self.world_size)), most) * self.world_size
