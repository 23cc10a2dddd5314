import pickle
import shutil

import numpy as np
import polars as pl
import pytest
import torch
from torch.utils.data import DataLoader

from curation.core.errors import DataError
from curation.core.images import decode
from curation.training import ShardDataset, reader
from curation.training.augment import AUGMENTATIONS


def epoch(data, **options):
    """Each sample's pixels, in the order served."""
    data.set_epoch(0)
    batches = DataLoader(data, batch_size=None, **options)
    return [
        (name, image.numpy().tobytes())
        for x in batches
        for name, image in zip(x["sample_id"], x["image"], strict=True)
    ]


def stored(shards, split):
    return pl.read_parquet(shards / f"face/{split}-*.parquet")


@pytest.mark.parametrize(
    ("world_size", "workers", "batch_size"),
    [(1, 0, 64), (1, 2, 50), (2, 1, 7), (3, 0, 1), (5, 0, 69)],
)
def test_each_row_comes_once_with_the_same_pixels_under_any_ranks_and_workers(
    shards, world_size, workers, batch_size
):
    ranks = [
        ShardDataset(
            shards / "face", "train", batch_size, augment="mild", rank=rank, world_size=world_size
        )
        for rank in range(world_size)
    ]
    served = [sample for rank in ranks for sample in epoch(rank, num_workers=workers)]
    assert sorted(name for name, _ in served) == sorted(stored(shards, "train")["sample_id"])
    assert len({len(list(rank)) for rank in ranks} | {len(rank) for rank in ranks}) == 1
    assert dict(served) == dict(epoch(ShardDataset(shards / "face", augment="mild")))


def test_evaluation_neither_pads_nor_drops_and_gives_the_stored_rows(shards):
    rows = stored(shards, "val")
    served = [
        x
        for rank in range(4)
        for x in epoch(ShardDataset(shards / "face", "val", 30, rank=rank, world_size=4))
    ]
    assert served == [
        (name, decode(image["bytes"]).tobytes())
        for name, image in rows.select("sample_id", "image").rows()
    ]
    batch = next(iter(ShardDataset(shards / "face", "val", 1000)))
    assert np.array_equal(batch["age"], rows["age"].to_numpy(), equal_nan=True)
    assert np.array_equal(
        batch["female"], (rows["gender"] == "female").cast(float).to_numpy(), equal_nan=True
    )


def test_streaming_and_a_spawned_workers_copy_give_what_the_memory_map_does(shards):
    mapped = ShardDataset(shards / "face", augment="surveillance")
    assert epoch(ShardDataset(shards / "face", augment="surveillance", decode_up_to=0)) == epoch(
        mapped
    )
    assert epoch(pickle.loads(pickle.dumps(mapped))) == epoch(mapped)


def test_the_epoch_and_the_seed_change_the_order_even_in_persistent_workers(shards):
    data = ShardDataset(shards / "face")
    loader = DataLoader(data, batch_size=None, num_workers=1, persistent_workers=True)
    first = torch.cat([batch["row"] for batch in loader])
    data.set_epoch(1)
    assert not torch.equal(first, torch.cat([batch["row"] for batch in loader]))
    assert not torch.equal(
        first, torch.cat([batch["row"] for batch in ShardDataset(shards / "face", seed=1)])
    )


def one_pass(batches):
    return [(batch["sample_id"], batch["image"].numpy().tobytes()) for batch in batches]


def told(shards, number, first_step=0, **options):
    """What a new dataset serves when it is told the epoch."""
    data = ShardDataset(shards / "face", augment="mild", **options)
    data.set_epoch(number, first_step)
    return one_pass(data)


@pytest.mark.parametrize("place", [{}, {"rank": 1, "world_size": 2}])
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_each_pass_is_the_next_epoch(shards, workers, persistent, place):
    data = ShardDataset(shards / "face", augment="mild", **place)
    loader = DataLoader(data, batch_size=None, num_workers=workers, persistent_workers=persistent)
    passes = [one_pass(loader) for _ in range(2)]
    assert passes[0] != passes[1]
    assert passes == [told(shards, number, **place) for number in range(2)]
    next(iter(loader))  # a pass that is given up counts in all workers
    assert one_pass(loader) == told(shards, 3, **place)

    data.set_epoch(7, first_step=1)
    assert one_pass(loader) == told(shards, 7, **place)[1:]
    assert one_pass(loader) == told(shards, 8, **place)


def test_the_passes_of_a_copy_count_under_changing_workers(shards):
    data = pickle.loads(pickle.dumps(ShardDataset(shards / "face", augment="mild")))
    for number, workers in enumerate([1, 2, 0, 2]):
        assert one_pass(DataLoader(data, batch_size=None, num_workers=workers)) == told(
            shards, number
        )


def test_ranks_that_begin_after_the_dataset_was_made_share_each_epoch(shards, monkeypatch):
    data = ShardDataset(shards / "face", augment="mild")
    for number in range(2):
        for rank in range(2):
            monkeypatch.setattr(reader, "rank_and_world_size", lambda rank=rank: (rank, 2))
            assert one_pass(data) == told(shards, number, rank=rank, world_size=2)


def test_every_pass_over_val_is_the_same(shards):
    data = ShardDataset(shards / "face", "val", augment="mild")
    assert one_pass(data) == one_pass(data)


def test_a_damaged_shard_is_an_error_that_names_it(shards, tmp_path):
    shutil.copytree(shards / "face", tmp_path / "face")
    path = max((tmp_path / "face").glob("train-*"))
    data = bytearray(path.read_bytes())
    data[5000] ^= 1
    path.write_bytes(data)
    with pytest.raises(DataError, match=f"{path.name} is damaged"):
        ShardDataset(tmp_path / "face")


def test_the_surveillance_preset_spans_the_thesiss_ranges():
    keys = np.arange(3000, dtype=np.uint64)
    greys = AUGMENTATIONS["surveillance"](
        np.full((30_000, 2, 2, 3), 20, np.uint8), np.arange(30_000, dtype=np.uint64)
    )
    assert (greys.min(), greys.max()) == pytest.approx((0, (20 + 128) * 1.5), abs=8)
    dotted = np.zeros((3000, 65, 65, 3), np.uint8)
    dotted[:, 31:34, 51:54] = 255  # 20 pixels to the right of the middle
    moved = AUGMENTATIONS["surveillance"](dotted, keys)[..., 0].astype(float)
    moved -= moved[:, :1, :1]
    y, x = (
        np.einsum("nij,ij->n", moved, axis - 32) / moved.sum(axis=(1, 2))
        for axis in np.mgrid[:65, :65]
    )
    assert np.percentile(np.degrees(np.arctan2(y, x)), [0, 100]) == pytest.approx([-30, 30], abs=1)
    assert np.percentile(20 / np.hypot(x, y), [0, 100]) == pytest.approx([0.75, 1], abs=0.02)
