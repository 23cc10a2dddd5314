import numpy as np
import pytest

from curation.core.vision import matching, search


def planted(count, copies):
    random = np.random.default_rng(0)
    rows = random.normal(size=(count, 144))
    rows[1 : 2 * copies : 2] = rows[: 2 * copies : 2] + random.normal(0, 0.3, (copies, 144))
    rows[1 : 2 * copies : 4][matching.ODD] *= -1  # mirrored
    return np.rint(127 * rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.int8)


@pytest.mark.parametrize("all_pairs_up_to", [10**6, 0], ids=["all pairs", "forest"])
def test_planted_copies_are_found_and_nothing_else(monkeypatch, all_pairs_up_to):
    monkeypatch.setattr(search, "ALL_PAIRS_UP_TO", all_pairs_up_to)
    monkeypatch.setattr(search, "LEAF", 128)
    found = search.nearest_pairs(planted(3000, 200), np.arange(3000), 0.87, 3).tolist()
    assert found == [[row, row + 1] for row in range(0, 400, 2)]


def test_rows_of_one_label_are_never_paired():
    labels = np.array([0, 0, 0, 1, 1, 1, 1, 1])
    assert search.nearest_pairs(planted(8, 4), labels, 0.87, 3).tolist() == [[2, 3]]


def test_ten_thousand_copies_give_pairs_in_proportion():
    assert (
        len(search.nearest_pairs(planted(1, 0).repeat(10_000, axis=0), np.arange(10_000), 0.87, 3))
        <= 30_000
    )
