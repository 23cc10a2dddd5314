"""A split as a plain table of samples and their splits, to share or to bring in."""

from pathlib import Path

import polars as pl

from curation.core.errors import DataError, first_few
from curation.sources.tables.columns import PATH_NAMES
from curation.sources.tables.text import table
from curation.steps.frames import source_of

_ID_COLUMNS = ("sample_id", "sample")
_NAME_COLUMNS = (*_ID_COLUMNS, *PATH_NAMES)
_SPLIT_COLUMNS = ("split", "set", "partition")


def read(path: Path) -> pl.DataFrame:
    """Each `name` in a list with its `split`. Unless it `is_id`, it is a file's name or path."""
    splits: dict[str, str] = {}
    columns: list[str] = []
    for row in table(path, _NAME_COLUMNS, _SPLIT_COLUMNS):
        if not columns:
            columns = [next(filter(row.has, names)) for names in (_NAME_COLUMNS, _SPLIT_COLUMNS)]
        name = row[columns[0]]
        split = row.split(columns[1])
        if not name or not split or row["parent_id"]:
            continue
        if splits.setdefault(name, split) != split:
            raise row.error(f"{name} is in {split} here, and in {splits[name]} on an earlier line.")
    if not splits:
        raise DataError(f"{path} gives no sample a split.")
    listed = pl.DataFrame({"name": list(splits), "split": list(splits.values())})
    return listed.with_columns(is_id=columns[0] in _ID_COLUMNS)


def resolve(listed: pl.DataFrame, samples: pl.DataFrame, path: Path) -> pl.DataFrame:
    """The list with a `sample_id` for each name, or null where no sample is called so.

    A file that holds several samples gives a row for each.

    Args:
        listed: What `read` gave.
        samples: The `sample_id`, `source` and `path` of every sample that could be meant.
        path: The list's file, for messages.
    """
    is_known_id = pl.col("name").is_in(samples["sample_id"].implode())
    by_id = listed.filter(is_known_id).with_columns(sample_id="name")
    rest = listed.filter(~is_known_id)
    # The id of a sample that is gone must not be taken for the path of another source's file.
    is_absent_id = pl.col("is_id") & source_of("name").is_in(samples["source"].unique().implode())
    file_names = rest.filter(~is_absent_id)["name"]
    by_file = rest.join(_samples_of_files(file_names, samples, path), on="name", how="left")
    resolved = pl.concat([by_id, by_file]).sort("sample_id", "name")

    distinct = resolved.drop_nulls("sample_id").unique(["sample_id", "split"], maintain_order=True)
    disputed = distinct.filter(pl.col("sample_id").is_duplicated())
    if len(disputed):
        first, second = disputed["name"].head(2)
        raise DataError(f'{path} gives "{first}" and "{second}", one sample, different splits.')
    return resolved


def _samples_of_files(names: pl.Series, samples: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Match names to files. One path must be the end of the other, so no folders contradict."""
    if names.is_empty():
        return pl.DataFrame(schema={"name": pl.String, "sample_id": pl.String})
    plain = pl.col("name").str.replace_all("\\", "/", literal=True).str.normalize("NFC")
    typed = names.to_frame().with_columns(key=plain.str.strip_prefix("./"))
    # A sample without a file is known by its key, which is a path without its extension.
    files = samples.select(
        "sample_id",
        "source",
        file=pl.coalesce("path", "sample_id"),
        key=pl.coalesce("path", "sample_id").str.normalize("NFC"),
    )
    keys = files.with_columns(key=pl.col("sample_id").str.normalize("NFC"))
    without_extension = typed.with_columns(pl.col("key").str.replace(r"\.\w{2,5}$", ""))
    attempts = (
        typed.join(files, on="key"),
        typed.join(_endings(files), on="key"),
        _endings(typed).join(files, on="key").filter(_is_longest()),
        typed.join(_endings(keys), on="key"),
        without_extension.join(_endings(keys.filter(file=pl.col("sample_id"))), on="key"),
    )
    found = attempts[0]
    for attempt in attempts[1:]:
        found = pl.concat([found, attempt.join(found, on="name", how="anti")])

    candidates = found.unique(["name", "source", "file"]).sort("name", "sample_id")
    ambiguous = candidates.filter(pl.col("name").is_duplicated())
    if len(ambiguous):
        name = ambiguous["name"][0]
        choices = first_few(ambiguous.filter(name=name)["sample_id"], 3)
        raise DataError(f'{path}: "{name}" could be {choices}. Give its folder, or its sample id.')
    return found.select("name", "sample_id")


def _endings(paths: pl.DataFrame) -> pl.DataFrame:
    """A row for `key` without its first folder, one without its first two, and so on."""
    endings = [paths.clear()]
    while len(paths):
        paths = paths.filter(pl.col("key").str.contains("/", literal=True))
        paths = paths.with_columns(pl.col("key").str.replace("^[^/]*/", ""))
        endings.append(paths)
    return pl.concat(endings)


def _is_longest() -> pl.Expr:
    length = pl.col("key").str.len_bytes()
    return length == length.max().over("name")
