"""Tables whose cells have types: Parquet, Arrow and JSON Lines.

Each cell becomes the text that a CSV file would hold, so that one set of rules reads them all.
"""

import datetime
import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from curation.core.errors import DataError
from curation.core.images import is_image_name

COLUMNAR = (".parquet", ".pq", ".arrow", ".feather")
JSON_LINES = (".jsonl", ".ndjson", ".json")

Record = tuple[int, list[str]]  # the number of a line or row, and its cells

_ARROW_FILE = b"ARROW1"  # how pandas' and polars' files start; `datasets` writes streams
_BATCH = 256  # rows, which may each hold a photo


def as_text(value: Any) -> str:
    """A value as a spreadsheet shows it."""
    if isinstance(value, str):
        return value.strip()
    if value is None or isinstance(value, bytes):
        return ""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        return as_text(value["path"])  # a picture, as Hugging Face's `datasets` writes it
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def json_objects(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The number and the object of each line that is not blank."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            content = json.loads(line)
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict):
            raise DataError(
                f"{path}, line {number}: it is not a whole JSON object. JSON Lines has one on each "
                'line, such as {"path": "1.jpg", "age": 31}.'
            )
        yield number, content


class ColumnarTable:
    """A Parquet or Arrow file, which may hold its pictures."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as (schema, _):
            self._schema: pa.Schema = schema

    @property
    def header(self) -> list[str]:
        return list(self._schema.names)

    @property
    def picture_columns(self) -> list[str]:
        """The columns whose type lets them hold pictures."""
        return [field.name for field in self._schema if _is_for_pictures(field)]

    def records(self) -> Iterator[Record]:
        """Each row. The text of a picture is its name in `pictures`, or else its path."""
        readers = [self._reader(name) for name in self.header]
        number = 0
        with self._opened() as (_, batches):
            for batch in batches:
                columns = [
                    map(read, column.to_pylist())
                    for read, column in zip(readers, batch.columns, strict=True)
                ]
                for cells in zip(*columns, strict=True):
                    number += 1
                    yield number, list(cells)

    def pictures(self) -> Iterator[tuple[str, bytes]]:
        """A file name and the bytes of each picture inside."""
        columns = self.picture_columns
        with self._opened() as (_, batches):
            for batch in batches:
                for column in columns:
                    for cell in batch[column].to_pylist():
                        data = _picture_bytes(cell)
                        if data is not None:
                            yield _picture_name(cell), data

    def _reader(self, column: str) -> Callable[[Any], str]:
        if column in self.picture_columns:
            return _picture_name
        names = self._class_names(column)
        if names:
            return lambda code: "" if code == -1 else names.get(code) or as_text(code)
        return as_text

    def _class_names(self, column: str) -> dict[Any, str]:
        """What the numbers mean in a column that Hugging Face's `datasets` calls a ClassLabel."""
        try:
            note = json.loads((self._schema.metadata or {})[b"huggingface"])
            return dict(enumerate(map(as_text, note["info"]["features"][column]["names"])))
        except (KeyError, TypeError, ValueError):
            return {}

    @contextmanager
    def _opened(self) -> Iterator[tuple[pa.Schema, Iterable[pa.RecordBatch]]]:
        with self.path.open("rb") as file:
            try:
                if file.peek().startswith(_ARROW_FILE):
                    arrow = pa.ipc.open_file(file)
                    yield arrow.schema, map(arrow.get_batch, range(arrow.num_record_batches))
                elif self.path.suffix.lower() == ".arrow":
                    stream = pa.ipc.open_stream(file)
                    yield stream.schema, stream
                else:
                    parquet = pq.ParquetFile(file, pre_buffer=False)
                    yield parquet.schema_arrow, parquet.iter_batches(_BATCH)
            except (pa.ArrowException, OSError, UnicodeError) as error:
                if isinstance(error, OSError) and error.errno:
                    raise
                cause = str(error).partition("\n")[0]
                raise DataError(
                    f"{self.path} is truncated or damaged ({cause}). Copy or download it again."
                ) from error


def holds_pictures(path: Path) -> bool:
    """Whether this table has pictures inside, not only their paths."""
    if path.suffix.lower() not in COLUMNAR:
        return False
    table = ColumnarTable(path)
    return bool(table.picture_columns) and next(table.pictures(), None) is not None


def _is_for_pictures(field: pa.Field) -> bool:
    if pa.types.is_struct(field.type):
        return bool(field.type.get_field_index("bytes") >= 0)
    is_binary = field.type in (pa.binary(), pa.large_binary(), pa.binary_view())
    named = re.search(r"image|img|picture|photo|face|jpe?g|png|bytes", field.name, re.IGNORECASE)
    return is_binary and named is not None


def _picture_bytes(cell: Any) -> bytes | None:
    data = cell.get("bytes") if isinstance(cell, dict) else cell
    return data if isinstance(data, bytes) else None


def _picture_name(cell: Any) -> str:
    """A name made from the content, so that it means the same picture in any order of rows."""
    path = as_text(cell.get("path")) if isinstance(cell, dict) else ""
    data = _picture_bytes(cell)
    if data is None:
        return path
    digest = hashlib.sha256(data).hexdigest()[:16]
    if not is_image_name(path):
        return digest + (".png" if data.startswith(b"\x89PNG") else ".jpg")
    original = PureWindowsPath(path)  # knows both kinds of slash
    stem = re.sub(r"[^\w-]", "_", original.stem)[:48]
    return f"{stem}-{digest}{original.suffix}"
