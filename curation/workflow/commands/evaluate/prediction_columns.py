"""Which columns of someone else's table hold estimates, and what their cells say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from curation.core.ages import MAX_AGE
from curation.core.errors import DataError, first_few
from curation.core.label_numbers import as_numbers, is_binary
from curation.core.labels import Label
from curation.sources.cells import yes_no_word
from curation.sources.tables.columns import PATH_NAMES
from curation.sources.tables.text import Row, column_key

KEYS = ("sample_id", *PATH_NAMES, "sha256", "id")
_PROBABILITY = ("{}", "p_{}", "prob_{}", "{}_prob", "{}_probability")
_NAMES = {
    "age": ("age",),
    "gender": ("gender", "sex"),
    "female": tuple(form.format("female") for form in _PROBABILITY),
    "age_low": ("age_low", "age_lower"),
    "age_high": ("age_high", "age_upper"),
}
_LABELS = ("age", "gender", "sex", "female")
_MARKS = ("estimated", "estimate", "est", "predicted", "prediction", "pred")
_LOOKS_ESTIMATED = re.compile(r"pred|estimat|guess|output")
_YEARS_PAST_THE_ENDS = 30  # a regression may overshoot, but not into months or years of birth
ADVICE = (
    'A table of predictions has a "sample_id" or a "path", and a column for each label that it '
    'estimates, such as "age" or "gender".'
)


@dataclass(frozen=True)
class Columns:
    """In the header's own spelling."""

    key: str
    roles: dict[str, str]
    further: list[Label]
    """Those of the shards' further labels that have a column."""

    @classmethod
    def of(cls, row: Row, further: Sequence[Label]) -> Self:
        key = next(row.names[column_key(name)] for name in KEYS if row.has(name))
        names_by_role = _NAMES | {label.name: _names_of(label) for label in further}
        of_labels = {*_LABELS, *(column_key(label.name) for label in further)}
        marked = {role: _marked_columns(row, names) for role, names in names_by_role.items()}
        roles = {}
        for role, names in names_by_role.items():
            plain = [row.names[column_key(name)] for name in names if row.has(name)]
            if any(marked.values()):  # beside "predicted_age", "age" and "gender" are the labels
                plain = [name for name in plain if column_key(name) not in of_labels]
            found = marked[role] or plain
            if len(found) > 1:
                raise DataError(f"{row.path}: the {role} could be in {first_few(found)}. Keep one.")
            if found:
                roles[role] = found[0]
        if not roles.keys() - {"age_low", "age_high"}:
            raise DataError(
                f"{row.path} has no estimates among {first_few(row.names.values(), 12)}. {ADVICE}"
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
        return cls(key, roles, [label for label in further if label.name in roles])

    def estimates(self, row: Row) -> dict[str, ArrayLike]:
        """Named and shaped as a model's outputs for one picture. NaN means none."""
        low = self._years(row, "age_low")
        high = self._years(row, "age_high")
        if (low is None) != (high is None) or (low or 0) > (high or 0):
            raise row.error("its interval needs both ends, the lower one first.")
        found = {
            "age": self._years(row, "age"),
            "female": self._female(row),
            "age_interval": [low, high],
        }
        estimates: dict[str, ArrayLike] = {name: np.array(found[name], float) for name in found}
        return estimates | {label.name: self._of_label(row, label) for label in self.further}

    def _of_label(self, row: Row, label: Label) -> ArrayLike:
        if is_binary(label):
            return np.array(self._probability(row, label.name), float)
        column = self.roles[label.name]
        words = {word.casefold(): word for word in label.words}
        word = words.get(row[column].casefold())
        if word is None and row.text(column):
            raise row.error(
                f'{column} is "{row[column]}", not one of {first_few(label.words, 12)}.'
            )
        return np.asarray(as_numbers(label, [word])[0])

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
        return self._probability(row, "female")

    def _probability(self, row: Row, role: str) -> float | None:
        answer = yes_no_word(row[self.roles.get(role)])
        if answer:
            return float(answer == "yes")
        number = self._number(row, role)
        if number is not None and not 0 <= number <= 1:
            raise row.error(f"{self.roles[role]} is {number:g}, not a probability from 0 to 1.")
        return number

    def _number(self, row: Row, role: str) -> float | None:
        if role not in self.roles:
            return None
        column = self.roles[role]
        if re.fullmatch(r"\d+,\d{3}", row[column]):  # no estimate is in the thousands
            return float(row[column].replace(",", "."))
        return row.number(column)


def _names_of(label: Label) -> tuple[str, ...]:
    forms = _PROBABILITY if is_binary(label) else _PROBABILITY[:1]
    return tuple(form.format(label.name) for form in forms)


def _marked_columns(row: Row, names: tuple[str, ...]) -> list[str]:
    """The columns that say that they hold an estimate, as `pred_age` and `age (estimated)` do."""
    keys = [column_key(name) for name in names]
    marked = {each for key in keys for mark in _MARKS for each in (mark + key, key + mark)}
    return [name for key, name in row.names.items() if key in marked]
