"""The user's corrections: samples to exclude or to keep, and labels to replace."""

import json
import logging
import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path

import polars as pl

from curation.core.errors import DataError, first_few
from curation.core.labels import AGE_AND_GENDER, AGE_COLUMNS, LABEL_COLUMNS, Label, further
from curation.sources.cells import class_word, is_unknown, yes_no_word
from curation.sources.tables.text import Row, column_key, table
from curation.steps.frames import exclude
from curation.steps.labels import column_of, columns_of, gathered, spread
from curation.steps.split.copies import IS_SCENE, LABELLED

log = logging.getLogger(__name__)

TYPES = pl.Schema(
    {
        "sample_id": pl.String(),
        "sha256": pl.String(),  # of the picture's file, where the line gives it
        "line": pl.Int64(),
        "exclude": pl.Boolean(),
        "sets_age": pl.Boolean(),
        **dict.fromkeys(AGE_COLUMNS, pl.Int32()),
        "sets_gender": pl.Boolean(),
        "gender": pl.String(),
        "note": pl.String(),
        "labels": pl.String(),  # the further ones that it sets, as JSON; "unknown" removes one
    }
)
NONE = pl.DataFrame(schema=TYPES)

RELABELS = pl.col("sets_age") | pl.col("sets_gender") | pl.col("labels").is_not_null()
# False of a line that only says that its sample was looked at and is right.
CHANGES_SOMETHING = pl.col("exclude") | RELABELS

_ID_COLUMNS = ("sample_id", "sample")
_VERDICTS = {"exclude": "yes", "keep": "no"}
_REMOVES = "unknown"
# The columns that decide something, and other words that a user might take for them.
_DECISIONS = {"exclude": ("drop", "remove", "delete"), "age": (), "gender": ("sex",)}
_LACKS_ONLY_A_LABEL = ("label_conflict", "no_label", "bad_name")


def read(
    path: Path, declared: Sequence[Label] = AGE_AND_GENDER, former: Sequence[str] = ()
) -> pl.DataFrame:
    """The lines that decide something. An empty cell changes nothing; `unknown` removes a label.

    Any other column is the user's own, and so is a line with nothing but remarks.
    A cell of one of the `former` labels is an error, or its line would lose its picture unnoticed.
    """
    decisions = []
    labels = tuple(further(declared))
    for row in table(path, _ID_COLUMNS):
        for name in former:
            if row[name]:
                raise row.error(
                    f'no source has the label "{name}" any more. Ingest it again with --labels, '
                    "or rename or delete this column."
                )
        words = {label.name: _word(row, label) for label in labels if row[label.name]}
        decides = words or any(row[column] for column in _DECISIONS)
        for name, meant in _look_alikes(tuple(row.names.values()), labels).items():
            if row[name] and not decides:
                raise row.error(
                    f'it changes nothing, since the column "{name}" is not read. '
                    f'Call it "{meant}" if that is what it holds.'
                )
            if row[name]:
                _say_not_read(path, name, meant)
        if decides:
            decisions.append(_decision(row, words))
    return pl.DataFrame(decisions, TYPES)


@cache
def _look_alikes(header: tuple[str, ...], labels: tuple[Label, ...]) -> dict[str, str]:
    """The user's columns that seem meant as one of ours, which the file lacks."""
    present = set(map(column_key, header))
    names = {column_key(label.name): label.name for label in labels}
    header = tuple(name for name in header if column_key(name) not in names)
    found = {}
    for name in header:
        for close in get_close_matches(column_key(name), names.keys() - present, 1, cutoff=0.9):
            found[name] = names[close]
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


def verdict_of(cell: str) -> str | None:
    """Yes or no, from a cell of the column `exclude`."""
    return _VERDICTS.get(cell.casefold()) or yes_no_word(cell)


def _word(row: Row, label: Label) -> str:
    """What a cell that is not empty says of a further label."""
    cell = class_word(row[label.name])
    word = yes_no_word(cell) if label.type == "yes_no" else cell
    if word in label.words:
        return str(word)
    if cell != _REMOVES:
        raise row.error(
            f'{label.name} is "{row[label.name]}". Write one of {first_few(label.words, 20)}; '
            "or leave it empty to keep the label, or write unknown to remove it."
        )
    return _REMOVES


def _decision(row: Row, words: dict[str, str]) -> dict[str, object]:
    verdict = verdict_of(row["exclude"])
    if row["exclude"] and not verdict:
        raise row.error(f'exclude is "{row["exclude"]}". Write yes or no, or leave it empty.')
    for label in AGE_AND_GENDER:
        cell = row[label.name]
        if cell and is_unknown(cell) and cell.casefold() != _REMOVES:
            raise row.error(
                f'{label.name} is "{cell}". Leave it empty to keep the label, '
                "or write unknown to remove it."
            )
    low, high = row.age("age") or (None, None)
    return {
        "sample_id": row["sample_id"] or row["sample"],
        "sha256": row["sha256"].lower() or None,
        "line": row.line,
        "exclude": verdict == "yes",
        "sets_age": bool(row["age"]),
        "age": low if low == high else None,
        "age_min": low,
        "age_max": high,
        "sets_gender": bool(row["gender"]),
        "gender": row.gender("gender"),
        "note": row["note"] or row["notes"] or None,
        "labels": json.dumps(words, sort_keys=True) if words else None,
    }


def require_declared(corrections: pl.DataFrame, declared: Sequence[Label], kind: str) -> None:
    """Stop if a line gives a sample a word that only another kind of picture has."""
    allowed = {(label.name, word) for label in declared for word in (*label.words, _REMOVES)}
    for line, labels in corrections.select("line", "labels").drop_nulls().rows():
        for name, word in sorted(json.loads(labels).items() - allowed):
            raise DataError(
                f'corrections.csv, line {line}: no {kind} source has "{name}" as {word}. '
                f'Declare it with "curate ingest csv --labels {name}", or empty the cell.'
            )


def with_exact_ids(corrections: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """The corrections under their samples' own ids, where those end in a space."""
    return corrections.with_columns(pl.col("sample_id").replace(ids_by_cell(ids)))


def ids_by_cell(ids: pl.Series) -> dict[str, str]:
    """The ids that a cell cannot hold, since it is read without outer spaces, by what it holds."""
    padded = ids.filter(ids != ids.str.strip_chars())
    padded = padded.filter(~padded.str.strip_chars().is_in(ids.implode()))
    return {sample_id.strip(): sample_id for sample_id in padded.sort()}


def relabel(
    rows: pl.DataFrame, corrections: pl.DataFrame, declared: Sequence[Label]
) -> pl.DataFrame:
    """Give corrected labels to every copy of their photo, and use the rows that lacked only those.

    `corrections` come from `binding.bind`. Where two sources' copies are corrected differently,
    each source has its own correction.
    """
    lines = spread(corrections.filter(RELABELS), declared)
    is_relabelled = pl.col("photo").is_in(lines["photo"].implode())
    copies = rows.select("sample_id", "photo", "source", *LABEL_COLUMNS).filter(is_relabelled)
    copies = spread(copies, declared)
    for label in declared:
        copies = _with_corrected(label, copies, lines)
    copies = copies.with_columns(gathered(declared)).select("sample_id", *LABEL_COLUMNS)
    rows = rows.update(copies, on="sample_id", include_nulls=True, maintain_order="left")

    revived = (
        is_relabelled
        & pl.col("excluded").is_in(_LACKS_ONLY_A_LABEL)
        & pl.col("sha256").is_not_null()
        & LABELLED
        & ~IS_SCENE
    )
    rows = rows.with_columns(excluded=pl.when(~revived.fill_null(False)).then("excluded"))
    return rows.with_columns(exclude(~LABELLED & ~pl.col("rejected"), "no_label"))


def _with_corrected(label: Label, copies: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """The copies and the lines are both `spread`."""
    columns = columns_of(label)
    sets_it = pl.col(column_of(label)).is_not_null()
    given = lines.filter(f"sets_{label.name}" if label in AGE_AND_GENDER else sets_it)
    if given.is_empty():
        return copies
    given = given.unique(["photo", "source", *columns], keep="first", maintain_order=True)
    _require_agreement(given, label.name)
    latest = given.unique("photo", keep="last")
    for values, keys in ((latest, ["photo"]), (given, ["photo", "source"])):
        values = values.select(*keys, *columns)
        copies = copies.update(values, on=keys, include_nulls=True, maintain_order="left")
    return copies


def _require_agreement(given: pl.DataFrame, label: str) -> None:
    disputed = given.filter(pl.len().over("photo", "source") > 1).sort("photo", "source", "line")
    if len(disputed):
        first, second = disputed["line"].head(2)
        raise DataError(
            f"corrections.csv, lines {first} and {second}: "
            f"they give one photo a different {label}. Keep one."
        )
