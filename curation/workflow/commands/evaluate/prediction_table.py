"""A table of someone else's predictions, matched to the rows of a split."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from curation.core.ages import MAX_AGE
from curation.core.errors import DataError, UsageError, first_few
from curation.core.formats import predictions
from curation.core.formats.checksums import seal_holds
from curation.core.formats.predictions import ESTIMATES, Predictions
from curation.core.formats.shards import Shards
from curation.core.schema import Split
from curation.sources.tables.columns import PATH_NAMES
from curation.sources.tables.text import Row, column_key, table
from curation.workflow.commands.evaluate.sample_names import SampleNames
from curation.workflow.engine.workspace import Workspace

log = logging.getLogger(__name__)

_KEYS = ("sample_id", *PATH_NAMES, "sha256", "id")
_NAMES = {
    "age": ("age",),
    "gender": ("gender", "sex"),
    "female": ("female", "p_female", "prob_female", "female_prob", "female_probability"),
    "age_low": ("age_low", "age_lower"),
    "age_high": ("age_high", "age_upper"),
}
_LABELS = ("age", "gender", "sex", "female")
_MARKS = ("estimated", "estimate", "est", "predicted", "prediction", "pred")
_LOOKS_ESTIMATED = re.compile(r"pred|estimat|guess|output")
_YEARS_PAST_THE_ENDS = 30  # a regression may overshoot, but not into months or years of birth
_ADVICE = 'A table of predictions has a "sample_id" or a "path", and an "age", a "gender" or both.'


@dataclass(frozen=True)
class _Columns:
    """In the header's own spelling."""

    key: str
    roles: dict[str, str]

    @classmethod
    def of(cls, row: Row) -> Self:
        key = next(row.names[column_key(name)] for name in _KEYS if row.has(name))
        marked = {role: _marked_columns(row, names) for role, names in _NAMES.items()}
        roles = {}
        for role, names in _NAMES.items():
            plain = [row.names[column_key(name)] for name in names if row.has(name)]
            if any(marked.values()):  # beside "predicted_age", "age" and "gender" are the labels
                plain = [name for name in plain if column_key(name) not in _LABELS]
            found = marked[role] or plain
            if len(found) > 1:
                raise DataError(f"{row.path}: the {role} could be in {first_few(found)}. Keep one.")
            if found:
                roles[role] = found[0]
        if not roles.keys() & {"age", "gender", "female"}:
            raise DataError(
                f"{row.path} has no estimates among {first_few(row.names.values(), 12)}. {_ADVICE}"
            )
        if ("age_low" in roles) != ("age_high" in roles):
            raise DataError(f'{row.path}: an interval needs both "age_low" and "age_high".')
        unread = [name for name in row.names.values() if name not in roles.values()]
        doubtful = [name for name in unread if _LOOKS_ESTIMATED.search(name.casefold())]
        if doubtful and not any(marked.values()):
            raise DataError(
                f"{row.path}: the estimates could be in {first_few(roles.values())} or in "
                f'{first_few(doubtful)}. Call their columns "estimated_age" and "estimated_gender".'
            )
        return cls(key, roles)

    def estimates(self, row: Row) -> list[float | None]:
        """In the order of `ESTIMATES`."""
        low = self._years(row, "age_low")
        high = self._years(row, "age_high")
        if (low is None) != (high is None) or (low or 0) > (high or 0):
            raise row.error("its interval needs both ends, the lower one first.")
        return [self._years(row, "age"), self._female(row), low, high]

    def _years(self, row: Row, role: str) -> float | None:
        years = self._number(row, role)
        if years is None or (role == "age" and years == -1):
            return None
        if not -_YEARS_PAST_THE_ENDS <= years <= MAX_AGE + _YEARS_PAST_THE_ENDS:
            raise row.error(f"{self.roles[role]} is {years:g}, which is no age in years.")
        return years

    def _female(self, row: Row) -> float | None:
        """A stated gender is the answer, whatever threshold its maker applied to a probability."""
        if "gender" in self.roles:
            gender = row.gender(self.roles["gender"])
            return None if gender is None else float(gender == "female")
        answer = row[self.roles.get("female")].casefold()
        if answer in ("true", "false"):
            return float(answer == "true")
        female = self._number(row, "female")
        if female is not None and not 0 <= female <= 1:
            raise row.error(f"{self.roles['female']} is {female:g}, not a probability from 0 to 1.")
        return female

    def _number(self, row: Row, role: str) -> float | None:
        if role not in self.roles:
            return None
        column = self.roles[role]
        if re.fullmatch(r"\d+,\d{3}", row[column]):  # no estimate is in the thousands
            return float(row[column].replace(",", "."))
        return row.number(column)


def _marked_columns(row: Row, names: tuple[str, ...]) -> list[str]:
    """The columns that say that they hold an estimate, as `pred_age` and `age (estimated)` do."""
    keys = [column_key(name) for name in names]
    marked = {each for key in keys for mark in _MARKS for each in (mark + key, key + mark)}
    return [name for key, name in row.names.items() if key in marked]


@dataclass
class _Matched:
    estimates: NDArray[np.float32]
    """Of every row of the split, in the order of `ESTIMATES`."""
    lines: dict[int, int]
    """For each row of the split that the table has, the line that has it."""
    unknown: list[str]
    columns: list[str]
    rows: int = 0


def read_predictions(
    path: Path,
    shards: Shards,
    split: Split,
    space: Workspace,
    partial: bool,
    needed: set[str] | None = None,
) -> Predictions:
    """The table's estimates beside the shards' labels.

    Args:
        path: The table.
        shards: Whose samples it is about.
        split: Its rows about other samples are counted and passed over.
        space: Whose manifests may know the samples' files.
        partial: Count missing and unknown rows, instead of refusing them.
        needed: The hashes of the files that must have a row. By default all of the split.
    """
    if shards.kind == "scene":
        raise UsageError(f"{shards.location} holds scenes, which have no age or gender to score.")
    shards.require_rows(split)
    labels = predictions.shareable_labels(shards, split)
    ids = labels["sample_id"].to_pylist()
    is_child = labels["parent_id"].is_valid().to_numpy()
    place_of = {ids[place]: int(place) for place in np.flatnonzero(~is_child)}
    matched = _match(path, place_of, len(ids), SampleNames(shards, space))
    absent = [place for place in place_of.values() if place not in matched.lines]
    sha256s = labels["sha256"].to_pylist()
    missing = [ids[place] for place in absent if needed is None or sha256s[place] in needed]
    where = f"the {split} split of {shards.location}"
    _require_covered(path, where, matched, missing, partial)

    answered = np.flatnonzero(~np.isnan(matched.estimates[:, :2]).all(axis=1))
    if not len(answered):
        raise DataError(f"{path} has no estimate for any sample of {where}: its cells are empty.")
    estimates = dict(zip(ESTIMATES, matched.estimates[answered].T, strict=True))
    errors = estimates["estimated_age"] - labels["age"].to_numpy()[answered]
    if set(errors[~np.isnan(errors)]) == {0}:
        log.warning("%s: every age is the label's. Are these the labels, not estimates?", path)
    about = {
        "split": split,
        "shards_digest": shards.digest,
        "left_out_as_trained_on": 0,
        "left_out_as_children": int(is_child.sum()),
        "scored_although_trained_on": 0,
        "downscale": None,
        "table": {
            "columns": matched.columns,
            "rows": matched.rows,
            "unknown": len(matched.unknown),
            "outside_the_split": matched.rows - len(matched.unknown) - len(matched.lines),
            "without_estimate": len(matched.lines) - len(answered),
            "samples_in_split": len(place_of),
            "samples_without_row": len(absent),
        },
    }
    return Predictions(predictions.prediction_rows(labels, answered, estimates), about)


def _match(path: Path, place_of: dict[str, int], length: int, names: SampleNames) -> _Matched:
    if path.suffix.lower() == ".parquet" and seal_holds(path) is False:
        raise predictions.damaged(path)
    matched = _Matched(np.full((length, len(ESTIMATES)), np.nan, np.float32), {}, [], [])
    header = None
    for row in table(path, _KEYS, advice=_ADVICE):
        if row.names is not header:  # each sheet has its own
            header = row.names
            columns = _Columns.of(row)
            matched.columns = [columns.key, *columns.roles.values()]
        matched.rows += 1
        name = row[columns.key]
        if not name:
            raise row.error(f"its {columns.key} is empty.")
        samples = {name} if name in place_of else names.find(name)
        if not samples:
            matched.unknown.append(f'"{name}" ({row.counted_as} {row.line})')
        sample_id = next((each for each in samples if each in place_of), None)
        if sample_id is None:
            continue
        if len(samples) > 1:
            raise row.error(
                f'"{name}" could be {first_few(sorted(samples), 3)}. '
                'Write its folders too, or add a column "sample_id".'
            )
        place = place_of[sample_id]
        if place in matched.lines:
            raise row.error(
                f"it repeats {sample_id} of {row.counted_as} {matched.lines[place]}. "
                "Keep one row for each sample."
            )
        matched.lines[place] = row.line
        matched.estimates[place] = np.array(columns.estimates(row), float)
    return matched


def _require_covered(
    path: Path, where: str, matched: _Matched, missing: list[str], partial: bool
) -> None:
    if not matched.rows:
        raise DataError(f"{path} has a header and no rows.")
    unknown = first_few(matched.unknown, 3)
    if not matched.lines:
        advice = "Choose another --split."
        if matched.unknown:
            advice = f"Unknown: {unknown}. The shards have ids such as {first_few(missing[:1])}."
        raise DataError(f"None of the {matched.rows:,} rows of {path} is in {where}. {advice}")
    faults = []
    if matched.unknown:
        faults.append(f"has {len(matched.unknown):,} row(s) about unknown samples: {unknown}")
    if missing:
        faults.append(f"lacks {len(missing):,} sample(s) of {where}: {first_few(missing, 3)}")
    if faults and not partial:
        raise DataError(
            f"{path} {'. It '.join(faults)}. Mend the table, or add --partial to score the "
            f"{len(matched.lines):,} samples that it has."
        )
