"""The user's corrections: samples to exclude or to keep, and labels to replace."""

import logging
import re
from difflib import get_close_matches
from functools import cache
from pathlib import Path

import polars as pl

from curation.core.errors import DataError
from curation.sources.tables.text import Row, column_key, table
from curation.steps.frames import exclude
from curation.steps.split.copies import AGES, IS_SCENE, LABELLED

log = logging.getLogger(__name__)

TYPES = pl.Schema(
    {
        "sample_id": pl.String(),
        "sha256": pl.String(),  # of the picture's file, where the line gives it
        "line": pl.Int64(),
        "exclude": pl.Boolean(),
        "sets_age": pl.Boolean(),
        **dict.fromkeys(AGES, pl.Int32()),
        "sets_gender": pl.Boolean(),
        "gender": pl.String(),
        "note": pl.String(),
    }
)
NONE = pl.DataFrame(schema=TYPES)

# False of a line that only says that its sample was looked at and is right.
CHANGES_SOMETHING = pl.col("exclude") | pl.col("sets_age") | pl.col("sets_gender")

_ID_COLUMNS = ("sample_id", "sample")
YES = {"yes", "y", "true", "1", "x", "exclude"}
_NO = {"no", "n", "false", "0", "keep"}
# The columns that decide something, and other words that a user might take for them.
_DECISIONS = {"exclude": ("drop", "remove", "delete"), "age": (), "gender": ("sex",)}
_LACKS_ONLY_A_LABEL = ("label_conflict", "no_label", "bad_name")


def read(path: Path) -> pl.DataFrame:
    """The lines that decide something. An empty cell changes nothing; `unknown` removes a label.

    Any other column is the user's own, and so is a line with nothing but remarks.
    """
    decisions = []
    for row in table(path, _ID_COLUMNS):
        decides = any(row[column] for column in _DECISIONS)
        for name, meant in _look_alikes(tuple(row.names.values())).items():
            if row[name] and not decides:
                raise row.error(
                    f'it changes nothing, since the column "{name}" is not read. '
                    f'Call it "{meant}" if that is what it holds.'
                )
            if row[name]:
                _say_not_read(path, name, meant)
        if decides:
            decisions.append(_decision(row))
    return pl.DataFrame(decisions, TYPES)


@cache
def _look_alikes(header: tuple[str, ...]) -> dict[str, str]:
    """The user's columns that seem meant as one of ours, which the file lacks."""
    present = set(map(column_key, header))
    found = {}
    for ours, synonyms in _DECISIONS.items():
        if ours in present:
            continue
        for name in header:
            words = re.findall(r"[^\W_]+", name.casefold())
            if set(words) & set(synonyms) or get_close_matches(ours, words, cutoff=0.8):
                found[name] = ours
    return found


@cache
def _say_not_read(path: Path, name: str, meant: str) -> None:
    log.warning('%s: the column "%s" is not read. One called "%s" would be', path, name, meant)


def _decision(row: Row) -> dict[str, object]:
    verdict = row["exclude"].casefold()
    if verdict and verdict not in YES | _NO:
        raise row.error(f'exclude is "{row["exclude"]}". Write yes or no, or leave it empty.')
    for label in ("age", "gender"):
        reads_as_empty = row[label] and not row.text(label)
        if reads_as_empty and row[label].casefold() != "unknown":
            raise row.error(
                f'{label} is "{row[label]}". Leave it empty to keep the label, '
                "or write unknown to remove it."
            )
    low, high = row.age("age") or (None, None)
    return {
        "sample_id": row["sample_id"] or row["sample"],
        "sha256": row["sha256"].lower() or None,
        "line": row.line,
        "exclude": verdict in YES,
        "sets_age": bool(row["age"]),
        "age": low if low == high else None,
        "age_min": low,
        "age_max": high,
        "sets_gender": bool(row["gender"]),
        "gender": row.gender("gender"),
        "note": row["note"] or row["notes"] or None,
    }


def with_exact_ids(corrections: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """The corrections under their samples' own ids, where those end in a space."""
    return corrections.with_columns(pl.col("sample_id").replace(ids_by_cell(ids)))


def ids_by_cell(ids: pl.Series) -> dict[str, str]:
    """The ids that a cell cannot hold, since it is read without outer spaces, by what it holds."""
    padded = ids.filter(ids != ids.str.strip_chars())
    padded = padded.filter(~padded.str.strip_chars().is_in(ids.implode()))
    return {sample_id.strip(): sample_id for sample_id in padded.sort()}


def relabel(rows: pl.DataFrame, corrections: pl.DataFrame) -> pl.DataFrame:
    """Give corrected labels to every copy of their photo, and use the rows that lacked only those.

    `corrections` come from `binding.bind`. Where two sources' copies are corrected differently,
    each source has its own correction.
    """
    for label, columns in (("age", AGES), ("gender", ("gender",))):
        given = corrections.filter(f"sets_{label}")
        given = given.unique(["photo", "source", *columns], keep="first", maintain_order=True)
        _require_agreement(given, label)
        latest = given.unique("photo", keep="last")
        for labels, keys in ((latest, ["photo"]), (given, ["photo", "source"])):
            labels = labels.select(*keys, *columns)
            rows = rows.update(labels, on=keys, include_nulls=True, maintain_order="left")
    relabelled = corrections.filter(pl.col("sets_age") | pl.col("sets_gender"))["photo"]
    revived = (
        pl.col("photo").is_in(relabelled.implode())
        & pl.col("excluded").is_in(_LACKS_ONLY_A_LABEL)
        & pl.col("sha256").is_not_null()
        & LABELLED
        & ~IS_SCENE
    )
    rows = rows.with_columns(excluded=pl.when(~revived.fill_null(False)).then("excluded"))
    return rows.with_columns(exclude(~LABELLED & ~pl.col("rejected"), "no_label"))


def _require_agreement(given: pl.DataFrame, label: str) -> None:
    disputed = given.filter(pl.len().over("photo", "source") > 1).sort("photo", "source", "line")
    if len(disputed):
        first, second = disputed["line"].head(2)
        raise DataError(
            f"corrections.csv, lines {first} and {second}: "
            f"they give one photo a different {label}. Keep one."
        )
