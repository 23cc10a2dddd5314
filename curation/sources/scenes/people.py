"""From scenes to faces or bodies: a sample for each box, with the labels that it carries.

A label is in the name of the box's class, such as `female` or `male_20-29`, or in an attribute.
"""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from curation.core.errors import DataError, first_few
from curation.core.scenes import HEAD, PERSON
from curation.sources.base import Download, Region, Sample, TableOptions
from curation.sources.label_names import Labels, read_together, shown
from curation.sources.scenes.classes import ANYBODY, label_of, words_of
from curation.sources.scenes.scene import Annotation, Scene
from curation.sources.tables import label_words
from curation.sources.tables.columns import Columns
from curation.sources.tables.entries import Entry, refuse_unread_subjects, subject_key
from curation.sources.tables.samples import SampleMaker
from curation.sources.tables.text import Row, column_key

log = logging.getLogger(__name__)


def people(scenes: Sequence[Scene], keys: Sequence[str], download: Download) -> Iterator[Sample]:
    by_class = _classes_taken(scenes, download)
    reader = _BoxReader(scenes, by_class, download)
    entries = [reader.entries(scene) for scene in scenes]
    download.table.ages.refuse_class_numbers(reader.ages, str(scenes[0].label_file))
    every_entry = [entry for of_scene in entries for entry in of_scene]
    refuse_unread_subjects(every_entry, reader.maybe_subjects)
    label_words.settle(every_entry)
    if not any(entry.labels for entry in every_entry):
        names = dict.fromkeys(box.class_name for scene in scenes for box in scene.boxes)
        raise DataError(
            f"No box carries an age or a gender. The classes are {first_few(names, 20) or 'none'}. "
            "Say what they mean, as in --genders 0=male,1=female or --ages child=0-12,adult=18+, "
            "or name an attribute with --age-column, --gender-column or --labels."
        )
    maker = SampleMaker(download)
    for scene, key, of_scene in zip(scenes, keys, entries, strict=True):
        yield from maker.of_photo(key, scene.file, of_scene)
    maker.report()


def _classes_taken(scenes: Sequence[Scene], download: Download) -> dict[str, Labels]:
    """The labels in the name of each class whose boxes are samples."""
    counts = Counter(box.class_name for scene in scenes for box in scene.boxes)
    labels = read_together(counts, download.table, "classes")
    kinds = {name: _kind_named(name, download) for name in counts}
    kind = download.table.kind
    keys = set(map(column_key, ("age", "gender", *download.table.labels)))
    boxes = (box for scene in scenes for box in scene.boxes)
    described = {box.class_name for box in boxes if _is_described(box, keys)}
    taken = {}
    for name in sorted(counts):
        found = {role: labels[name][role] for role in ("gender", "age") if labels[name].get(role)}
        is_somebody = found or kinds[name] or name in described or label_of(name, download)
        is_other_kind = kinds[name] not in (None, kind) and kind in kinds.values()
        is_refused = download.classes.get(name.strip().casefold()) == "none"
        is_ignored = label_of(name, download) == "ignore"
        if is_somebody and not (is_other_kind or is_refused or is_ignored):
            taken[name] = found
    faces = [name for name in taken if kinds[name] == "face"]
    labelled = [name for name in taken if taken[name] or name in described]
    if kind == "face" and faces and labelled and not any(map(kinds.get, labelled)):
        raise DataError(
            f'The boxes of "{faces[0]}" carry no label, so those of "{labelled[0]}" may be whole '
            f"bodies. If they are, give --kind body. If not, give --classes {labelled[0]}=head."
        )
    meanings = {name: " ".join(map(shown, each.values())) for name, each in taken.items()}
    read = (f'"{name}" as {meaning or f"a {kind}"}' for name, meaning in meanings.items())
    download.remarks.append(f"Read the class {first_few(read, 20)}.")
    left_out = [f'"{name}" ({counts[name]:,})' for name in sorted(counts.keys() - taken.keys())]
    if left_out:
        download.remarks.append(f"Left out {first_few(left_out, 10)}. To keep one, use --classes.")
    return taken


def _kind_named(class_name: str, download: Download) -> str | None:
    """Face or body, if the user or the name says which. `woman` may be either."""
    given = download.classes.get(class_name.strip().casefold())
    last_word = "".join(words_of(class_name)[-1:])
    if given:
        return {HEAD: "face", PERSON: "body"}.get(given)
    if last_word == "face" or label_of(class_name, download) == HEAD:
        return "face"
    return "body" if last_word in ANYBODY and label_of(class_name, download) else None


def _is_described(box: Annotation, label_keys: set[str]) -> bool:
    return any(value and column_key(name) in label_keys for name, value in box.attributes)


class _BoxReader:
    """Reads the boxes' attributes as the columns of one table."""

    def __init__(
        self, scenes: Sequence[Scene], by_class: dict[str, Labels], download: Download
    ) -> None:
        self.ages: Counter[str] = Counter()  # as the attributes write them
        self._by_class = by_class
        self._download = download
        boxes = (box for scene in scenes for box in scene.boxes if box.class_name in by_class)
        self._names = {column_key(name): name for box in boxes for name, _ in box.attributes}
        self._options = options = _without_box(download.table, self._names)
        self._columns = Columns.of(Row(scenes[0].label_file, 0, {}, self._names), options)
        self.maybe_subjects = self._columns.maybe_subjects(options)
        if self._names:
            download.remarks.append(f"the boxes' attributes: {self._columns}")
        for sentence in self._columns.passed_over(options):
            log.warning("%s: %s", scenes[0].label_file.name, sentence)

    def entries(self, scene: Scene) -> list[Entry]:
        by_place = defaultdict(list)
        for number, box in enumerate(scene.boxes, 1):
            if box.class_name not in self._by_class:
                self._download.counts["boxes of other classes"] += 1
            elif box.ignore:
                self._download.counts["ignored boxes"] += 1
            elif not all(map(math.isfinite, box.xyxy)):
                self._download.counts["boxes without area"] += 1
            else:
                by_place[box.xyxy].append(self._entry(scene, number, box))
        return [entry for same in by_place.values() for entry in _completed(same)]

    def _entry(self, scene: Scene, number: int, box: Annotation) -> Entry:
        cells = {self._names[column_key(name)]: value for name, value in box.attributes}
        row = Row(scene.label_file, number, cells, self._names, f"{scene.name}, box")
        columns = self._columns
        labels = columns.labels(row, self._options)
        if "age" in labels and (written := columns.age_as_written(row)):
            self.ages[written] += 1
        return Entry(
            table=scene.label_file,
            line=number,
            path=scene.name,
            labels=self._by_class[box.class_name] | labels,
            subject=subject_key(row[columns.roles.get("subject")]),
            split=scene.split,
            framing=Region(*(round(edge, 2) for edge in box.xyxy)),
            attributes={name: cells[name] for name in columns.attributes if cells.get(name)},
            stated_size=scene.stated_size,
        )


def _without_box(options: TableOptions, names: dict[str, str]) -> TableOptions:
    """The options for reading attributes, among which are no path, split or box."""
    for role, name in options.columns.items():
        if name != "none" and column_key(name) not in names:
            raise DataError(
                f'No box has the attribute "{name}", which --{role}-column names. '
                f"The attributes are {first_few(names.values(), 20) or 'none'}."
            )
    unread = dict.fromkeys(("path", "split", "box"), "none")
    return replace(options, columns={**options.columns, **unread})


def _completed(same: list[Entry]) -> list[Entry]:
    """A box that is drawn twice, once for its gender and once for its age, has both."""
    first_given = {name: value for entry in reversed(same) for name, value in entry.labels.items()}
    return [replace(each, labels=first_given | each.labels) for each in same]
