"""A sample keeps its split, and newcomers join their groups and restore the ratios."""

from collections import Counter

import polars as pl
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from curation.steps.split import corrections, groups, ledger
from curation.steps.split.settings import SplitSettings
from curation.steps.validate import leak_checks
from tests.helpers import by_id, frame, pairs_of, pool_of, pooled, used


def again(earlier, *sources, **options):
    return pool_of(*sources, inputs={"earlier": earlier.ledger}, **options)


def splits(pool):
    return dict(pool.rows.select("sample_id", "split").rows())


class GrowingDataset(RuleBasedStateMachine):
    """Files come, go, return and are renamed, corrected and listed. A file's `sha256` is its name
    in this model, which stays when its id changes.
    """

    @initialize()
    def start(self):
        self.files = {}
        self.away = {}
        self.links = []
        self.made = 0
        self.corrected = {}
        self.ledger = ledger.EMPTY
        self.promised = {}
        self.tested = {}
        for number in range(12):
            self._add("ab"[number % 2], number % 8 if number < 10 else None)
        self.rebuild()

    def _add(self, source, subject):
        self.made += 1
        name = f"file{self.made}"
        subject_id = None if subject is None else f"{source}/{subject}"
        self.files[name] = {"source": source, "key": name, "sha256": name, "subject_id": subject_id}
        self.files[name]["age"] = 20 + self.made % 4 * 3
        return name

    def _id(self, name):
        return f"{self.files[name]['source']}/{self.files[name]['key']}"

    def _pick(self, data, names):
        return data.draw(st.sampled_from(sorted(names)))

    @rule(data=st.data(), source=st.sampled_from("abc"), subject=st.none() | st.integers(0, 12))
    def add(self, data, source, subject):
        others = list(self.files)
        name = self._add(source, subject)
        for match in data.draw(
            st.lists(st.sampled_from(["copy", "similar", "person"]), max_size=2)
        ):
            self.links.append((name, self._pick(data, others), match))

    @precondition(lambda self: len(self.files) > 2)
    @rule(data=st.data())
    def remove(self, data):
        name = self._pick(data, self.files)
        self.away[name] = self.files.pop(name)
        # Labels that it gave to a copy go with it.
        self.tested = {other: None for other in self.tested if other != name}

    @precondition(lambda self: self.away)
    @rule(data=st.data())
    def come_back(self, data):
        name = self._pick(data, self.away)
        self.files[name] = self.away.pop(name)

    @rule(data=st.data())
    def rename(self, data):
        self.made += 1
        self.files[self._pick(data, self.files)]["key"] = f"renamed{self.made}"

    @rule(data=st.data())
    def exclude(self, data):
        self.rebuild()
        name = self._pick(data, self.files)
        self.corrected[name] = self._id(name)

    @rule(data=st.data(), split=st.sampled_from(["train", "val", "test"]))
    def import_a_list(self, data, split):
        self.rebuild()
        name = self._pick(data, self.files)
        listed = pl.DataFrame({"sample_id": [self._id(name)], "split": [split]})
        self.ledger = ledger.with_list(self.ledger, listed)
        self.promised[name] = split
        self.tested = {other: None for other in self.tested if other != name}

    @rule()
    def rebuild(self):
        pool, pairs = self._pool()
        rows = {row["sha256"]: row for row in pool.rows.to_dicts()}
        assert rows.keys() == self.files.keys()
        for name, row in rows.items():
            assert self.promised.setdefault(name, row["split"]) == row["split"]
            assert row["excluded"] or name not in self.corrected
            if name in self.tested:
                assert row["excluded"] in (None, "correction", "blank")
                assert row["excluded"] or self.tested[name] in (None, row["age"])
        assert not any(check.failures for check in leak_checks(pool.rows, pairs))
        people = used(pool.rows).drop_nulls("subject_id").select("subject_id", "split").rows()
        people = {(subject.partition("/")[2], split) for subject, split in people}
        assert len(people) == len(dict(people))
        self.tested = dict(used(pool.rows).filter(split="test").select("sha256", "age").rows())
        self.ledger = pool.ledger
        self.rows = pool.rows

    def _pool(self):
        sources = [
            frame(source, *rows)
            for source in "abc"
            if (rows := [row for row in self.files.values() if row["source"] == source])
        ]
        present = [link for link in self.links if {*link[:2]} <= self.files.keys()]
        pairs = pairs_of(*((self._id(a), self._id(b), match) for a, b, match in present))
        lines = [decision(each, exclude=True) for each in self.corrected.values()]
        inputs = {"earlier": self.ledger, "corrected": pl.DataFrame(lines, corrections.TYPES)}
        return pool_of(*sources, pairs=pairs, ratios="40/20/40", inputs=inputs), pairs

    def teardown(self):
        self.rebuild()
        repeated, _ = self._pool()
        assert repeated.rows.equals(self.rows)
        assert repeated.ledger.equals(self.ledger)


def decision(sample_id, **values):
    unchanged = {"exclude": False, "sets_age": False, "sets_gender": False}
    return {"sample_id": sample_id, "line": 2, **unchanged, **values}


TestGrowingDataset = GrowingDataset.TestCase
TestGrowingDataset.settings = settings(max_examples=5, stateful_step_count=20)


def test_newcomers_restore_each_stratum_after_its_test_rows_have_gone():
    young_and_old = [{"key": number, "age": (5, 70)[number % 2]} for number in range(800)]
    rows = frame("a", *young_and_old)
    first = pool_of(rows.head(400))
    lost = first.rows.filter(split="test", age=5)
    grown = again(first, rows.join(lost, on="sample_id", how="anti"))
    for age, total in ((5, 380), (70, 400)):
        tally = Counter(grown.rows.filter(age=age)["split"])
        assert abs(tally["test"] - total / 10) <= 1
        assert abs(tally["val"] - total / 10) <= 1


def test_sources_of_a_few_visitors_each_fill_test_too():
    weeks = [frame(f"week{number:02}", {}, {}, {}) for number in range(10)]
    pool = pool_of(weeks[0])
    for count in range(2, 11):
        pool = again(pool, *weeks[:count])
    assert Counter(pool.rows["split"]) == {"train": 24, "val": 3, "test": 3}


def test_a_visitor_returns_to_their_split_after_their_files_have_gone():
    def visitors(week):
        return frame(week, *({"subject_id": f"{week}/v{number}"} for number in range(20)))

    first = pool_of(visitors("may"))
    later = again(first, visitors("june").reverse())
    assert later.rows["split"].equals(first.rows["split"])
    assert later.rows["excluded"].null_count() == 20


def test_a_first_draw_keeps_what_two_sources_share_in_one_split():
    pairs = pairs_of(*((f"a/{number}", f"b/{99 - number}", "person") for number in range(50)))
    pool = pooled(frame("a", *[{}] * 100), frame("b", *[{}] * 100), pairs=pairs)
    assert len(used(pool)) == 200
    assert Counter(pool.filter(source="b")["split"]) == {"train": 80, "val": 10, "test": 10}


def test_a_bridge_between_splits_moves_nothing_and_brings_no_trained_subject_into_test():
    old = [
        {"official_split": "train", "subject_id": "a/p"},
        {"official_split": "train"},
        {"official_split": "test"},
    ]
    first = pool_of(frame("a", *old), method="official")
    pairs = pairs_of(("a/3", "a/2", "person"))
    pool = again(first, frame("a", *old, {"subject_id": "a/p"}), pairs=pairs, method="official")
    assert pool.rows.select("split", "excluded").rows() == [
        ("train", "leak"),
        ("train", None),
        ("test", None),
        ("train", "leak"),
    ]


def test_files_that_swap_names_or_are_saved_again_keep_their_splits():
    rows = frame("a", *[{}] * 20).sort("sample_id")
    first = pool_of(rows, ratios="40/30/30")
    swapped = again(first, rows.with_columns(pl.col("sha256").reverse()), ratios="40/30/30")
    assert swapped.rows["split"].equals(first.rows["split"].reverse())
    resaved = again(first, rows.with_columns(pl.col("sha256") + "!"), ratios="40/30/30", seed=1)
    assert splits(resaved) == splits(first)


def test_a_picture_that_arrives_after_its_row_joins_its_subject():
    known = {"subject_id": "a/p"}
    waiting = [{"key": f"w{n}", "sha256": None, "excluded": "no_label"} for n in range(3)]
    first = pool_of(frame("a", {**known, "official_split": "test"}, *waiting), method="official")
    assert set(first.rows["split"]) == {"train", "test"}
    labelled = frame("a", known, *({"key": f"w{n}", **known} for n in range(3)))
    assert used(again(first, labelled).rows)["split"].to_list() == ["test"] * 4


def test_unlabelled_pictures_are_shared_out_by_the_ratios():
    unlabelled = {"age": None, "gender": None, "excluded": "no_label"}
    pool = pooled(frame("a", {}, *[unlabelled] * 50))
    assert Counter(pool.filter(excluded="no_label")["split"]) == {"train": 40, "val": 5, "test": 5}


def test_a_few_unlabelled_pictures_a_week_are_shared_out_too():
    rows = frame("a", *[{"age": None, "gender": None, "excluded": "no_label"}] * 20)
    pool = pool_of(rows.head(4))
    assert Counter(pool.rows["split"]) == {"train": 3, "val": 1}
    for size in range(6, 21, 2):
        pool = again(pool, rows.head(size))
    assert Counter(pool.rows["split"]) == {"train": 16, "val": 2, "test": 2}


def test_another_fold_turns_the_same_folds_after_the_data_has_grown():
    rows = frame("a", *[{}] * 30)
    grown = again(pool_of(rows.head(12), folds=3), rows, folds=3)
    turned = ledger.after_change(
        grown.ledger, SplitSettings(folds=3), SplitSettings(folds=3, fold=1)
    )
    after = pooled(rows, folds=3, fold=1, inputs={"earlier": turned})
    assert (after["split"] == "test").equals(grown.rows["split"] == "val")


def test_two_people_in_one_picture_are_both_used_in_one_split():
    rows = frame("a", *({"sha256": f"photo{number // 2}"} for number in range(40)))
    pool = used(pooled(rows, ratios="34/33/33"))
    assert (len(pool), pool.n_unique(["sha256", "split"])) == (40, 20)


@pytest.mark.parametrize("excluded", [None, "blank", "unreadable"])
def test_a_placeholder_or_an_empty_file_joins_nobody(excluded):
    real = [{"subject_id": f"a/{number}"} for number in range(20)]
    stand_ins = [{**row, "sha256": "none", "excluded": excluded} for row in real]
    copies = (
        [] if excluded == "unreadable" else [("a/20", f"a/{n}", "exact") for n in range(21, 40)]
    )
    pool = pooled(frame("a", *real, *stand_ins), pairs=pairs_of(*copies))
    assert Counter(used(pool)["split"]) == {"train": 16, "val": 2, "test": 2}
    assert not any(check.failures for check in leak_checks(pool, pairs_of(*copies)))


def test_a_group_that_empties_test_is_named_with_what_joins_it():
    rows = frame("a", *({"subject_id": f"a/{number // 10}"} for number in range(40)))
    pairs = pairs_of(
        ("a/0", "a/10", "similar"), ("a/11", "a/20", "person"), ("a/0", "a/39", "person")
    )
    (message,) = groups.lopsided_splits(pooled(rows, pairs=pairs), pairs, SplitSettings(), ["a"])
    assert "a has 0 of its 40 rows in test" in message
    assert "4 subjects, 2 pairs of matching faces, 1 pair of similar shots" in message
    assert "curate explain a/0" in message
    even = pooled(frame("a", *[{}] * 40))
    assert not list(groups.lopsided_splits(even, pairs_of(), SplitSettings(), ["a"]))


def test_the_path_between_two_samples_names_each_link():
    rows = frame("a", {"subject_id": "a/p"}, {"subject_id": "a/p"}, {}, {})
    links = groups.links_in(rows, pairs_of(("a/1", "a/2", "person"), ("a/2", "a/3")))
    path = groups.path_between(links, "a/3", "a/0")
    assert [(link.match, link.sample_id) for link in path] == [
        ("copy", "a/2"),
        ("person", "a/1"),
        ("subject", "a/0"),
    ]


def test_validation_finds_a_recognised_face_in_two_splits():
    rows = frame("a", {"split": "train"}, {"split": "test"})
    checks = leak_checks(rows, pairs_of(("a/0", "a/1", "person")))
    assert [check.name for check in checks if check.failures] == [
        "no recognised face is used in two splits"
    ]


def test_a_later_copy_in_train_changes_no_test_row():
    tested = {"official_split": "test", "age": 20}
    first = pool_of(frame("a", tested), method="official")
    rows = frame("a", tested, {"official_split": "train", "age": 60, "gender": "male"})
    pool = again(first, rows, pairs=pairs_of(("a/0", "a/1")), method="official")
    assert by_id(used(pool.rows)) == by_id(first.rows)


@pytest.mark.parametrize("later", [{"age": 26}, {"age": 60, "gender": "male"}])
def test_a_later_copy_changes_no_test_row_but_the_first_copies_still_count(later):
    copies = [{"age": 20}, {"age": 22}]
    first = pool_of(frame("a", *copies), pairs=pairs_of(("a/0", "a/1")), method="holdout")
    assert used(first.rows)["age"].to_list() == [21]
    pool = first
    for _ in range(2):
        pairs = pairs_of(("a/0", "a/1"), ("a/0", "a/2"))
        pool = again(pool, frame("a", *copies, later), pairs=pairs, method="holdout")
        assert used(pool.rows).equals(used(first.rows))


def test_a_test_row_in_use_is_not_dropped_as_no_face_but_a_new_one_is():
    rows = frame("a", *({"official_split": split} for split in ("test", "train", "test")))
    old_pool = pooled(rows.head(2), method="official")
    inputs = {"earlier": ledger.of_pool(old_pool, {}), "not_faces": ["a/0", "a/1", "a/2"]}
    pool = pooled(rows, method="official", inputs=inputs)
    assert pool["excluded"].to_list() == [None, "not_a_face", "not_a_face"]
