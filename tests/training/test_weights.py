"""`balance --weights`, from the command to the batches."""

from collections import Counter

import numpy as np
import polars as pl
from torch.utils.data import DataLoader

from curation import workflow
from curation.training import ShardDataset
from curation.training.weighting import WeightedEpochs
from tests.helpers import read


def ids_of(batches):
    return [batch["sample_id"] for batch in batches]


def test_epochs_have_one_length_and_go_round_a_crowded_bin():
    weights = np.array([0.25] * 40 + [1.5] * 4 + [1.0] * 3)
    keys = np.random.default_rng(0).integers(2**63, size=47).astype(np.uint64)
    epochs = WeightedEpochs(np.arange(47), weights, keys)
    times = np.array([np.bincount(epochs.draw(epoch)[0], minlength=47) for epoch in range(4)])
    assert times.sum(axis=1).tolist() == [epochs.length] * 4 == [19] * 4
    assert (abs(times - weights) < 1).all()
    assert (times.sum(axis=0) == 4 * weights).all()


def test_the_reader_follows_the_weights_over_ranks_workers_and_a_pause(utkface, curate):
    options = ["--per-range", 12, "--ranges", "0-9,10+", "--weights", "--name", "weighted"]
    said = curate("balance", *options).stdout
    workflow.shard("weighted", size="16x16")
    weights = dict(read("weighted").drop_nulls("weight").select("sample_id", "weight").rows())
    assert min(weights.values()) < 1 < max(weights.values())
    stored = pl.read_parquet("shards/weighted/train-*.parquet")
    assert dict(stored.select("sample_id", "weight").rows()) == weights
    length = round(sum(weights.values()))
    assert f"An epoch draws {length} rows from {len(weights)}" in said

    def reader(epoch=0, first_step=0, **options):
        data = ShardDataset("shards/weighted", batch_size=4, augment="mild", **options)
        data.set_epoch(epoch, first_step)
        return data

    whole = list(reader(1))
    drawn = Counter(sample for batch in ids_of(whole) for sample in batch)
    assert drawn.total() == length
    assert all(abs(drawn[sample] - weight) < 1 for sample, weight in weights.items())
    assert len({image.numpy().tobytes() for batch in whole for image in batch["image"]}) == length
    assert set(drawn) != {sample for batch in ids_of(reader(2)) for sample in batch}

    ranks = [ids_of(reader(1, rank=rank, world_size=2)) for rank in range(2)]
    assert len(ranks[0]) == len(ranks[1]) == len(reader(rank=0, world_size=2))
    assert Counter(sample for rank in ranks for batch in rank for sample in batch) == drawn
    resumed = DataLoader(reader(1, first_step=1), batch_size=None, num_workers=2)
    for again, first in zip(resumed, whole[1:], strict=True):
        assert again["image"].equal(first["image"])

    in_order = [sample for batch in ids_of(reader(training=False)) for sample in batch]
    assert in_order == stored["sample_id"].to_list()

    crowded = reader()
    crowded.keep(stored["weight"].to_numpy() < 1)
    assert sum(map(len, ids_of(crowded))) == 12
