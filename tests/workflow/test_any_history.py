"""Whatever is done to the files, no photo leaks, none moves, and a decision stays with its own.

The model knows which picture each file shows. curate is told only the files.
"""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from curation import workflow
from curation.demo.writing import write
from curation.workflow.engine.store import Manifest
from tests.helpers import cropped, photo

SOURCES = ("a", "b")
ANCHORS = {"a": 1000, "b": 1001}  # pictures that keep a source from being empty


@dataclass(frozen=True)
class File:
    picture: int
    is_cropped: bool = False
    is_converted: bool = False

    def save(self, stem):
        picture = cropped(photo(self.picture)) if self.is_cropped else photo(self.picture)
        path = stem.with_suffix(".jpg" if self.is_converted else ".png")
        (picture.resize((72, 72)) if self.is_converted else picture).save(path, quality=90)
        return path.name


def subject_of(picture):
    return "ABC"[picture % 3] if picture % 4 == 0 and picture < 1000 else ""


class History(RuleBasedStateMachine):
    @initialize()
    def start(self):
        self.folder = Path(tempfile.mkdtemp())
        self.files = {f"{SOURCES[number % 2]}/{number}": File(number) for number in range(14)}
        self.made = 14
        self.away = []
        self.splits = {}
        self.ages = {}
        self.excluded = set()
        self.erased = set()
        self.erased_subjects = set()
        self.lines = ["sample_id,age,exclude"]
        self.written = {}
        self.rebuild()

    def _new_id(self, source):
        self.made += 1
        return f"{source}/{self.made}"

    def _pick(self, data, ids=None):
        return data.draw(st.sampled_from(sorted(ids or self.files)))

    def _is_erased(self, picture):
        return picture in self.erased or subject_of(picture) in self.erased_subjects

    def _present(self):
        return [id for id, file in self.files.items() if not self._is_erased(file.picture)]

    @rule(source=st.sampled_from(SOURCES))
    def add(self, source):
        self.files[self._new_id(source)] = File(self.made)

    @rule(data=st.data())
    def put_a_stranger_under_its_name(self, data):
        self.made += 1
        sample_id = self._pick(data)
        self.away.append(self.files[sample_id])
        self.files[sample_id] = File(self.made)

    @precondition(lambda self: len(self.files) > 8)
    @rule(data=st.data())
    def delete_one_and_number_the_rest_anew(self, data):
        deleted = self._pick(data)
        self.away.append(self.files.pop(deleted))
        ids = [id for id in self.files if id[0] == deleted[0]]
        files = [self.files.pop(id) for id in ids]
        self.files |= {f"{deleted[0]}/{number}": file for number, file in enumerate(files)}

    @precondition(lambda self: self.away)
    @rule(source=st.sampled_from(SOURCES))
    def come_back(self, source):
        self.files[self._new_id(source)] = self.away.pop()

    @rule(source=st.sampled_from(SOURCES), rename=st.booleans())
    def convert(self, source, rename):
        for old in [id for id in self.files if id[0] == source]:
            file = self.files.pop(old)
            new = self._new_id(source) if rename else old
            self.files[new] = replace(file, is_converted=not file.is_converted)

    @rule(data=st.data(), rename=st.booleans())
    def crop(self, data, rename):
        old = self._pick(data)
        file = self.files.pop(old)
        self.files[self._new_id(old[0]) if rename else old] = replace(file, is_cropped=True)

    @rule(data=st.data())
    def swap_names(self, data):
        a, b = self._pick(data), self._pick(data)
        self.files[a], self.files[b] = self.files[b], self.files[a]

    @rule(data=st.data(), source=st.sampled_from(SOURCES), is_converted=st.booleans())
    def copy(self, data, source, is_converted):
        file = self.files[self._pick(data)]
        self.files[self._new_id(source)] = replace(file, is_converted=is_converted)

    @precondition(lambda self: self._present())
    @rule(data=st.data(), exclude=st.booleans())
    def correct(self, data, exclude):
        sample_id = self._pick(data, self._present())
        picture = self.files[sample_id].picture
        if exclude:
            self.excluded.add(picture)
            self.lines.append(f"{sample_id},,yes")
        else:
            self.lines.append(f"{sample_id},{self.ages.setdefault(picture, 50 + len(self.ages))},")
        self.rebuild()

    @precondition(lambda self: len(self._present()) > 6)
    @rule(data=st.data(), whole_subject=st.booleans())
    def erase(self, data, whole_subject):
        self._ingest()
        sample_id = self._pick(data, self._present())
        picture = self.files[sample_id].picture
        if whole_subject and subject_of(picture):
            self.erased_subjects.add(subject_of(picture))
            workflow.remove(subject=subject_of(picture), workspace=self.folder)
        else:
            self.erased.add(picture)
            workflow.remove(sample=sample_id, workspace=self.folder)

    @rule(source=st.sampled_from(SOURCES))
    def drop_a_source_and_ingest_it_again(self, source):
        self._ingest()
        workflow.remove(source=source, workspace=self.folder)
        del self.written[source]
        self.rebuild()

    @rule()
    def rebuild(self):
        self._ingest()
        write(self.folder / "corrections.csv", *self.lines)
        workflow.split(workspace=self.folder, ratios="40/20/40", people=False)
        rows = Manifest(self.folder / "manifests/face.parquet").read().to_dicts()
        rows = [row for row in rows if not row["sample_id"].endswith("anchor")]
        assert {row["sample_id"] for row in rows} == set(self._present())
        used = []
        for row in rows:
            picture = self.files[row["sample_id"]].picture
            assert self.splits.setdefault(picture, row["split"]) == row["split"]
            assert (
                self.splits.setdefault(subject_of(picture) or picture, row["split"]) == row["split"]
            )
            assert row["age"] == self.ages.get(picture, 30)
            used += [picture] * (row["excluded"] is None)
        assert set(used) == {self.files[id].picture for id in self._present()} - self.excluded

    def _ingest(self):
        for source in SOURCES:
            files = {id[2:]: file for id, file in self.files.items() if id[0] == source}
            files["anchor"] = File(ANCHORS[source])
            if files == self.written.get(source):
                continue
            folder = self.folder / source
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            lines = [
                f"{f.save(folder / name)},30,{subject_of(f.picture)}" for name, f in files.items()
            ]
            write(folder / "labels.csv", "path,age,subject", *lines)
            table = folder / "labels.csv"
            workflow.ingest("csv", table, name=source, framing="none", workspace=self.folder)
            self.written[source] = files

    def teardown(self):
        self.rebuild()
        shutil.rmtree(self.folder)


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=4, stateful_step_count=16)
