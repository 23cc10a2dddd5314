from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation import workflow
from curation.core.errors import DataError, UsageError
from curation.demo import generate
from curation.steps.split.settings import SplitSettings
from tests.helpers import by_id, frame, links, pairs_of, pool_of, pooled, read, sources, used


@given(sources("a"), sources("b"), st.data(), st.integers(0, 9))
def test_no_subject_or_match_is_used_in_two_splits_and_no_row_is_lost(a, b, data, seed):
    ids = [*a["sample_id"], *b["sample_id"]]
    matches = data.draw(links(ids))
    pool = pooled(a, b, pairs=pairs_of(*matches), ratios="50/25/25", seed=seed)
    assert sorted(pool["sample_id"]) == sorted(ids)
    kept = by_id(used(pool))
    assert all(
        kept[x]["split"] == kept[y]["split"] for x, y, _ in matches if x in kept and y in kept
    )
    subjects = used(pool).drop_nulls("subject_id")
    assert subjects.n_unique(["subject_id", "split"]) == subjects["subject_id"].n_unique()


@given(sources("a"), sources("b"), st.data())
def test_another_source_moves_no_sample_and_changes_no_test_row(a, b, data):
    pairs = pairs_of(*data.draw(links([*a["sample_id"], *b["sample_id"]])))
    alone = pool_of(a, pairs=pairs, ratios="40/20/40")
    together = pooled(b, a, pairs=pairs, ratios="40/20/40", inputs={"earlier": alone.ledger})
    before = alone.rows.drop("group_id")
    after = together.filter(source="a").drop("group_id")
    assert after["split"].equals(before["split"])
    assert used(after).filter(split="test").equals(used(before).filter(split="test"))


@given(sources("a"), st.data())
def test_the_order_of_the_rows_makes_no_difference(rows, data):
    pairs = pairs_of(*data.draw(links(list(rows["sample_id"]))))
    assert pooled(rows.reverse(), pairs=pairs.reverse()).equals(pooled(rows, pairs=pairs))


def test_every_stratum_keeps_the_ratios():
    rows = frame(
        "a",
        *(
            {"age": age, "gender": gender}
            for age in (5, 30, 70)
            for gender in ("female", "male") * 100
        ),
    )
    tally = Counter(pooled(rows).select("age", "gender", "split").rows())
    assert len(tally) == 18
    assert all(count == (80 if split == "train" else 10) for (_, _, split), count in tally.items())
    assert not pooled(rows)["split"].equals(pooled(rows, seed=1)["split"])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([(20, "male"), (22, "male"), (25, "male")], (22, "male", None)),
        ([(20, "male"), (26, "male")], (None, "male", None)),
        ([(20, "male"), (20, "female")], (20, None, None)),
        ([(20, None), (22, "female")], (21, "female", None)),
        ([(5, "male"), (53, "female")], (None, None, "label_conflict")),
    ],
)
def test_the_kept_copy_has_the_labels_that_its_copies_agree_on(labels, expected):
    rows = frame("a", *({"age": age, "gender": gender} for age, gender in labels))
    pool = pooled(rows, pairs=pairs_of(*(("a/0", other) for other in rows["sample_id"][1:])))
    (kept,) = pool.filter(pl.col("excluded").ne_missing("duplicate")).to_dicts()
    assert (kept["age"], kept["gender"], kept["excluded"]) == expected
    assert set(pool["duplicate_of"].drop_nulls()) == {kept["sample_id"]}


def test_the_kept_copy_is_not_always_the_first_by_name():
    rows = frame("a", *({"key": f"{number}{letter}"} for number in range(100) for letter in "xy"))
    pool = pooled(
        rows, pairs=pairs_of(*((f"a/{number}x", f"a/{number}y") for number in range(100)))
    )
    assert 35 < used(pool)["sample_id"].str.ends_with("x").sum() < 65


def test_similar_shots_are_both_kept_in_one_split():
    pool = pooled(frame("a", {}, {}), pairs=pairs_of(("a/0", "a/1", "similar")), ratios="34/33/33")
    assert (len(used(pool)), pool["split"].n_unique()) == (2, 1)


def test_train_yields_to_val_and_val_to_test_with_the_whole_person():
    a = frame(
        "a",
        *({"official_split": "train", "subject_id": "a/p"},) * 2,
        {"official_split": "val"},
        {"official_split": "test"},
    )
    b = frame(
        "b", {"official_split": "val"}, {"official_split": "test"}, {"official_split": "test"}
    )
    pool = pooled(
        a, b, pairs=pairs_of(("a/0", "b/0"), ("a/2", "b/1"), ("a/3", "b/2")), method="official"
    )
    assert pool["excluded"].to_list() == ["duplicate", "leak", "duplicate", None, None, None, None]
    assert pool["split"].equals(pool["official_split"])


def test_an_agedb_person_under_two_genders_has_none():
    rows = frame(
        "agedb",
        *(
            {"subject_id": who, "gender": gender}
            for who, gender in (("x", "male"), ("x", "female"), ("y", "male"))
        ),
    )
    assert pooled(rows)["gender"].to_list() == [None, None, "male"]


def test_as_many_folds_as_people_leave_each_person_out_once():
    rows = frame(
        "a",
        *(
            {"subject_id": f"p{person}", "age": 9 * n}
            for person in range(7)
            for n in range(person + 1)
        ),
    )
    tested = [
        pooled(rows, folds=7, fold=fold).filter(split="test")["subject_id"].unique().item()
        for fold in range(7)
    ]
    assert len(set(tested)) == 7
    with pytest.raises(DataError, match="7 groups, too few for 8"):
        pooled(rows, folds=8)


def test_each_source_is_split_in_its_own_way_and_says_how(here):
    for name in ("appa-real", "aafd", "adience"):
        workflow.ingest(name, generate(name, here / name, 30))
    (done,) = workflow.split(folds=5, fold=2)
    methods = {name: source.method for name, source in done.sources.items()}
    assert methods == {"aafd": "folds", "adience": "official folds", "appa-real": "official"}
    tested = read("face").filter(source="adience", split="test")
    assert set(tested["attributes"].str.json_path_match("$.fold")) == {"2"}
    (done,) = workflow.split(official="AAF", resplit="appa-real", ratios="80/10/10")
    assert [source.method for source in done.sources.values()] == ["official", "drawn", "drawn"]


def test_a_split_list_makes_the_round_trip_and_outlives_its_file(utkface):
    workflow.split(seed=5, ratios="60/20/20")
    wanted = read("face")
    workflow.split(export_to="list.csv")
    workflow.split(defaults=True, redraw=True)
    assert not read("face")["split"].equals(wanted["split"])
    workflow.split(import_from="list.csv")
    Path("list.csv").unlink()
    workflow.dedupe(max_age_gap=6)
    workflow.balance(per_range=5)
    assert read("face")["split"].equals(wanted["split"])


def test_a_split_list_with_an_unknown_sample_is_refused(utkface):
    Path("list.csv").write_text("sample_id,split\nutkface/nobody,test\n")
    with pytest.raises(DataError, match="utkface/nobody"):
        workflow.split(import_from="list.csv")


def test_flagged_rows_are_excluded_only_on_request():
    rows = frame("a", {"flags": ["dark", "grey"]}, {"flags": ["grey"]}, {})
    assert len(used(pooled(rows))) == 3
    assert pooled(rows, exclude_flags="dark,tiny")["excluded"].to_list() == ["flagged", None, None]


def test_ratios_are_read_as_typed():
    assert {SplitSettings(ratios=x).ratios for x in ("70/20/10", "0.7,0.2,0.1", [70, 20, 10])} == {
        "70/20/10"
    }
    assert set(pooled(frame("a", {}, {}, {}), ratios="0/0/100")["split"]) == {"test"}
    for ratios in ("80/20", "80/10/20", "110/-5/-5", "nan/1/1", 80):
        with pytest.raises(UsageError, match="add up to 100"):
            SplitSettings(ratios=ratios)


def test_a_name_that_two_sources_share_is_one_person():
    agedb = frame("agedb", {"subject_id": "agedb/ann", "official_split": "train"})
    kanface = frame("kanface", {"subject_id": "kanface/ann", "official_split": "test"})
    own = frame("own", {"subject_id": "own/ann", "official_split": "train"})
    assert pooled(agedb, kanface, own, method="official")["excluded"].to_list() == [
        "leak",
        None,
        None,
    ]


def test_it_says_when_a_new_split_moves_test_rows(utkface, curate):
    assert "leave test" not in curate("split").stderr
    assert "leave test" in curate("split", "--seed", 1).stderr
